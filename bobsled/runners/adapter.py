"""What every runner's adapter does: say how to start its program, and read what that prints."""

import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from bobsled.contracts.attempts import AgentRequest, EventType, Usage
from bobsled.environments.execution import Execution, Share
from bobsled.runners.answers import parse_object
from bobsled.runners.traffic import Upstream, is_model_name

Json = dict[str, Any]


@dataclass(frozen=True)
class Event:
    """A normalized event, not yet redacted."""

    type: EventType
    text: str
    data: Json = field(default_factory=dict)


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
    finished: bool = False

    def saw_session(self, value: object) -> None:
        # It will be passed on a command line, where it must not read as an option.
        if isinstance(value, str) and re.fullmatch(r"[^\s-][^\x00-\x1f]{0,255}", value) and value.isprintable():
            self.session_id = value

    def saw_model(self, value: object) -> None:
        if is_model_name(value) and value not in self.models:
            self.models.append(value)

    def saw_cost(self, value: object) -> None:
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
            self.cost_usd = float(value)

    def saw_error(self, message: object, status: object = None) -> None:
        self.error = str(message or "no reason given")
        self.status = status if isinstance(status, int) else None


class Adapter(ABC):
    """One instance serves one run."""

    model_source: ClassVar[Literal["stream", "runner"]] = "stream"
    usage_is_cumulative: ClassVar[bool] = False
    cost_is_cumulative: ClassVar[bool] = False

    def __init__(self, request: AgentRequest, program: str, key: str) -> None:
        self.request = request
        self.program = program
        self.key = key
        self.reading = Reading(session_id=request.session_id)

    @abstractmethod
    def upstream(self) -> Upstream | None:
        """Where the relay is to send this runner's model calls, if it uses the relay."""

    @abstractmethod
    def launch(self, stage: Stage) -> Launch: ...

    @abstractmethod
    def read(self, event: Json) -> Iterator[Event]:
        """Update `reading` with one of the runner's own events, and normalize it."""

    def is_fragment(self, line: bytes) -> bool:
        """Whether a line is a piece of a message that will come whole. Pieces could spell out a secret unredacted."""
        return False

    def feed(self, line: bytes) -> list[Event]:
        """Nothing that a runner prints is fatal, and nothing after its final event changes the result."""
        text = line.decode(errors="replace").strip()
        event = parse_object(text)
        if event is None:
            return [Event("text", text)] if text else []
        if self.reading.finished:
            return [unknown(event)]
        try:
            return list(self.read(event))
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            return [unknown(event)]


def unknown(event: Json) -> Event:
    return Event("unknown", str(event.get("type", "an event with no type")), event)
