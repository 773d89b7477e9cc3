"""Telling a full disk from every other failure to write."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from bobsled.errors import BobsledError

# Work is not begun on the last of the room, where its result could not be recorded.
_RESERVE = 4 << 20
_CAUSES = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


class DiskFull(BobsledError):
    def __init__(self, home: Path) -> None:
        remedy = "Free some space there. Nothing that was recorded is lost, and changes go on once there is room."
        super().__init__("disk_full", f"The disk that holds {home} is full. {remedy}")


def has_room(home: Path) -> bool:
    usage = shutil.disk_usage(home)
    # Some network file systems report no size at all.
    return usage.free >= _RESERVE or not usage.total


def means_no_room(error: Exception) -> bool:
    """DuckDB and git pass the system's error on only as text."""
    return any(cause in str(error) for cause in _CAUSES)


@contextmanager
def naming_a_full_disk(home: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.Error) as error:
        if means_no_room(error):
            raise DiskFull(home) from None
        raise
