"""Task state: its own fold, and which tasks may be worked on at once."""

from itertools import count

from bobsled.contracts import events as ev
from bobsled.contracts.paths import may_overlap
from bobsled.contracts.tasks import Task, TaskSpec


def evolve_tasks(tasks: tuple[Task, ...], payload: ev.Payload) -> tuple[Task, ...]:
    match payload:
        case ev.TasksPlanned(tasks=planned):
            return planned
        case ev.TaskMoved(task=moved) if task_named(tasks, moved.spec.id):
            return tuple(moved if task.spec.id == moved.spec.id else task for task in tasks)
        case ev.TaskMoved(task=added):
            return (*tasks, added)
    return tasks


def task_named(tasks: tuple[Task, ...], task_id: str | None) -> Task | None:
    return next((task for task in tasks if task.spec.id == task_id), None)


def is_a_part(tasks: tuple[Task, ...], task: Task) -> bool:
    """One of several, so checked and repaired on its own. Any other task's work is the whole change's."""
    return len(tasks) > 1 and not task.spans_plan


def lineage(tasks: tuple[Task, ...], task: Task) -> list[TaskSpec]:
    """A task, and all that it depends on, however remotely."""
    specs, found = {each.spec.id: each.spec for each in tasks}, [task.spec]
    for spec in found:
        found += [specs.pop(name) for name in spec.depends_on if name in specs]
    return found


def overlap(first: TaskSpec, second: TaskSpec) -> bool:
    return may_overlap(first.owned_paths, second.owned_paths)


def in_hand(tasks: tuple[Task, ...]) -> list[Task]:
    """The unfinished tasks that wait for no other. One that has begun keeps its paths until it is done."""
    done = {task.spec.id for task in tasks if task.state == "done"}
    free = [task for task in tasks if task.state != "done" and done.issuperset(task.spec.depends_on)]
    chosen: list[Task] = []
    for task in sorted(free, key=lambda task: (task.state == "pending", task.work is None)):
        if task.state != "pending" or not any(overlap(task.spec, other.spec) for other in chosen):
            chosen.append(task)
    return chosen


def waves(tasks: tuple[Task, ...]) -> list[list[Task]]:
    """The order in which the tasks would run if all took as long and there were room for all."""
    left, order = tuple(Task(spec=task.spec, spans_plan=task.spans_plan) for task in tasks), []
    while wave := {task.spec.id for task in in_hand(left)}:
        order.append([task for task in tasks if task.spec.id in wave])
        left = tuple(task.but(state="done") if task.spec.id in wave else task for task in left)
    return order


def locked_paths(tasks: tuple[Task, ...]) -> tuple[str, ...]:
    """The regression tests that have been seen to fail."""
    proven = (task.spec for task in tasks if task.spec.regression_test and task.state == "done")
    return tuple(path for spec in proven for path in spec.owned_paths)


def reserved_paths(tasks: tuple[Task, ...], task: Task) -> tuple[str, ...]:
    """The regression tests that may become locked while this task's work is on its way to the branch."""
    beside = (other.spec for other in tasks if other.spec.regression_test and not overlap(task.spec, other.spec))
    return tuple(path for spec in beside for path in spec.owned_paths)


def replanned(tasks: tuple[Task, ...], specs: tuple[TaskSpec, ...]) -> tuple[Task, ...]:
    """Every task of a new plan is to do, with any unfinished work that it had.

    But a regression test that is unchanged stays proven: the fix may be on the branch by now.
    """
    proven = {task.spec: task for task in tasks if task.spec.regression_test and task.state == "done"}
    work = {task.spec.id: task.work for task in tasks}
    return tuple(proven.get(spec) or Task(spec=spec, work=work.get(spec.id)) for spec in specs)


def widened(specs: tuple[TaskSpec, ...], task_id: str, paths: tuple[str, ...]) -> tuple[TaskSpec, ...]:
    """The plan's tasks, with more paths owned by the one that asked (the last builder, when a repair asked)."""
    builders = [spec for spec in specs if not spec.regression_test]
    owner = next((spec for spec in specs if spec.id == task_id), builders[-1])
    return tuple(spec.but(owned_paths=(*spec.owned_paths, *paths)) if spec is owner else spec for spec in specs)


def reopened(tasks: tuple[Task, ...], owned: tuple[str, ...], asked: str | None) -> list[Task]:
    """Who takes rework: the tasks that are stuck, a plan's only task, or a repair task that spans the plan."""
    if unfinished := in_hand(tasks):
        chosen = [task for task in unfinished if task.state != "built" or task.spec.id == asked] or unfinished
    else:
        chosen = list(tasks) if len(tasks) == 1 else [task for task in tasks if task.spans_plan]
    if not chosen:
        names = (f"repair-{number}" if number > 1 else "repair" for number in count(1))
        name = next(name for name in names if not task_named(tasks, name))
        acceptance = ("Everything under Feedback is addressed.",)
        spec = TaskSpec(
            id=name, title="Repair the change", owned_paths=owned, acceptance=acceptance,
            depends_on=tuple(task.spec.id for task in tasks),
        )  # fmt: skip
        chosen = [Task(spec=spec, spans_plan=True)]
    return [task.but(state="pending", problems=(), needs=()) for task in chosen]
