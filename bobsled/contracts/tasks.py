"""A plan's tasks, and the state of each."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveInt

from bobsled.contracts.base import Record
from bobsled.contracts.names import RECORDS_DIR
from bobsled.contracts.paths import RelativePath, matches
from bobsled.contracts.settings import Names, one_or_many
from bobsled.limits import MOST_TASKS

Text = Annotated[str, Field(pattern=r"\S")]


def _ownable(path: str) -> str:
    if ".git" in path.lower().split("/") or matches(path.lower(), [RECORDS_DIR]) or not path.isprintable():
        raise ValueError(f"{path!r} cannot be owned: no task may write in .git or {RECORDS_DIR}, or to such a name")
    return path


OwnedPath = Annotated[RelativePath, AfterValidator(_ownable)]


class TaskSpec(Record):
    model_config = ConfigDict(strict=False)

    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
    title: Text
    owned_paths: Annotated[tuple[OwnedPath, ...], Field(min_length=1)]
    acceptance: Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(one_or_many)]
    description: str = ""
    depends_on: Names = ()
    checks: Names = ()
    """Those that its own work must pass. Without any, all whose `paths` it touches."""
    regression_test: bool = False
    """It only writes a test, which must make a check fail. From then on its paths are locked."""
    environment: str | None = None
    runner: str | None = None
    timeout_seconds: PositiveInt | None = None


def _valid_graph(tasks: tuple[TaskSpec, ...]) -> tuple[TaskSpec, ...]:
    graph = {task.id: task.depends_on for task in tasks}
    if len(graph) < len(tasks):
        raise ValueError(f"two tasks have the same id, {Counter(task.id for task in tasks).most_common(1)[0][0]}")
    if unknown := sorted({name for names in graph.values() for name in names} - graph.keys()):
        raise ValueError(f"depends_on names tasks that are not in the plan: {', '.join(unknown)}")
    needed = {name for names in graph.values() for name in names}
    if unfixed := [task.id for task in tasks if task.regression_test and task.id not in needed]:
        raise ValueError(f"{unfixed[0]} is a regression test, so the task that fixes the bug must depend on it")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise ValueError(f"tasks depend on each other in a cycle: {' -> '.join(error.args[1])}") from None
    _refuse_locked_out(tasks)
    return tasks


def _refuse_locked_out(tasks: tuple[TaskSpec, ...]) -> None:
    """A task that comes after a regression test and owns only its paths could change nothing."""
    specs = {task.id: task for task in tasks}
    locks: dict[str, set[str]] = {}
    for name in TopologicalSorter({task.id: task.depends_on for task in tasks}).static_order():
        task = specs[name]
        before = {path for earlier in task.depends_on for path in locks[earlier]}
        if all(matches(path, before) for path in task.owned_paths):
            remedy = "Put the test in a file of its own, and have its task own only that"
            raise ValueError(f"every path of {name} is locked by a regression test that it depends on. {remedy}")
        locks[name] = before.union(task.owned_paths if task.regression_test else ())


TaskGraph = Annotated[tuple[TaskSpec, ...], Field(min_length=1, max_length=MOST_TASKS), AfterValidator(_valid_graph)]


class Task(Record):
    spec: TaskSpec
    state: Literal["pending", "running", "refused", "asking", "built", "done"] = "pending"
    """`built` work is in scope, and waits for its own checks or to be put on the branch; `done` work is there."""
    spans_plan: bool = False
    """It repairs the whole change, so it owns all that the plan does."""
    needs: tuple[str, ...] = ()
    """The paths that it is `asking` for."""
    checks: dict[str, int] = {}
    """What `built` work must pass on its own, and how often each may be rerun."""
    repairs: tuple[str, ...] = ()
    """Why it was sent back on its own, each time."""
    problems: tuple[str, ...] = ()
    """Why `refused` work was refused."""
    work: str | None = None
    """The commit that holds work not yet on the branch. The next attempt starts from it."""
