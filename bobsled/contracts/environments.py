"""Where work runs, what it may use, and the services that its tests need."""

import sys
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from bobsled.contracts.base import Record
from bobsled.contracts.names import AgentRole
from bobsled.contracts.paths import RelativePath
from bobsled.contracts.settings import Amount, Argv, Count, Names, Setting, Texts, VariableName, one_or_many

Label = Literal["enforced", "advisory", "planned"]
ExecutionName = Literal["sandbox", "native", "docker", "sbx", "openhands"]
Provider = Literal["bubblewrap", "srt", "docker", "podman", "sbx", "openhands", "native"]

_PROVIDERS: dict[ExecutionName, tuple[Provider, ...]] = {
    "sandbox": ("srt", "bubblewrap") if sys.platform == "darwin" else ("bubblewrap", "srt"),
    "docker": ("docker", "podman"),
    "sbx": ("sbx",),
    "openhands": ("openhands",),
    "native": ("native",),
}
"""The first is the default."""
ISOLATING = frozenset(("sandbox", "docker", "sbx"))
"""The executions that keep a command from the user's files and credentials."""
_AFFINITY: Label = "advisory" if sys.platform == "linux" else "planned"
_LIMIT_LABELS: dict[Provider, tuple[Label, Label, Label]] = {
    "bubblewrap": (_AFFINITY, "advisory", "advisory"),
    "srt": (_AFFINITY, "advisory", "advisory"),
    "native": (_AFFINITY, "advisory", "advisory"),
    "docker": ("enforced", "enforced", "enforced"),
    "podman": ("enforced", "enforced", "enforced"),
    "sbx": ("enforced", "enforced", "planned"),
    "openhands": ("planned", "planned", "planned"),
}
"""For CPU, memory and processes."""
_USUAL_CPU, _USUAL_MEMORY_MB = 1, 2048
_AWS_PORT = 4566
_RESOURCE_KEYS = {
    "port": {"port", "env"},
    "service": {"port", "env", "command", "prepare", "cwd", "ready", "ready_seconds"},
    "aws": {"port", "env", "command", "ready_seconds", "region"},
}
_EXECUTION_KEYS = {
    "image": ("docker", "sbx"),
    "url": ("openhands",),
    "key_file": ("openhands",),
}


class Resource(Setting):
    """Something that tests need on their loopback."""

    kind: Literal["port", "service", "aws"]
    """A port that tests listen on, a service that is started for them, or emulated AWS."""
    port: Annotated[int, Field(ge=1024, le=65535)] | None = None
    """On 127.0.0.1. Only `aws` has a default, 4566."""
    env: dict[VariableName, str] = {}
    """For the command and the resource. They replace those of the config's `env`."""
    command: Argv | None = None
    """Starts a `service`, or `aws` (by default `moto_server`). A relative path is from the workspace's root."""
    prepare: Annotated[tuple[Argv, ...], BeforeValidator(one_or_many)] = ()
    """For a `service`: commands to run first."""
    cwd: RelativePath | None = None
    """In the workspace. Without it, the service starts in an empty folder of its own."""
    ready: Argv | None = None
    """Exits 0 once the service can be used. Without it, an open port is enough."""
    ready_seconds: Amount = 60
    """How long to wait for a `service` or `aws`. The wait counts towards the command's own time."""
    region: str = "us-east-1"
    """For `aws`."""

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        given = self.model_dump(exclude_defaults=True).keys() - {"kind"}
        if stray := sorted(given - _RESOURCE_KEYS[self.kind]):
            raise ValueError(f"`{stray[0]}` means nothing to `kind: {self.kind}`; remove it, or change the kind")
        for key in {"port": ("port",), "service": ("command", "port"), "aws": ()}[self.kind]:
            if key not in given:
                raise ValueError(f"`kind: {self.kind}` needs `{key}`")
        return self

    @property
    def listens_on(self) -> int:
        return self.port or _AWS_PORT


class Demand(Record):
    """What one run takes of the machine while it lasts."""

    cpu: float
    memory_mb: int
    exclusive: frozenset[str]


class Caps(Record):
    """For one command, with all that it starts. What is None is not limited."""

    cpu: float | None = None
    memory_mb: int | None = None
    processes: int | None = None


