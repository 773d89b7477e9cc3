"""What the client and the control plane must agree on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import bobsled

SOCKET_FILE = "control.sock"
LOCK_FILE = "control.lock"
BUILD_HEADER = "Bobsled-Build"
_LONGEST_ADDRESS = 100


def data_home(name: str = "bobsled") -> Path:
    if given := os.environ.get("BOBSLED_HOME"):
        return Path(given).expanduser().resolve()
    from platformdirs import user_data_path  # Every command's start-up counts.

    return user_data_path(name).resolve()


@cache
def build_id() -> str:
    """Changes with every upgrade, and with every edit of a checkout that is installed in place."""
    return f"{bobsled.__version__}+{max(_edit_times(bobsled.__path__[0]))}"


def _edit_times(folder: str) -> Iterator[int]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py") and entry.is_file():
                yield entry.stat().st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
                yield from _edit_times(entry.path)


@contextmanager
def socket_address(home: Path) -> Iterator[str]:
    """The socket's path. A socket address is short, so a deep folder is reached through a descriptor."""
    if len(os.fsencode(home / SOCKET_FILE)) <= _LONGEST_ADDRESS:
        yield str(home / SOCKET_FILE)
        return
    folder = os.open(home, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_FILE}"
    finally:
        os.close(folder)
