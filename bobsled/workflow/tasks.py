"""Task state: its own fold, and which task is next."""

from bobsled.contracts import events as ev
from bobsled.contracts.tasks import Task, TaskSpec

REPAIR = "repair"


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


def next_task(tasks: tuple[Task, ...]) -> Task | None:
    """The first unfinished task whose dependencies are done."""
    done = {task.spec.id for task in tasks if task.state == "done"}
    return next((task for task in tasks if task.state != "done" and done.issuperset(task.spec.depends_on)), None)


def replanned(tasks: tuple[Task, ...], specs: tuple[TaskSpec, ...]) -> tuple[Task, ...]:
    """Every task of a new plan is to do; one that keeps its id keeps its unfinished work."""
    work = {task.spec.id: task.work for task in tasks}
    return tuple(Task(spec=spec, work=work.get(spec.id)) for spec in specs)


def widened(specs: tuple[TaskSpec, ...], task_id: str | None, paths: tuple[str, ...]) -> tuple[TaskSpec, ...]:
    """The plan's tasks, with more paths owned by the one that asked (the last, when a repair asked)."""
    owner = next((spec for spec in specs if spec.id == task_id), specs[-1])
    return tuple(spec.but(owned_paths=(*spec.owned_paths, *paths)) if spec is owner else spec for spec in specs)


def task_to_reopen(tasks: tuple[Task, ...], owned: tuple[str, ...]) -> Task:
    """Who takes rework: an unfinished task, a plan's only task, or a repair task that spans the plan."""
    task = next_task(tasks) or (tasks[0] if len(tasks) == 1 else task_named(tasks, REPAIR))
    if task:
        return task.but(state="pending", problems=())
    acceptance = ("Everything under Feedback is addressed.",)
    return Task(spec=TaskSpec(id=REPAIR, title="Repair the change", owned_paths=owned, acceptance=acceptance))