class Environment(Setting):
    workspace: Literal["worktree", "clone"] = "worktree"
    """`worktree` borrows the mirror's objects read-only, and `clone` copies them."""
    execution: ExecutionName = "sandbox"
    """What isolates a run."""
    engine: Literal["bubblewrap", "srt", "docker", "podman"] | None = None
    """For `sandbox`, bubblewrap (the default on Linux) or srt (on macOS). For `docker`, docker or podman."""
    image: Annotated[str, Field(pattern=r"^\w[\w./:@+-]*$")] | None = None
    """Required by `docker` and `sbx`."""
    url: Annotated[str, Field(pattern=r"^https?://[^\s@?#]+$")] | None = None
    """Required by `openhands`: the agent server's address."""
    key_file: str | None = None
    """Holds the session key of the OpenHands agent server at `url`."""
    allow_native: bool = False
    """Required by `native`, which isolates nothing."""
    private_network: bool = False
    """Blocks an execution that has no loopback of its own."""
    readable: Texts = ()
    """More paths to mount read-only."""
    allow_hosts: Texts = ()
    """What set-up, checks and agents' tools may reach: `host`, `host:port` or `*.suffix`."""
    stage_hosts: dict[AgentRole | Literal["setup", "checks"], Texts] = {}
    """More hosts, each for one role's tools, for set-up or for checks."""
    cpu: Amount | None = None
    """Cores for one command, with all that it starts."""
    memory_mb: Annotated[Count, Field(ge=64)] | None = None
    """Memory for one command, with all that it starts."""
    max_processes: Annotated[Count, Field(ge=32)] | None = None
    """Processes for one command."""
    exclusive_resources: Names = ()
    """Names of your choice. Runs that share one take turns."""
    test_resources: Names = ()
    """The names, under `resources`, of those that its builders and checks get."""

    @model_validator(mode="after")
    def _keys_fit_the_execution(self) -> Self:
        named = f"`execution: {self.execution}`"
        if self.execution == "native" and not self.allow_native:
            raise ValueError("`native` runs agents and checks with no isolation; add `allow_native: true` to accept it")
        if self.provider not in _PROVIDERS[self.execution]:
            raise ValueError(f"{named} does not use `engine: {self.engine}`; remove one of them")
        for key, executions in _EXECUTION_KEYS.items():
            if getattr(self, key) is None and self.execution in executions:
                raise ValueError(f"{named} needs `{key}`")
            if getattr(self, key) is not None and self.execution not in executions:
                raise ValueError(f"{named} does not use `{key}`; remove it, or set `execution: {executions[0]}`")
        if self.readable and self.image:
            raise ValueError(f"{named} mounts only the run's own folders; put what `readable` names in the image")
        return self

    @property
    def provider(self) -> Provider:
        return self.engine or _PROVIDERS[self.execution][0]

    @property
    def has_private_loopback(self) -> bool:
        return self.provider in ("bubblewrap", "docker", "podman", "sbx")

    @property
    def needs_trial(self) -> bool:
        """Whether it is trusted only on a machine where the conformance suite has passed."""
        return self.provider not in ("bubblewrap", "native")

    @property
    def caps(self) -> Caps:
        return Caps(cpu=self.cpu, memory_mb=self.memory_mb, processes=self.max_processes)

    @property
    def labels(self) -> dict[str, Label]:
        """How far each limit that is set holds, and the network, where that differs from the isolation of files."""
        limits = {"cpu_limit": self.cpu, "memory_limit": self.memory_mb, "process_limit": self.max_processes}
        labels = {name: label for name, label in zip(limits, _LIMIT_LABELS[self.provider], strict=True) if limits[name]}
        # Under srt the machine's loopback is open, and no trial can show what sbx's own proxy lets out.
        return labels | ({"network_isolation": "advisory"} if self.provider in ("srt", "sbx") else {})

    def chosen(self, resources: Mapping[str, Resource]) -> dict[str, Resource]:
        """Its test resources. An unknown one is left out here, and blocks before anything runs."""
        return {name: resources[name] for name in self.test_resources if name in resources}

    def emulated(self, resources: Mapping[str, Resource]) -> tuple[str, ...]:
        """The services that its tests meet only an imitation of."""
        return ("aws",) if any(resource.kind == "aws" for resource in self.chosen(resources).values()) else ()

    def demand(self, resources: Mapping[str, Resource]) -> Demand:
        shared = () if self.has_private_loopback else self.chosen(resources).values()
        names = (*self.exclusive_resources, *(f"port:{resource.listens_on}" for resource in shared))
        exclusive = frozenset(name.casefold() for name in names)
        return Demand(cpu=self.cpu or _USUAL_CPU, memory_mb=self.memory_mb or _USUAL_MEMORY_MB, exclusive=exclusive)


class Conformance(Record):
    """One case of the conformance suite."""

    case: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str = ""
    seconds: float


class EnvironmentTrial(Record):
    """The conformance suite, run on one environment's settings on one machine."""

    environment: str
    provider: Provider
    settings: str
    """The digest of the settings and the machine, which is all that a pass vouches for."""
    passed: bool
    simulated: bool
    cases: tuple[Conformance, ...]
    started_at: AwareDatetime
    ended_at: AwareDatetime
