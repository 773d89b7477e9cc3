"""Bobsled's own measurements of a change. None is a value that is unknown. docs/metrics.md has the formulas."""

from collections.abc import Iterator
from datetime import datetime

from bobsled.contracts.change import Change

Measurement = tuple[str, datetime, float | None]
_DECISIONS = ("approve", "landed", "rework", "edit", "reject")
_ON_GITHUB = ("merged", "closed")


def measurements(change: Change) -> Iterator[Measurement]:
    for part in (_outcome, _gate_waits, _deploys, _runs):
        yield from (
            (f"bobsled.{name}", at, None if value is None else float(value)) for name, at, value in part(change)
        )


def _outcome(change: Change) -> Iterator[Measurement]:
    landed_at = next((step.at for step in change.steps if step.target == "ready_to_deploy"), None)
    priced = all(attempt.cost_usd is not None for attempt in change.attempts)
    cost = change.cost_usd if priced else None
    if landed_at:
        yield "lead_time_seconds", landed_at, (landed_at - change.created_at).total_seconds()
        yield "first_pass", landed_at, change.run == 1 and not _failed_a_check(change)
        yield "rework", landed_at, change.run - 1
        if change.attempts:
            yield "change_cost_usd", landed_at, cost
    elif change.ended and change.attempts and not change.landed:
        yield "abandoned_cost_usd", change.steps[-1].at, cost


def _failed_a_check(change: Change) -> bool:
    """A person may mend a failure with a commit of their own, and then nothing was sent back."""
    runs = [r for r in change.receipts if r.kind == "check" and r.subject == "candidate"]
    failed, passed = (
        {(r.candidate_id, r.name) for r in runs if r.outcome in outcomes}
        for outcomes in (("failed", "timed_out"), ("passed",))
    )
    return bool(failed - passed)


def _gate_waits(change: Change) -> Iterator[Measurement]:
    """A gate that closes and reopens undecided, as when the target moves, is still the same wait."""
    waited: dict[str, float] = {}
    entered = change.created_at
    for step in change.steps:
        if step.source.startswith("awaiting_"):
            gate = step.source.split("_")[1]
            waited[gate] = waited.get(gate, 0) + (step.at - entered).total_seconds()
            if step.trigger in _DECISIONS or (gate == "pr" and step.trigger in _ON_GITHUB):
                yield f"{gate}_wait_seconds", step.at, waited.pop(gate)
        entered = step.at


def _deploys(change: Change) -> Iterator[Measurement]:
    deploys = [r for r in change.receipts if r.kind == "deploy" and r.outcome in ("passed", "failed")]
    for deploy in deploys:
        yield "deploy_failed", deploy.ended_at, deploy.outcome == "failed"
    live = [deploy.ended_at for deploy in deploys if deploy.outcome == "passed"]
    live += [step.at for step in change.steps if step.trigger == "released_with_later"]
    for at in live[:1]:
        yield "deploy_lead_time_seconds", at, (at - change.created_at).total_seconds()


def _runs(change: Change) -> Iterator[Measurement]:
    for attempt in change.attempts:
        if attempt.ended_at and attempt.outcome in ("succeeded", "failed"):
            yield "attempt_failed", attempt.ended_at, attempt.outcome == "failed"
            yield "attempt_seconds", attempt.ended_at, (attempt.ended_at - attempt.started_at).total_seconds()
    for run in change.receipts:
        if run.kind == "check" and run.subject == "candidate" and run.outcome in ("passed", "failed", "timed_out"):
            yield "check_failed", run.ended_at, run.outcome != "passed"
            yield "check_seconds", run.ended_at, (run.ended_at - run.started_at).total_seconds()
