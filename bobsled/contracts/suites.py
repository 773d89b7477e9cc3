"""Eval suites: as they are kept, as people write them, and how a run of one is going."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from bobsled.contracts.base import Record
from bobsled.contracts.evals import SuiteName
from bobsled.contracts.names import AgentRole
from bobsled.contracts.paths import RelativePath
from bobsled.contracts.settings import Patterns, Setting, Texts, one_or_many
from bobsled.contracts.tasks import Text


class EvalTask(Record):
    """`base`, `start`, `hidden` and `solution` are commits made for the task, without the repository's history."""

    id: str
    text: str
    origin: str
    """A digest of what it was made from, so that it is not made again."""
    commit: str
    """The commit of the repository that it came from."""
    base: str
    start: str
    """What the agent sees. It is `base`, unless there is a diff to review."""
    hidden: str | None = None
    """Holds only the tests and their harness, which replace the agent's own before its work is judged."""
    guarded: tuple[str, ...] = ()
    """The patterns of the files that `hidden` replaces."""
    editable: tuple[str, ...] = ()
    """The patterns of the guarded files that stay as the agent left them."""
    solution: str | None = None
    """For a mined task: the real commit's files, which are known to pass."""
    checks: tuple[str, ...] = ()
    has_bug: bool | None = None
    bug_paths: tuple[str, ...] = ()
    expect: tuple[str, ...] = ()
    reject: tuple[str, ...] = ()


class Suite(Record):
    name: SuiteName
    role: AgentRole
    repository_id: str
    tasks: tuple[EvalTask, ...]


class Skip(Record):
    commit: str
    reason: str


RunState = Literal["mining", "running", "paused", "completed", "incomplete", "budget", "stopped", "interrupted"]


class Progress(Record):
    suite: str
    state: RunState
    done: int = 0
    total: int = 0
    cost_usd: float | None = None
    message: str = ""


class EvalAttempt(Record):
    """One line of the journal of agent calls."""

    id: str
    """Also the id of its result, if it has one."""
    suite: str
    task: str
    runner: str
    model: str
    state: Literal["started", "graded", "ungraded", "void"]
    """`ungraded` work is kept until its checks can run. A `void` call says nothing of the model."""
    cost_usd: float | None = None
    message: str = ""
    transcript: str | None = None


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    return pattern


Expressions = Annotated[tuple[Annotated[str, AfterValidator(_compiles)], ...], BeforeValidator(one_or_many)]


class WrittenTask(Setting):
    id: Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
    text: Text
    base: str | None = None
    files: dict[RelativePath, str] = {}
    change: dict[RelativePath, str] = {}
    hidden: dict[RelativePath, str] = {}
    editable: Patterns = ()
    checks: Texts = ()
    has_bug: bool | None = None
    bug_paths: Patterns = ()
    expect: Expressions = ()
    reject: Expressions = ()


class WrittenSuite(Setting):
    name: SuiteName | None = None
    role: AgentRole = "build"
    tasks: Annotated[tuple[WrittenTask, ...], Field(min_length=1)]
