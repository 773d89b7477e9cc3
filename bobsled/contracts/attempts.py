"""What goes into one agent or check run, and what comes out. Serializable, and free of secrets."""

from typing import Any, Literal, Self

from pydantic import AwareDatetime

from bobsled.contracts.base import Record
from bobsled.contracts.config import Check, Config, Price, Runner
from bobsled.contracts.environments import Environment, Resource
from bobsled.contracts.names import AgentRole, Profile
from bobsled.contracts.outputs import OutputKind
from bobsled.contracts.workspaces import Registry, Workspaces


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
    lock: tuple[tuple[str, ...], ...] = ()
    """What brings lock files up to date with manifests. Empty: the usual command for each lock file there is."""
    registries: tuple[Registry, ...] = ()
    resources: dict[str, Resource] = {}
    source: str | None = None
    """The user's working copy, which has the submodules, the LFS content and the ignored files. None on a worker."""
    workspaces: Workspaces = Workspaces()

    @classmethod
    def under(cls, config: Config, environment: str | None = None, **where: Any) -> Self:
        """With all that a config says of a site. `where` has the folders, the commits and PATH."""
        return cls(
            environment=config.environment(environment),
            resources=config.resources,
            setup=config.setup,
            lock=config.lock,
            registries=config.registries,
            workspaces=config.workspaces,
            **where,
        )


class Limits(Record):
    """What is left for one run. It is stopped, with its edits kept, once it has passed either."""

    tokens: int | None = None
    usd: float | None = None
    """Holds only while the cost is known or can be estimated."""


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
    limits: Limits = Limits()
    prices: dict[str, Price] = {}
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
    "denied",
    "budget",
    "runner_error",
    "cancelled",
    "interrupted",
]


class Failure(Record):
    kind: FailureKind
    message: str
    """The cause and the remedy."""
    resets_at: AwareDatetime | None = None
    """For `quota`: when the provider says that it will serve again."""


class Usage(Record):
    input_tokens: int | None = None
    """All input, the two cached kinds included."""
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None


class Action(Record):
    """One call to the broker, as it is authorized and recorded before it runs."""

    tool: Literal["read", "list", "search", "write", "patch", "run", "sync_dependencies", "invalid"]
    """`invalid` is a call to no known tool, or with malformed arguments."""
    paths: tuple[str, ...] = ()
    """From the workspace's root, with links resolved. For `write` and `patch`, every path that would change."""
    deletes: tuple[str, ...] = ()
    """Those of `paths` that would be removed."""
    argv: tuple[str, ...] = ()
    """For `search`, the pattern. For `invalid`, the name that was called."""
    content_digest: str | None = None
    """Of the text that a `write` or `patch` puts in."""


class Harvest(Record):
    """The workspace as the agent left it, written into the mirror."""

    tree: str
    refused: tuple[str, ...] = ()
    """What was left out of the tree or cannot be accepted, each with its reason: a nested repository, say."""


class AgentResult(Record):
    output: dict[str, Any] | None = None
    """Valid for the request's output kind. Exactly one of `output` and `failure` is set."""
    failure: Failure | None = None
    ended_in_setup: bool = False
    """Set-up used all of the time, so no model was called."""
    session_id: str | None = None
    resolved_models: tuple[str, ...] = ()
    """Every model seen serving the run, in order. Never copied from the request."""
    model_source: Literal["relay", "stream", "runner", "unreported"] = "unreported"
    usage: Usage = Usage()
    cost_usd: float | None = None
    cost_estimated: bool = False
    """Computed from tokens and list prices, by Bobsled or by the CLI."""
    refused_hosts: tuple[str, ...] = ()
    """Each `host:port` that the egress proxy turned away."""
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
    refused_hosts: tuple[str, ...] = ()
