"""What GitHub enforces on a branch, from classic protection and rulesets together."""

import re
from typing import Literal

from bobsled.contracts.base import Record, digest
from bobsled.contracts.github import ExpectedCheck, MergeMethod

Availability = Literal["on", "off", "unreadable", "unavailable"]
"""`unreadable`: this sign-in may not see it. `unavailable`: the repository's plan does not offer it."""

_OWN_CHECK = re.compile(r"\bbobsled[ _-]check\b", re.IGNORECASE)
_SWITCHES = {
    "pull_request": "pull requests are no longer required",
    "code_owners": "code owners' approval is no longer required",
    "dismiss_stale": "stale approvals are no longer dismissed",
    "last_push_approval": "the last push no longer needs someone else's approval",
    "resolved_threads": "conversations no longer have to be resolved",
    "blocks_force_pushes": "force pushes are now allowed",
    "blocks_deletion": "the branch can now be deleted",
    "signatures": "signed commits are no longer required",
    "merge_queue": "the merge queue is no longer required",
}


class Ruleset(Record):
    id: int
    name: str
    source: str
    rules: tuple[str, ...]
    bypass_visible: bool
    """GitHub lists who may bypass a ruleset only to those who may edit it."""


class Protection(Record):
    repository: str
    branch: str
    login: str
    can_push: bool
    classic: Availability
    rulesets: tuple[Ruleset, ...] = ()
    pull_request: bool = False
    approvals: int = 0
    code_owners: bool = False
    dismiss_stale: bool = False
    last_push_approval: bool = False
    resolved_threads: bool = False
    checks: tuple[ExpectedCheck, ...] = ()
    strict: bool = False
    """A pull request must be up to date with the branch."""
    merge_queue: bool = False
    merge_methods: tuple[MergeMethod, ...] = ()
    blocks_force_pushes: bool = False
    blocks_deletion: bool = False
    signatures: bool = False
    own_bypasses: tuple[str, ...] = ()
    """The rules that do not bind this sign-in."""
    bypassers: tuple[str, ...] = ()
    simulated: str | None = None
    """Why this is not GitHub's own answer, if it is not."""

    @property
    def digest(self) -> str:
        """Changes with any change to what is enforced. `weakened_since` tells in which direction."""
        return digest(self.model_dump(exclude={"rulesets", "simulated"}))

    @property
    def queue(self) -> Literal["checked", "advisory"] | None:
        """Whether its merge queue, if it has one, runs Bobsled's checks on what it merges."""
        if not self.merge_queue:
            return None
        return "checked" if any(_OWN_CHECK.search(check.name) for check in self.checks) else "advisory"

    def merge_method(self, wanted: MergeMethod | None) -> MergeMethod | None:
        """The method to merge by, or None if the branch does not allow it. A queue has its own."""
        allowed = (method for method in self.merge_methods if self.merge_queue or wanted in (None, method))
        return next(allowed, None)

    def shortcomings(self, wanted: MergeMethod | None = None) -> tuple[str, ...]:
        """Why GitHub's protection is not enough for Bobsled to merge or release. Empty if it is."""
        branch = self.branch
        if self.classic == "unavailable" and not self.rulesets:
            return (f"GitHub offers no protection for {self.repository}. Make it public, or upgrade its plan.",)
        if self.classic == "off" and not self.rulesets:
            return (f"{branch} is not protected. Add a ruleset that requires an approval and a check.",)
        unmet = {
            f"{branch} takes changes without an approval. Require at least one.": not self.approvals,
            f"{branch} requires no check. Require at least one.": not self.checks,
            f"{branch} allows force pushes. Block them.": not self.blocks_force_pushes,
        }
        found = [text for text, applies in unmet.items() if applies]
        if found and self.classic == "unreadable":
            remedy = "Let it read the repository's administration, or move the rules to a ruleset."
            found = [f"{self.login} may not read the classic protection of {branch}, so it cannot count. {remedy}"]
        remedy = "Remove the exemption, or give Bobsled an account without it."
        found += [f"{self.login} can bypass {rules}. {remedy}" for rules in self.own_bypasses]
        if not self.can_push:
            found.append(f"{self.login} cannot write to {self.repository}. Give it write access.")
        if not self.merge_method(wanted):
            allowed = ", ".join(self.merge_methods) or "none"
            found.append(f"{branch} cannot be merged into by {wanted or 'any method'} (allowed: {allowed}). Allow it.")
        return tuple(found)

    def cautions(self) -> tuple[str, ...]:
        """Gaps that do not stop Bobsled, and that the owner should know of."""
        unbound = ", ".join(check.name for check in self.checks if check.app_id is None)
        gaps = {
            "GitHub does not require a code owner's approval.": self.approvals and not self.code_owners,
            "An approval outlives a later push.": self.approvals and not self.dismiss_stale,
            "The branch can move between the last verification and the merge.": self.checks
            and not (self.strict or self.merge_queue),
            "The merge queue requires no check named `bobsled check`, so verifying the exact candidate is advisory.": (
                self.queue == "advisory"
            ),
            f"Anyone who can write may report: {unbound}.": unbound,
            f"Rules can be bypassed by: {', '.join(self.bypassers)}.": self.bypassers,
            "Who else can bypass the rules is hidden from this sign-in.": self.classic == "unreadable"
            or not all(ruleset.bypass_visible for ruleset in self.rulesets),
            "Signed commits are required, so GitHub will not merge unsigned ones.": self.signatures,
        }
        return tuple(text for text, applies in gaps.items() if applies)

    def weakened_since(self, earlier: "Protection") -> tuple[str, ...]:
        """Each way in which this enforces less than `earlier` did. Empty if it is the same or stronger."""
        if (self.repository.lower(), self.branch) != (earlier.repository.lower(), earlier.branch):
            return (f"the target is no longer {earlier.branch} of {earlier.repository}",)
        found = [text for name, text in _SWITCHES.items() if getattr(earlier, name) and not getattr(self, name)]
        if earlier.strict and not (self.strict or self.merge_queue):
            found.append("pull requests no longer have to be up to date")
        if self.approvals < earlier.approvals:
            found.append(f"required approvals fell from {earlier.approvals} to {self.approvals}")
        for was in earlier.checks:
            apps = [check.app_id for check in self.checks if check.name == was.name]
            if not apps:
                found.append(f"the check {was.name} is no longer required")
            elif was.app_id is not None and was.app_id not in apps:
                found.append(f"the check {was.name} no longer has to come from app {was.app_id}")
        found += [f"{self.login} can now bypass {it}" for it in self.own_bypasses if it not in earlier.own_bypasses]
        found += [f"there is a new bypass for {who}" for who in self.bypassers if who not in earlier.bypassers]
        return tuple(found)
