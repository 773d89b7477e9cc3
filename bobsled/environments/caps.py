"""Best-effort limits for commands that are this machine's own processes. They need no root and no cgroup."""

import itertools
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil

from bobsled.contracts.environments import Caps
from bobsled.environments.processes import Family
from bobsled.environments.supervision import KILLED, Exit, Watch

UNCAPPED = Caps()
_POLL_SECONDS = 0.25
_MB = 1 << 20
_turns = itertools.count()


@contextmanager
def on_fewer_cores(caps: Caps) -> Iterator[None]:
    """A process started in this block inherits the thread's affinity. Runs take the cores in turn."""
    if caps.cpu is None or sys.platform != "linux":
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    wanted = min(math.ceil(caps.cpu), len(cores))
    first = next(_turns) * wanted
    os.sched_setaffinity(0, {cores[(first + offset) % len(cores)] for offset in range(wanted)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


class Watchdog:
    """Halts a command that is seen over its memory or process limit. Supervise with `watch`, then call `judge`."""

    def __init__(self, caps: Caps, family: Family, watch: Watch) -> None:
        self._caps = caps
        self._family = family
        self._excess: str | None = None
        self._looked_at = time.monotonic()
        self.watch = watch
        if caps.memory_mb or caps.processes:
            self.watch = replace(watch, must_halt=lambda: watch.must_halt() or self._is_over())

    def judge(self, ended: Exit) -> Exit:
        """Such a command has failed, as it would have in a container."""
        if self._excess is None:
            return ended
        self.watch.say(f"\n[bobsled] {self._excess} of its environment, and was killed.\n")
        return Exit("exited", KILLED)

    def _is_over(self) -> bool:
        if time.monotonic() - self._looked_at > _POLL_SECONDS:
            self._excess = self._look(self._family.everyone())
            self._looked_at = time.monotonic()
        return self._excess is not None

    def _look(self, members: set[psutil.Process]) -> str | None:
        memory_mb, processes = self._caps.memory_mb, self._caps.processes
        if processes and len(members) > processes:
            return f"The command ran {len(members)} processes, over the `max_processes: {processes}`"
        # Resident sizes are cheap to read, but count a page once for each process that shares it.
        is_near = memory_mb and _total(members, lambda member: member.memory_info().rss) > memory_mb * _MB
        if memory_mb and is_near and (used := _total(members, _fair_share)) > memory_mb * _MB:
            return f"The command used {used // _MB} MB, over the `memory_mb: {memory_mb}`"
        return None


def _fair_share(member: psutil.Process) -> int:
    with suppress(psutil.AccessDenied, AttributeError):  # Only Linux tells it.
        return member.memory_full_info().pss
    return member.memory_info().rss


def _total(members: Iterable[psutil.Process], size: Callable[[psutil.Process], int]) -> int:
    total = 0
    for member in members:
        with suppress(psutil.Error):
            total += size(member)
    return total
