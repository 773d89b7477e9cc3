"""A plan's tasks, and the state of each."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveInt

from bobsled.contracts.base import Record
from bobsled.contracts.paths import RelativePath

Text = Annotated[str, Field(pattern=r"\S")]


class TaskSpec(Record):
    model_config = ConfigDict(strict=False)

    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
    title: Text
    owned_paths: Annotated[tuple[RelativePath, ...], Field(min_length=1)]
    acceptance: Annotated[
        tuple[Text, ...], Field(min_length=1), BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ]
    description: str = ""
    depends_on: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    environment: str | None = None
    runner: str | None = None
    timeout_seconds: PositiveInt | None = None


def _valid_graph(tasks: tuple[TaskSpec, ...]) -> tuple[TaskSpec, ...]:
    graph = {task.id: task.depends_on for task in tasks}
    if len(graph) < len(tasks):
        raise ValueError("two tasks have the same id")
    if unknown := sorted({name for names in graph.values() for name in names} - graph.keys()):
        raise ValueError(f"depends_on names tasks that are not in the plan: {', '.join(unknown)}")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise ValueError(f"tasks depend on each other in a cycle: {' -> '.join(error.args[1])}") from None
    return tasks


TaskGraph = Annotated[tuple[TaskSpec, ...], Field(min_length=1, max_length=200), AfterValidator(_valid_graph)]


class Task(Record):
    spec: TaskSpec
    state: Literal["pending", "running", "refused", "built", "done"] = "pending"
    """`built` work is accepted and waits to be put on the branch; `done` work is there."""
    problems: tuple[str, ...] = ()
    """Why `refused` work was refused."""
    work: str | None = None
    """The commit that holds work not yet on the branch. The next attempt starts from it."""
