"""One look at a pull request, and what people and checks there amount to. It changes nothing."""

from dataclasses import dataclass

from bobsled.broker.github import codeowners
from bobsled.broker.github.checks import checks
from bobsled.broker.github.protection import protection
from bobsled.broker.github.pulls import pull
from bobsled.broker.github.reviews import approvers, remarks, verdicts
from bobsled.contracts.change import Change, Feedback
from bobsled.contracts.github import Checks, Ownership, Pull, Remark, ReportedCheck, Verdict
from bobsled.contracts.github_protection import Protection
from bobsled.engine.github.link import Link
from bobsled.workflow.outer import on_github, outer_of

# A check that was cancelled, or waits for someone to start it, says nothing of the code.
_BY_THE_CODE = ("failure", "error", "timed_out")


@dataclass(frozen=True)
class Opinions:
    protection: Protection
    verdicts: tuple[Verdict, ...]
    remarks: tuple[Remark, ...]
    checks: Checks
    ownership: Ownership
    broken_on_target: frozenset[str]

    @property
    def failures(self) -> list[ReportedCheck]:
        return [check for check in self.checks.failed if check.conclusion in _BY_THE_CODE]

    def approval(self, holders: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
        """The approvers who pass the gate; or none, and what is lacking. `holders` is `roles.code_owner`."""
        approved = approvers(self.verdicts, self.checks.commit)
        if objectors := [verdict.login for verdict in self.verdicts if verdict.verdict == "changes_requested"]:
            return (), f"Changes are requested by {', '.join(objectors)}."
        if lacking := self.ownership.lacking(approved):
            return (), f"It needs an approval of this head from {' or '.join(lacking[0].owners)}."
        logins = {name[1:].lower() for name in holders if name.startswith("@")}
        if holders and not logins and self.ownership.unowned:
            return (), "CODEOWNERS leaves some of it unowned, and roles.code_owner names no @login. Add either."
        if logins and logins.isdisjoint(map(str.lower, approved)):
            return (), f"It needs an approval of this head from @{' or @'.join(sorted(logins))}."
        return approved, "" if approved else "It needs a code owner's approval."

    def requests(self, heard: tuple[str, ...]) -> dict[str, Feedback]:
        """All that is unheard, once a review asks for something. What comes with an approval asks for nothing."""
        approved_at = {verdict.login: verdict.at for verdict in self.verdicts if verdict.verdict == "approved"}
        unheard = {key: remark for remark in self.remarks if (key := f"{remark.kind} {remark.id}") not in heard}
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
    if found.state == "closed" or found.head != change.head or change.stage != "awaiting_pr_approval" or not candidate:
        return found, None
    rules, base = protection(github, change.target), candidate.binding.base
    reported = checks(github, found.head, rules.checks)
    on_target = checks(github, base, rules.checks).failed if reported.failed else ()
    owners = codeowners.read(link.project.mirror, link.target(change.target).commit if found.state == "open" else base)
    return found, Opinions(
        protection=rules,
        verdicts=verdicts(github, found.number),
        remarks=remarks(github, found.number),
        checks=reported,
        ownership=codeowners.ownership(github, owners, candidate.paths),
        broken_on_target=frozenset(check.name for check in on_target),
    )
