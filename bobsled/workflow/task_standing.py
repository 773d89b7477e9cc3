"""What a task's own checks say of its work, before it joins the others on the branch."""

from typing import Literal, NamedTuple

from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Receipt, RequiredCheck, Subject
from bobsled.contracts.tasks import Task
from bobsled.workflow.standing import run_statuses


class Standing(NamedTuple):
    status: Literal["to_run", "to_run_unfixed", "accepted", "failed", "never_failed", "fails_anyway", "unavailable"]
    failures: tuple[Receipt, ...] = ()


def _runs(change: Change, task: Task, subject: Subject) -> list[Receipt]:
    return [r for r in change.receipts if not r.stale and (r.subject, r.task_id) == (subject, task.spec.id)]


def standing_of(change: Change, task: Task) -> Standing:
    """A failure that is there without the task's work too is not its doing; the whole change answers for it."""
    runs = _runs(change, task, "task")
    required = [RequiredCheck(name=name, argv=(), retries=n, applies=True) for name, n in task.checks.items()]
    statuses = run_statuses(required, runs)
    if "to_run" in statuses.values():
        return Standing("to_run")
    last = {run.name: run for run in runs if run.outcome != "passed"}
    failures = tuple(last[name] for name, status in statuses.items() if status == "failed")
    unfixed = {run.name: run.outcome for run in _runs(change, task, "unfixed")}
    if any(run.name not in unfixed and run.name not in change.fixes for run in failures):
        return Standing("to_run_unfixed")
    own = tuple(run for run in failures if unfixed.get(run.name) in ("passed", "unavailable"))
    if not task.spec.regression_test:
        return Standing("failed", own) if own else Standing("accepted")
    claimed = (run for run in failures if run.name in change.fixes)
    # A set-up that the test broke shows nothing about the bug.
    if any(run.outcome != "setup_failed" for run in (*own, *claimed)):
        return Standing("accepted")
    if failures:
        return Standing("failed", own) if own else Standing("fails_anyway", failures)
    unavailable = tuple(last[name] for name, status in statuses.items() if status == "unavailable")
    return Standing("unavailable", unavailable) if unavailable else Standing("never_failed")
