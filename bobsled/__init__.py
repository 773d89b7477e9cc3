"""Bobsled: agents do the work; Bobsled decides what may happen next and keeps the proof."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bobsled.sdk.connection import Connection

__version__ = "0.1.0"


def connect(home: str | Path | None = None) -> "Connection":
    """Connect to the control plane of a data folder (default: BOBSLED_HOME's), which starts when first needed."""
    from bobsled.sdk.connection import Connection  # It loads pandas, which the CLI must not wait for.

    return Connection(Path(home).expanduser().resolve() if home else None)
