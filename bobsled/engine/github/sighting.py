"""One look at a pull request, and what people and checks there amount to. It changes nothing."""

from dataclasses import dataclass
from datetime import datetime

from bobsled.broker.github import codeowners
from bobsled.broker.github.checks import checks
from bobsled.broker.github.pulls import pull
from bobsled.broker.github.reviews import approvers, remarks, submitted, verdicts
from bobsled.contracts.change import Change, Feedback
from bobsled.contracts.github import Checks, Ownership, Pull, Remark, ReportedCheck, Verdict
from bobsled.contracts.github_protection import Protection
from bobsled.engine.github.link import Link
from bobsled.workflow.outer import on_github, outer_of

# A check that was cancelled, or waits for someone to start it, says nothing of the code.
_BY_THE_CODE = ("failure", "error", "timed_out")


def failures_in(found: Checks) -> list[ReportedCheck]:
    return [check for check in found.failed if check.conclusion in _BY_THE_CODE]


@dataclass(frozen=True)
class Opinions:
    protection: Protection
    verdicts: tuple[Verdict, ...]
    remarks: tuple[Remark, ...]
    checks: Checks
    ownership: Ownership

    @property
    def approvers(self) -> tuple[str, ...]:
        return approvers(self.verdicts, self.checks.commit)

    def approval(self, holders: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
        """The approvers who pass the gate; or none, and what is lacking. `holders` is `roles.code_owner`."""
        approved = self.approvers
        if objectors := [verdict.login for verdict in self.verdicts if verdict.verdict == "changes_requested"]:
            return (), f"Changes are requested by {', '.join(objectors)}."
        if lacking := self.ownership.lacking(approved):
            unknown = ", ".join(lacking[0].unresolved) if approved and not lacking[0].logins else ""
            hint = f" Bobsled cannot tell who stands for {unknown}, so merge it on GitHub." * bool(unknown)
            return (), f"It needs an approval of this head from {' or '.join(lacking[0].owners)}.{hint}"
        logins = {name[1:].lower() for name in holders if name.startswith("@")}
        if holders and not logins and self.ownership.unowned:
            return (), "CODEOWNERS leaves some of it unowned, and roles.code_owner names no @login. Add either."
        if logins and logins.isdisjoint(map(str.lower, approved)):
            return (), f"It needs an approval of this head from @{' or @'.join(sorted(logins))}."
        owners = tuple(login for login in approved if self.ownership.paths_of(login) or login.lower() in logins)
        return owners or approved, "" if approved else "It needs a code owner's approval."

    def unheard(self, heard: tuple[str, ...]) -> dict[str, Remark]:
        return {key: remark for remark in self.remarks if (key := f"{remark.kind} {remark.id}") not in heard}

    def requests(self, heard: tuple[str, ...]) -> dict[str, Feedback]:
        """All that is unheard, once a review asks for something. What comes with an approval asks for nothing."""
        approved_at = {verdict.login: verdict.at for verdict in self.verdicts if verdict.verdict == "approved"}
        unheard = self.unheard(heard)
        asking = (r for r in unheard.values() if r.kind != "conversation")
        if all(remark.login in approved_at and remark.at <= approved_at[remark.login] for remark in asking):
            return {}
        return {key: _feedback(remark) for key, remark in unheard.items()}


def _feedback(remark: Remark) -> Feedback:
    place = f"On {remark.path}{f':{remark.line}' if remark.line else ''}\n" if remark.path else ""
    return Feedback(stage="building", kind="comment", text=place + remark.body, person=on_github(remark.login))


def look(link: Link, change: Change) -> tuple[Pull, Opinions | None]:
    """Opinions are gathered only while they can decide something."""
    github, outer, candidate = link.remote.github, outer_of(change), change.current_candidate
    assert outer.number
    found = pull(github, outer.number, queue=change.landing is not None)
    if found.state == "closed" or found.head != change.head or not (change.offered and candidate):
        return found, None
    if found.state == "open" and (change.state != "awaiting_pr_approval" or change.landing):
        return found, None
    rules, reviews = link.rules(change.target), submitted(github, found.number)
    if found.merged_at:
        reviews = [it for it in reviews if datetime.fromisoformat(it["submitted_at"]) <= found.merged_at]
    standing = tuple(it.but(commit=None) if it.id in outer.outdated else it for it in verdicts(github, reviews))
    approved = bool(approvers(standing, found.head))
    decisive = approved or found.mergeable_state in ("dirty", "behind")
    base = link.target(change.target, exact=decisive).commit if found.state == "open" else candidate.binding.base
    owners = codeowners.read(link.project.mirror, base)
    # A comment on a line comes with a review, and only a review sends a change back.
    may_ask = found.state == "open" and any(review["state"] != "DISMISSED" for review in reviews)
    return found, Opinions(
        protection=rules,
        verdicts=standing,
        remarks=remarks(github, found.number, reviews) if may_ask else (),
        checks=checks(github, found.head, rules.checks),
        ownership=codeowners.ownership(github if approved else None, owners, candidate.paths),
    )
