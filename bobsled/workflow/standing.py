"""Where a change's evidence stands: each check's status, and the reviews still owed."""

from typing import Literal

from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Receipt, RequiredCheck
from bobsled.contracts.names import ReviewRole

CheckStatus = Literal[
    "to_run", "to_run_on_target", "passed", "flaky", "skipped", "waived", "unavailable", "failed", "target_broken"
]
SATISFIED: tuple[CheckStatus, ...] = ("passed", "flaky", "skipped", "waived")


def runs_of(change: Change, name: str, subject: Literal["candidate", "target"] = "candidate") -> list[Receipt]:
    return [r for r in change.receipts if not r.stale and r.kind == "check" and (r.name, r.subject) == (name, subject)]


def check_statuses(change: Change) -> dict[str, CheckStatus]:
    candidate = change.current_candidate
    return {check.name: _status(change, check, candidate.patch) for check in candidate.checks} if candidate else {}


def checks_with(change: Change, *statuses: CheckStatus) -> tuple[str, ...]:
    return tuple(name for name, status in check_statuses(change).items() if status in statuses)


def _status(change: Change, check: RequiredCheck, patch: str) -> CheckStatus:
    if not check.applies:
        return "skipped"
    runs = runs_of(change, check.name)
    if any(run.outcome == "passed" for run in runs):
        return "passed" if runs[0].outcome == "passed" else "flaky"
    waivers = [waiver for waiver in change.waivers if (waiver.kind, waiver.name) == ("check", check.name)]
    if runs and any(waiver.patch == patch for waiver in waivers):
        return "waived"
    if runs and runs[-1].outcome == "unavailable":
        return "unavailable"
    if len(runs) <= check.retries:
        return "to_run"
    if check.name in change.fixes:
        return "failed"
    on_target = runs_of(change, check.name, "target")
    if not on_target:
        return "to_run_on_target"
    # A check that cannot even start on the target is new with this change, so its failure is the change's.
    if on_target[-1].outcome in ("passed", "unavailable"):
        return "failed"
    # A waiver outlives its patch only while the target fails too.
    return "waived" if waivers else "target_broken"


def required_reviews(change: Change) -> tuple[ReviewRole, ...]:
    if change.origin == "config":
        return ()
    return ("routine_review", "security_review") if change.risk == "high" else ("routine_review",)


def missing_reviews(change: Change) -> tuple[ReviewRole, ...]:
    done = {review.role for review in change.reviews if review.counts and not review.stale}
    return tuple(role for role in required_reviews(change) if role not in done)


def next_review(change: Change) -> ReviewRole | None:
    """The review to run now. A patch with an open finding is never shown again to the role that raised it."""
    patch = change.candidate.patch if change.candidate else None
    settled = {finding.role for finding in change.open_findings if finding.patch == patch}
    return next((role for role in missing_reviews(change) if role not in settled), None)
