"""From a builder's answer to work on the branch: scope, a task's own checks, repair and amendment."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import Feedback
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Attempt
from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.outputs import Build
from bobsled.contracts.paths import matches
from bobsled.contracts.tasks import Task
from bobsled.workflow import guards
from bobsled.workflow.decision import Decision
from bobsled.workflow.due import step_of
from bobsled.workflow.rework import block_on_rounds, failure_feedback, go_back, record_artifact, refuse_scope
from bobsled.workflow.scope import owned_paths, paths_of_task, trespasses, trespasses_of_task
from bobsled.workflow.task_standing import standing_of
from bobsled.workflow.tasks import in_hand, is_a_part, reserved_paths, task_named


@dataclass(frozen=True)
class Edits:
    """What a builder's work does to the repository."""

    differing: tuple[str, ...] = ()
    """The paths in which it differs from both the target and the branch."""
    edited: tuple[str, ...] = ()
    """The paths in which it differs from the branch, other than by merging the target."""
    problems: tuple[str, ...] = ()


def judge_build(d: Decision, attempt: Attempt, said: Build, edits: Edits) -> None:
    change, config = d.change, d.facts.config
    task = task_named(change.tasks, attempt.task_id)
    assert task
    needed = tuple(trespasses(said.needs_paths, paths_of_task(change, task), config))
    if needed and change.artifact("plan"):
        d.move_task(task.spec.id, state="asking", needs=needed)
        return
    # Taking an edit back, or resolving a conflict that it was handed, is within any task's rights.
    kept = set(edits.differing).difference(attempt.conflicts)
    reserved = reserved_paths(change.tasks, task)
    outside = {path: f"{path} is another task's regression test" for path in edits.edited if matches(path, reserved)}
    outside |= trespasses_of_task(edits.edited, kept, change, task, config)
    outside |= trespasses(edits.differing, owned_paths(change), config)
    if problems := (*edits.problems, *outside.values()):
        d.move_task(task.spec.id, state="refused", problems=problems)
        return
    chosen = {
        name: check.retries
        for name, check in config.checks.items()
        if (name in task.spec.checks if task.spec.checks else check.applies_to(edits.edited))
    }
    if task.spec.regression_test and not chosen and (edits.edited or not config.checks):
        remedy = f"Add one under `checks` in {CONFIG_PATH} on {change.target}; then `bobsled resume {change.id}`."
        cause = f"No check runs on the regression test of task {task.spec.id}, so it cannot be seen to fail."
        d.block("no_checks", f"{cause} Its edits are kept. {remedy}", task_id=task.spec.id)
        return
    d.move_task(task.spec.id, state="built", problems=(), checks=chosen if is_a_part(change.tasks, task) else {})


@dataclass(frozen=True)
class RecordTaskReceipt:
    receipt: Receipt
    work: str
    """The task's work, as it was when the checks began."""

    def apply(self, d: Decision) -> None:
        task = task_named(d.change.tasks, self.receipt.task_id)
        current = task is not None and (task.state, task.work) == ("built", self.work)
        build = next(a for a in reversed(d.change.attempts) if a.task_id == self.receipt.task_id)
        d.add_receipt(self.receipt.but(stale=not current, attempt_id=build.id))


def conclude_building(d: Decision) -> None:
    change = d.change
    if change.state != "building":
        raise d.wrong_state("conclude")
    if change.deferred:
        d.raise_block(change.deferred[0])
        return
    for task in in_hand(change.tasks):
        if task.state == "refused" and is_a_part(change.tasks, task):
            feedback = Feedback(stage="building", kind="scope", text="\n".join(task.problems))
            _repair(d, task, f"Its work was refused: {task.problems[0]}.", feedback)
        elif task.state == "refused":
            refuse_scope(d, task.problems)
        elif task.state != "built" or not _conclude_own_checks(d, task):
            continue
        return
    d.move("built")


def _conclude_own_checks(d: Decision, task: Task) -> bool:
    """Returns whether they stand in the task's way."""
    name, (status, failures) = d.change.id, standing_of(d.change, task)
    if status == "failed":
        _repair(d, task, f"Checks fail: {', '.join(r.name for r in failures)}.", *map(failure_feedback, failures))
    elif status == "never_failed":
        said = "No check fails with the regression test in place, so it does not show the bug."
        text = f"{said} Make it fail for the reason that the spec gives, and do not fix the bug."
        _repair(d, task, said, Feedback(stage="building", kind="check", text=text))
    elif status == "fails_anyway":
        check = failures[0].name
        message = (
            f"The check {check} fails without the regression test of task {task.spec.id} too. If that failure is "
            f"this bug, run `bobsled resume {name} --fixes {check}`; if not, mend {d.change.target} and run "
            f"`bobsled rework {name} --comment TEXT`."
        )
        d.block("target_broken", message, task_id=task.spec.id)
    elif status == "unavailable":
        remedy = f"See `bobsled logs {name}`, install the program, and run `bobsled resume {name}`."
        d.block("check_unavailable", f"The check {failures[0].name} could not start. {remedy}", task_id=task.spec.id)
    else:
        return False
    return True


def _repair(d: Decision, task: Task, summary: str, *feedback: Feedback) -> None:
    """Send one task back, and leave the others running. Each task has the change's number of rounds for itself."""
    if len(task.repairs) >= (limit := guards.round_limit(d.change, d.facts)):
        block_on_rounds(d, f"Task {task.spec.id}: {summary} All {limit} of its rework rounds are used.", task.spec.id)
        return
    d.move_task(task.spec.id, state="pending", problems=(), repairs=(*task.repairs, feedback[0].kind))
    for item in feedback:
        d.emit(ev.FeedbackGiven(feedback=item.but(task_id=task.spec.id)), task_id=task.spec.id)


@dataclass(frozen=True)
class Amend:
    """Put the plan before its gate again, with the paths that builders asked for."""

    plan: Draft
    attempt_id: str

    def apply(self, d: Decision) -> None:
        d.require_due("amend", "amend")
        go_back(d, "needs_paths", "planning")
        record_artifact(d, self.plan, self.attempt_id)
        specs = {spec.id: spec for spec in self.plan.tasks}
        for task in d.change.tasks:
            asked = {"state": "pending", "needs": ()} if task.state == "asking" else {}
            if asked or specs.get(task.spec.id, task.spec) != task.spec:
                d.move_task(task.spec.id, spec=specs.get(task.spec.id, task.spec), **asked)


@dataclass(frozen=True)
class Integrate:
    """A task's accepted work is on the branch, or conflicts with what is there by now."""

    task_id: str
    conflicts: tuple[str, ...] = ()
    head: str | None = None
    """The commit that put it there, if that took one."""

    def apply(self, d: Decision) -> None:
        task = task_named(d.change.tasks, self.task_id)
        if d.change.state != "building" or task is None or step_of(d.change, task) != "integrate":
            raise d.wrong_state("integrate")
        if self.head:
            d.emit(ev.BranchMoved(head=self.head))
        if self.conflicts:
            d.move_task(self.task_id, state="pending")
        else:
            d.move_task(self.task_id, state="done", work=None)
