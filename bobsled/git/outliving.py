"""Git outlives a control plane that is killed. A lock that it inherits lets the next one wait for it to finish."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.05


@contextmanager
def _locked(path: Path, how: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        try:
            yield descriptor
        finally:
            # Closing alone would leave the lock with any daemon that a filter has started.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


@contextmanager
def marked_busy(path: Path) -> Iterator[tuple[int, ...]]:
    """Gives the descriptors to pass to git. Nothing is written, and what cannot be locked goes unmarked."""
    with ExitStack() as stack:
        held: tuple[int, ...] = ()
        with suppress(OSError):
            held = (stack.enter_context(_locked(path, fcntl.LOCK_SH)),)
        yield held


def falls_quiet(path: Path, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while _is_busy(path):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _is_busy(path: Path) -> bool:
    try:
        with _locked(path, fcntl.LOCK_EX):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)
