"""The guards. Each returns None to pass or says why not; one that lacks a fact refuses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from bobsled.contracts.change import ARTIFACTS, Change
from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Binding, LedgerHead
from bobsled.contracts.gates import Approval, Seat
from bobsled.contracts.identity import Person
from bobsled.contracts.names import GateName, State
from bobsled.contracts.policies import PolicyFile
from bobsled.contracts.releases import Release
from bobsled.workflow.scope import owned_paths, trespasses
from bobsled.workflow.standing import SATISFIED, check_statuses, missing_reviews, rules_with

MIN_DIGEST_PREFIX = 12
NO_PR_APPROVAL = "The pr gate has no approval for this candidate."
"""Committed records of landings hold these very words, and audits look for them."""
_GATES_BEFORE: dict[State, tuple[GateName, ...]] = {
    "draft_intent": (),
    "designing": ("intent",),
    "planning": ("intent", "spec"),
}


@dataclass(frozen=True)
class Facts:
    """What a decision may know besides the change. The workflow reads nothing for itself."""

    id: str
    at: datetime
    ledger: LedgerHead
    config: Config
    person: Person | None = None
    policies: Mapping[str, PolicyFile] = field(default_factory=dict)
    digest: str | None = None
    """The gate digest that the person gave."""
    binding: Binding | None = None
    """What evidence would be bound to if it were made now."""
    release: Release | None = None
    """What would be deployed now."""


def holders(seat: Seat, facts: Facts) -> tuple[str, ...]:
    """A policy with no owner is its gate's role's to decide."""
    policy = facts.policies.get(seat.policy or "")
    return (policy.owner if policy else ()) or facts.config.roles.get(seat.role, ())


def is_named(email: str, named: tuple[str, ...]) -> bool:
    """A seat that names nobody is held by the local operator."""
    return not named or email.lower() in map(str.lower, named)


def holds(seat: Seat, facts: Facts) -> bool:
    return facts.person is not None and is_named(facts.person.email, holders(seat, facts))


def open_seats(change: Change) -> tuple[Seat, ...]:
    if not change.gate:
        return ()
    filled = [approval.seat for approval in change.approvals if approval.digest == change.gate.digest]
    return tuple(seat for seat in change.gate.seats if seat not in filled)


def describe_seats(seats: tuple[Seat, ...], facts: Facts) -> str:
    titles = {f"the owner of policy {s.policy}" if s.policy else s.role: holders(s, facts) for s in seats}
    return " and ".join(f"{title} ({', '.join(named) or 'the local operator'})" for title, named in titles.items())


def by_person(change: Change, facts: Facts) -> str | None:
    return None if facts.person else "Only a person can do this."


def abbreviates(given: str, digest: str) -> bool:
    """Whether what a person typed is enough of this digest to stand for it."""
    return len(given) >= MIN_DIGEST_PREFIX and digest.startswith(given.lower())


def digest_current(change: Change, facts: Facts) -> str | None:
    if change.gate and abbreviates(facts.digest or "", change.gate.digest):
        return None
    if not change.gate:
        return f"No gate is open on {change.id}: it is {change.state}. Run `bobsled wait {change.id}`."
    return (
        f"That is not the current digest of the {change.gate.name} gate; what you saw may have changed. "
        f"Run `bobsled show {change.id}`, look again, and use the digest it prints."
    )


def role_held(change: Change, facts: Facts) -> str | None:
    seats = change.gate.seats if change.gate else ()
    if any(holds(seat, facts) for seat in seats):
        return None
    return f"This gate belongs to {describe_seats(seats, facts)}; you are {facts.person}. Ask them to decide."


def code_owner(change: Change, facts: Facts) -> str | None:
    seat = Seat(gate="pr", role="code_owner")
    if holds(seat, facts):
        return None
    return f"Only {describe_seats((seat,), facts)} can do this; you are {facts.person}. Ask them."


def decided_here(change: Change, facts: Facts) -> str | None:
    if change.lands_on == "local" or change.gate is None or change.gate.name != "pr":
        return None
    url = change.outer.url if change.outer else None
    return (
        f"The pr gate is decided on GitHub. Have a code owner approve {url or 'its pull request'}, or merge it there."
    )


def seats_filled(change: Change, facts: Facts) -> str | None:
    return None if change.gate and not open_seats(change) else "The gate still needs an approval."


def artifacts_committed(change: Change, facts: Facts) -> str | None:
    current = [artifact for artifact in change.artifacts if not artifact.stale]
    return None if current and all(artifact.commit for artifact in current) else "An artifact is not committed yet."


def earlier_gates_passed(change: Change, facts: Facts) -> str | None:
    needed = _GATES_BEFORE.get(change.stage, ARTIFACTS) if change.origin == "intent" else ()
    missing = [name for name in needed if name not in change.passed]
    return f"The {missing[0]} gate has no current approval." if missing else None


def below_high_risk(change: Change, facts: Facts) -> str | None:
    if change.risk != "high":
        return None
    return "A high-risk change takes each gate on its own, on the exact candidate. Leave out --quick and --queue."


def tasks_done(change: Change, facts: Facts) -> str | None:
    return None if all(task.state == "done" for task in change.tasks) else "A task is not finished."


def in_scope(change: Change, facts: Facts) -> str | None:
    candidate = change.current_candidate
    if candidate is None:
        return "There is no current candidate."
    return "; ".join(trespasses(candidate.paths, owned_paths(change), facts.config).values()) or None


def checks_passed(change: Change, facts: Facts) -> str | None:
    if change.origin == "config":
        loaded = any(r.kind == "policy" and r.outcome == "passed" and not r.stale for r in change.receipts)
        return None if loaded else "The new policy has not been loaded."
    statuses = check_statuses(change)
    if all(status == "skipped" for status in statuses.values()):
        return "No check has run on this candidate."
    failing = [name for name, status in statuses.items() if status not in SATISFIED]
    return f"No passing receipt for: {', '.join(failing)}." if failing else None


def evidence_current(change: Change, facts: Facts) -> str | None:
    candidate = change.current_candidate
    if candidate and candidate.binding == facts.binding:
        return None
    return f"The evidence is not for the present candidate. Run `bobsled wait {change.id}` to refresh it."


def reviewed(change: Change, facts: Facts) -> str | None:
    missing = missing_reviews(change)
    return f"No current, independent-enough {missing[0]}." if missing else None


def no_open_findings(change: Change, facts: Facts) -> str | None:
    still_open = [finding.id for finding in change.open_findings]
    return f"Findings are open: {', '.join(still_open)}." if still_open else None


def pr_approved(change: Change, facts: Facts) -> str | None:
    candidate = change.current_candidate
    approvals = [a for a in change.approvals if a.seat.gate == "pr" and not a.stale]
    if "pr" in change.passed and candidate and approvals:
        exact = all(a.terms.binding == candidate.binding for a in approvals)
        if exact or all(a.queued and a.terms.patch == candidate.patch for a in approvals):
            return None
    return NO_PR_APPROVAL


def round_limit(change: Change, facts: Facts) -> int:
    return facts.config.budgets.max_rework_rounds + change.rounds_granted


def rounds_left(change: Change, facts: Facts) -> str | None:
    limit = round_limit(change, facts)
    return None if change.rounds_used < limit else f"All {limit} rework rounds are used."


def waits_for_quota(change: Change, facts: Facts) -> str | None:
    return None if change.blocked and change.blocked.accounts else "Only a wait for quota ends by itself."


def rules_met(change: Change, facts: Facts) -> str | None:
    if change.current_candidate is None:
        return "There is no current candidate."
    broken = rules_with(change, "failed")
    return f"The diff breaks these policies: {', '.join(broken)}." if broken else None


def not_landed(change: Change, facts: Facts) -> str | None:
    if change.landing is None:
        return None
    return f"{change.id} has landed, so it cannot be reworked. Make a new change with `bobsled new`."


def landed(change: Change, facts: Facts) -> str | None:
    return None if change.landed else "The change has not landed."


def no_deploy(change: Change, facts: Facts) -> str | None:
    return None if facts.config.deploy is None else "A deploy is configured, so the release gate must open."


def release_known(change: Change, facts: Facts) -> str | None:
    return None if facts.release else "What would be deployed is not known."


def release_current(change: Change, facts: Facts) -> str | None:
    if change.gate and facts.release and change.gate.terms.release == facts.release:
        return None
    return f"The runbook or the commits to deploy have changed. Run `bobsled show {change.id}`, and look again."


def commits_to_override(change: Change) -> list[str]:
    release = change.gate.terms.release if change.gate else None
    waived = {waiver.name for waiver in change.waivers if waiver.kind == "commit"}
    return [s.commit for s in (release.commits if release else ()) if s.needs_override and s.commit not in waived]


def overrides_recorded(change: Change, facts: Facts) -> str | None:
    if not (commits := commits_to_override(change)):
        return None
    return (
        f"It would deploy commits that were rejected, or that Bobsled did not govern or verify: "
        f"{', '.join(commit[:12] for commit in commits[:10])}. To let them out, run "
        f"`bobsled waive {change.id} commit:{commits[0][:12]} --reason TEXT`, or waive `commits` for all."
    )


def release_approval(change: Change) -> Approval | None:
    return next((a for a in change.approvals if a.seat.gate == "release" and not a.stale), None)


def release_approved(change: Change, facts: Facts) -> str | None:
    approval = release_approval(change) if "release" in change.passed else None
    if approval and approval.terms.release and facts.release and approval.terms.release.covers(facts.release):
        return None
    return "The release gate has no approval for this runbook and these commits."


def deploy_passed(change: Change, facts: Facts) -> str | None:
    passed = any(receipt.kind == "deploy" and receipt.outcome == "passed" for receipt in change.receipts)
    return None if passed else "No deploy has a passing receipt."


def maintenance_recorded(change: Change, facts: Facts) -> str | None:
    return None if change.maintenance else "What the bands saw after the deploy is not recorded."


Guard = Callable[[Change, Facts], str | None]
CODES: dict[Guard, str] = {digest_current: "stale_digest", role_held: "role", code_owner: "role"}
