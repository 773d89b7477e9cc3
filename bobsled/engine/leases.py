"""The right to run something slow. It lasts while the change wants the result and the run shows signs of life."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bobsled.contracts.change import Change


class Heartbeat(threading.Event):
    """A run's cancel signal. Whatever supervises a process asks it ten times a second, and asking is the beat."""

    def __init__(self) -> None:
        super().__init__()
        # This clock stands still while a laptop sleeps, and nobody can set it.
        self._heard_at = time.monotonic()

    def is_set(self) -> bool:
        self._heard_at = time.monotonic()
        return super().is_set()

    def silence(self) -> float:
        return time.monotonic() - self._heard_at


@dataclass(eq=False)
class Lease:
    wanted: Callable[[Change], bool]
    run: Callable[[threading.Event], None]
    """Called without the change's lock."""
    attempt_id: str | None = None
    cancel: Heartbeat = field(default_factory=Heartbeat)
    expired: bool = False
