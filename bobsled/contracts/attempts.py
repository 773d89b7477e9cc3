"""What goes into one agent or check run, and what comes out. Serializable, and free of secrets."""

from typing import Any, Literal

from pydantic import AwareDatetime

from bobsled.contracts.base import Record
from bobsled.contracts.config import Check, Environment, Registry, Runner
from bobsled.contracts.names import AgentRole, Profile
from bobsled.contracts.outputs import OutputKind


class Site(Record):
    """Where a run happens, and on what."""

    directory: str
    """The run's own folder: workspace, private home, logs and result."""
    data_home: str
    """Bobsled's data folder. No sandbox may see it, beyond the run's own parts and the mirror's objects."""
    mirror: str
    """Bobsled's bare copy of the repository."""
    commit: str
    """What to check out. It is in the mirror and holds content only."""
    base: str
    """The target's commit, given to set-up, agents and checks as BOBSLED_BASE."""
    environment: Environment
    path: str
    """The user's PATH, on which runners and toolchains are found."""
    setup: tuple[tuple[str, ...], ...] = ()
    registries: tuple[Registry, ...] = ()


class AgentRequest(Record):
    site: Site
    role: AgentRole
    runner_name: str
    runner: Runner
    model: str
    profile: Profile
    prompt: str
    output: OutputKind
    timeout_seconds: float
    idle_seconds: float
    session_id: str | None = None
    """Continues this session; `site.directory` is then the folder of the run that began it."""
    setup_must_pass: bool = True
    """False when earlier work may have broken set-up: the agent then runs anyway, and is told."""
    change_id: str | None = None
    """Only a label for the `command` runner, as is `task_id`."""
    task_id: str | None = None


EventType = Literal["lifecycle", "text", "tool", "command", "file", "usage", "error", "unknown"]


class AgentEvent(Record):
    """One normalized line of a transcript."""

    type: EventType
    at: AwareDatetime
    text: str
    """One readable account of the event, for a person following along."""
    data: dict[str, Any] = {}


FailureKind = Literal[
    "environment",
    "setup",
    "login",
    "quota",
    "overload",
    "timeout",
    "idle",
    "incomplete_output",
    "invalid_output",
    "runner_error",
    "cancelled",
    "interrupted",
]


class Failure(Record):
    kind: FailureKind
    message: str
    """The cause and the remedy."""


class Usage(Record):
    input_tokens: int | None = None
    output_tokens: int | None = None


class Harvest(Record):
    """The workspace as the agent left it, written into the mirror."""

    tree: str
    refused: tuple[str, ...] = ()
    """What was left out of the tree or cannot be accepted, each with its reason: a nested repository, say."""


class AgentResult(Record):
    output: dict[str, Any] | None = None
    """Valid for the request's output kind. Exactly one of `output` and `failure` is set."""
    failure: Failure | None = None
    session_id: str | None = None
    resolved_models: tuple[str, ...] = ()
    """Every model seen serving the run, in order. Never copied from the request."""
    model_source: Literal["relay", "stream", "runner", "unreported"] = "unreported"
    usage: Usage = Usage()
    cost_usd: float | None = None
    harvest: Harvest | None = None
    """Set whenever a writable workspace was fully made, however the run ended."""
    transcript: str | None = None
    """A redacted file of AgentEvent lines."""
    raw_log: str | None = None
    """A redacted file of everything the runner and set-up printed."""


class CheckRequest(Record):
    site: Site
    checks: dict[str, Check]


CheckOutcome = Literal["passed", "failed", "timed_out", "setup_failed", "unavailable"]


class CheckResult(Record):
    name: str
    argv: tuple[str, ...]
    outcome: CheckOutcome
    exit_code: int | None
    workspace: str
    started_at: AwareDatetime
    ended_at: AwareDatetime
    log: str
    """A redacted file of the output: set-up's when that failed, or why the check could not start."""
