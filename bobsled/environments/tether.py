"""Ends a process that the control plane dies in the middle of starting."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tethered_group() -> Iterator[int]:
    """A process group that is killed when this block or this process ends, however it ends.

    Bubblewrap asks to die with its parent only after it has built the sandbox. Orphaned before that, it waits for good
    or runs its command unwatched.
    """
    argv = ["/bin/sh", "-c", "read -r _; kill -s KILL 0"]
    with subprocess.Popen(argv, env={}, cwd="/", stdin=subprocess.PIPE, process_group=0) as tether:
        yield tether.pid
