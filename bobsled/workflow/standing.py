"""Where a change's evidence stands: each check's status, and the reviews still owed."""

from collections.abc import Sequence
from typing import Literal

from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Receipt, RequiredCheck
from bobsled.contracts.names import ReviewRole, Risk

CheckStatus = Literal[
    "to_run", "to_run_on_target", "passed", "flaky", "skipped", "waived", "unavailable", "failed", "target_broken"
]
SATISFIED: tuple[CheckStatus, ...] = ("passed", "flaky", "skipped", "waived")


def runs_of(change: Change, name: str, subject: Literal["candidate", "target"] = "candidate") -> list[Receipt]:
    return [r for r in change.receipts if not r.stale and r.kind == "check" and (r.name, r.subject) == (name, subject)]


def run_statuses(checks: Sequence[RequiredCheck], receipts: Sequence[Receipt]) -> dict[str, CheckStatus]:
    """What the runs on one commit amount to.

    Checks run in order in one checkout, and one may use what an earlier one made. So a rerun starts again from the
    first, and when a check passes only on a rerun, those after it must run again too.
    """
    statuses: dict[str, CheckStatus] = {}
    mended_at = -1
    for check in checks:
        runs = [(position, r.outcome) for position, r in enumerate(receipts) if r.name == check.name]
        failures = sum(outcome != "passed" for _, outcome in runs)
        if not check.applies:
            statuses[check.name] = "skipped"
        elif runs and runs[-1][1] == "unavailable":
            statuses[check.name] = "unavailable"
        elif failures > check.retries:
            statuses[check.name] = "failed"
        elif not runs or runs[-1][1] != "passed" or runs[-1][0] < mended_at:
            statuses[check.name] = "to_run"
        else:
            statuses[check.name] = "flaky" if failures or receipts[runs[-1][0]].flaky else "passed"
            mended_at = runs[-1][0] if failures else mended_at
    return statuses


def check_statuses(change: Change) -> dict[str, CheckStatus]:
    if (candidate := change.current_candidate) is None:
        return {}
    receipts = [r for r in change.receipts if not r.stale and (r.kind, r.subject) == ("check", "candidate")]
    return {
        name: _blame(change, name, status, candidate.patch) if status in ("failed", "unavailable") else status
        for name, status in run_statuses(candidate.checks, receipts).items()
    }


def checks_with(change: Change, *statuses: CheckStatus) -> tuple[str, ...]:
    return tuple(name for name, status in check_statuses(change).items() if status in statuses)


def _blame(change: Change, name: str, status: CheckStatus, patch: str) -> CheckStatus:
    waivers = [waiver for waiver in change.waivers if (waiver.kind, waiver.name) == ("check", name)]
    if any(waiver.patch == patch for waiver in waivers):
        return "waived"
    if status == "unavailable" or name in change.fixes:
        return status
    on_target = runs_of(change, name, "target")
    if not on_target:
        return "to_run_on_target"
    # A check that cannot even start on the target is new with this change, so its failure is the change's.
    if on_target[-1].outcome in ("passed", "unavailable"):
        return "failed"
    # A waiver outlives its patch only while the target fails too.
    return "waived" if waivers else "target_broken"


def rule_statuses(change: Change) -> dict[str, CheckStatus]:
    """A rule with no receipt has failed."""
    if (candidate := change.current_candidate) is None:
        return {}
    outcomes = {r.name: r.outcome for r in change.receipts if r.kind == "policy" and not r.stale}
    waived = {w.name for w in change.waivers if w.kind == "policy" and w.patch == candidate.patch}

    def status(name: str) -> CheckStatus:
        outcome = outcomes.get(name)
        return outcome if outcome in ("passed", "skipped") else "waived" if name in waived else "failed"

    return {name: status(name) for name in candidate.rules}


def rules_with(change: Change, status: CheckStatus) -> tuple[str, ...]:
    return tuple(name for name, found in rule_statuses(change).items() if found == status)


def needs_assessment(change: Change) -> bool:
    """Once for each patch, so that a moved target calls no model."""
    candidate = change.current_candidate
    return bool(
        candidate and candidate.wants_assessment and all(a.patch != candidate.patch for a in change.assessments)
    )


def reviews_at(risk: Risk) -> tuple[ReviewRole, ...]:
    return ("routine_review", "security_review") if risk == "high" else ("routine_review",)


def required_reviews(change: Change) -> tuple[ReviewRole, ...]:
    return () if change.origin == "config" else reviews_at(change.risk)


def missing_reviews(change: Change) -> tuple[ReviewRole, ...]:
    done = {review.role for review in change.reviews if review.counts and not review.stale}
    return tuple(role for role in required_reviews(change) if role not in done)


def next_review(change: Change) -> ReviewRole | None:
    """The review to run now. A patch with an open finding is never shown again to the role that raised it."""
    patch = change.candidate.patch if change.candidate else None
    settled = {finding.role for finding in change.open_findings if finding.patch == patch}
    return next((role for role in missing_reviews(change) if role not in settled), None)
