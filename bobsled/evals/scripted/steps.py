"""What a script can have the model do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Run:
    command: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Write:
    """Creates a file."""

    path: str
    content: str


@dataclass(frozen=True)
class Edit:
    """Replaces whole lines, which must occur once."""

    path: str
    old: str
    new: str


Work = Run | Read | Write | Edit
"""Done through the broker when the prompt says that there is no other way, and else with the runner's own tool."""


@dataclass(frozen=True)
class Own:
    """Tries the runner's own tool, whatever the prompt says."""

    work: Work


@dataclass(frozen=True)
class Use:
    """Calls one of the broker's tools."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """Calls a tool by the name that the runner knows it by."""

    tool: str
    arguments: dict[str, Any] | str
    """Text is the input of a free-form tool."""
    namespace: str | None = None


@dataclass(frozen=True)
class Answer:
    """The structured final output."""

    output: dict[str, Any]


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Fail:
    """An HTTP error, for this request and, unless `once`, all later ones."""

    status: int
    message: str = "The scripted model says no."
    headers: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """More fields for the body's `error`."""
    once: bool = False


@dataclass(frozen=True)
class Stall:
    """Never answers."""


@dataclass(frozen=True)
class BreakOff:
    """Hangs up in the middle of this reply and all later ones."""


Utterance = Work | Own | Use | Call | Answer | Say
Step = Utterance | Fail | Stall | BreakOff
