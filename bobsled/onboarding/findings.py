"""What the doctor says about one thing."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "note", "problem"]
    """A change cannot land past a problem."""
    message: str
    command: str | None = None
    """What mends it, where one command does."""
