"""A task's own checks: on its work, and on what it started from."""

import threading
from contextlib import closing

from bobsled.contracts.change import Change
from bobsled.engine.availability import ready_environment
from bobsled.engine.checks import CheckRun
from bobsled.engine.handle import Handle
from bobsled.engine.leases import Lease
from bobsled.engine.work import without_its_edits
from bobsled.errors import Refusal
from bobsled.workflow.building import RecordTaskReceipt
from bobsled.workflow.due import RunChecks, due
from bobsled.workflow.tasks import task_named


def start(handle: Handle, work: RunChecks) -> Lease:
    task, policy, variables = task_named(handle.change.tasks, work.task_id), handle.policy, handle.variables.values
    assert task
    assert task.work
    handle.require_secrets()
    ready_environment(handle.plant, policy, variables, task.spec.environment)
    if gone := [name for name in task.checks if name not in policy.config.checks]:
        remedy = f"Run `bobsled rework {handle.id} --comment TEXT` to have it built again."
        raise Refusal("config", f"The check {gone[0]} was removed after task {task.spec.id} was built. {remedy}")
    built = task.work
    commit = handle.mirror.fetch(built) if work.subject == "task" else without_its_edits(handle, built)
    base = handle.mirror.merge_base(commit, handle.target.commit)
    where = (handle.plant, handle.project, policy, variables["PATH"], commit, base)
    checks = CheckRun(*where, work.subject, task.spec.environment)

    def wanted(change: Change) -> bool:
        return not change.ended and change.stage == "building" and task_named(change.tasks, work.task_id) == task

    def run(cancel: threading.Event) -> None:
        # In the config's order, which the ledger does not keep: a later check may use what an earlier one made.
        names = [name for name in policy.config.checks if name in task.checks]
        with closing(checks.receipts(names, cancel)) as runs:
            for receipt in runs:
                with handle.lock:
                    record = RecordTaskReceipt(receipt.but(task_id=work.task_id), built)
                    if lease.expired or work not in due(handle.note(record)):
                        return

    lease = Lease(wanted, run)
    return lease
