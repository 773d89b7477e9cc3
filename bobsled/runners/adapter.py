"""What every runner's adapter does: say how to start its program, and read what that prints."""

import json
import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from bobsled.contracts.attempts import AgentRequest, EventType, Usage
from bobsled.environments.execution import Execution, Share
from bobsled.runners.answers import parse_object
from bobsled.runners.traffic import Upstream, is_model_name

Json = dict[str, Any]

BROKER = "bobsled"
"""The broker's name among a CLI's MCP servers."""
_ABSURD_USD = 10**9


@dataclass(frozen=True)
class Event:
    """A normalized event, not yet redacted."""

    type: EventType
    text: str
    data: Json = field(default_factory=dict)


@dataclass(frozen=True)
class BrokerAccess:
    url: str
    token: str
    tools: tuple[str, ...]

    def as_mcp_config(self, **more: object) -> str:
        server = {"type": "http", "url": self.url, "headers": {"Authorization": f"Bearer {self.token}"}}
        return json.dumps({"mcpServers": {BROKER: server | more}})


@dataclass(frozen=True)
class Stage:
    """Where a runner is about to start."""

    execution: Execution
    workspace: str
    """As the runner sees it."""
    state: Share
    """For the runner's settings and sessions. Set-up never sees it, so a repository cannot plant hooks there."""
    cache: Path
    """Shared between runs, so never writable by one."""
    cancel: threading.Event
    prompt: str
    login: Share | None = None
    """The folder with the CLI's own sign-in, when it has no key."""
    broker: BrokerAccess | None = None
    relay_url: str = ""
    relay_token: str = ""


@dataclass(frozen=True)
class Launch:
    argv: tuple[str, ...]
    env: Mapping[str, str]
    stdin: str
    shares: tuple[Share, ...] = ()


@dataclass
class Reading:
    """What a runner has said so far."""

    session_id: str | None = None
    models: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    denials: list[str] = field(default_factory=list)
    last_message: str = ""
    answer: object = None
    error: str | None = None
    status: int | None = None
    """The HTTP status behind `error`."""
    resets_at: datetime | None = None
    broker_problem: str | None = None
    under_way: bool = False
    """The runner is past the point where it renews its sign-in."""
    finished: bool = False

    def saw_session(self, value: object) -> None:
        # It will be passed on a command line, where it must not read as an option.
        if isinstance(value, str) and re.fullmatch(r"[^\s-][^\x00-\x1f]{0,255}", value) and value.isprintable():
            self.session_id = value

    def saw_model(self, value: object) -> None:
        if is_model_name(value) and value not in self.models:
            self.models.append(value)

    def saw_cost(self, value: object) -> None:
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < _ABSURD_USD:
            self.cost_usd = float(value)

    def saw_servers(self, servers: list[Json], broker_expected: bool) -> None:
        status = next((server.get("status") for server in servers if server.get("name") == BROKER), "missing")
        if broker_expected and status not in ("connected", "pending"):
            self.broker_problem = f"the CLI reports its MCP server `{BROKER}` as {status}"

    def saw_error(self, message: object, status: object = None) -> None:
        self.error = str(message or "no reason given")
        self.status = status if isinstance(status, int) and 100 <= status < 600 else None


class Adapter(ABC):
    """One instance serves one turn."""

    model_source: ClassVar[Literal["stream", "runner"]] = "stream"
    usage_is_cumulative: ClassVar[bool] = False
    cost_is_cumulative: ClassVar[bool] = False
    cost_is_estimate: ClassVar[bool] = True
    keeps_sessions: ClassVar[bool] = True

    def __init__(self, request: AgentRequest, program: str, key: str) -> None:
        self.request = request
        self.program = program
        self.key = key
        self.reading = Reading(session_id=request.session_id)

    @property
    def is_toolless(self) -> bool:
        """Whether its own tools are off, and it works only through the broker."""
        return self.request.profile == "brokered" or self.request.runner.uses_login

    @property
    def broker_seconds(self) -> int:
        """How long the runner is to wait for one call. Bobsled's own limits come first."""
        return math.ceil(self.request.timeout_seconds) + 60

    def continued(self) -> Self:
        """An adapter for the session's next turn."""
        return type(self)(self.request.but(session_id=self.reading.session_id), self.program, self.key)

    @abstractmethod
    def upstream(self) -> Upstream | None:
        """Where the relay is to send this runner's model calls, if it uses the relay."""

    @abstractmethod
    def launch(self, stage: Stage) -> Launch: ...

    @abstractmethod
    def read(self, event: Json) -> Iterator[Event]:
        """Update `reading` with one of the runner's own events, and normalize it."""

    def poll(self) -> None:  # noqa: B027 (most have nothing to look at)
        """Update `reading` with what the runner keeps in its files and does not print."""

    def read_complaint(self, stderr: bytes) -> None:  # noqa: B027
        """Update `reading` with the end of standard error, for a runner that exited without a result."""

    def tidy(self) -> None:  # noqa: B027
        """Remove what must not outlast the runner's process."""

    def is_fragment(self, line: bytes) -> bool:
        """Whether a line is a piece of a message that will come whole. Pieces could spell out a secret unredacted."""
        return False

    def feed(self, line: bytes) -> list[Event]:
        """Nothing that a runner prints is fatal, and nothing after its final event changes the result."""
        text = line.decode("utf-8-sig", errors="replace").strip()
        event = parse_object(text)
        if event is None:
            return [Event("text", text)] if text else []
        if self.reading.finished:
            return [unknown(event)]
        try:
            return list(self.read(event))
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            return [unknown(event)]


def objects_in(value: object) -> list[Json]:
    """The objects in a list, or among an object's values. Nothing, for anything else."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def unknown(event: Json) -> Event:
    return Event("unknown", str(event.get("type", "an event with no type")), event)
