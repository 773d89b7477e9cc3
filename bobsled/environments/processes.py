"""Finds and ends the processes of one run, also after the control plane that started them has died."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from pydantic import ValidationError

from bobsled.contracts.base import Record
from bobsled.environments.files import write_whole
from bobsled.errors import Refusal

MARK_VARIABLE = "BOBSLED_RUN"
_PATIENCE_SECONDS = 10
_REMOVAL_SECONDS = 60
_FOR_ENGINES = ("HOME", "USER", "TMPDIR", "SSH_AUTH_SOCK", "DBUS_", "XDG_", "DOCKER_", "CONTAINER", "SBX_")
# Start times are derived from the time of boot, which moves when the clock is adjusted.
_CLOCK_SLACK_SECONDS = 2


class Box(Record):
    """A container or VM. It belongs to its engine, and would outlive the client that asked for it."""

    engine: str
    path: str
    name: str

    def remove(self) -> None:
        # Most have removed themselves by now, which the engine reports as an error.
        with suppress(OSError, subprocess.TimeoutExpired):
            argv, env = [self.engine, "rm", "--force", self.name], engine_variables(self.path)
            subprocess.run(argv, env=env, input=b"", capture_output=True, timeout=_REMOVAL_SECONDS, check=False)


def engine_variables(path: str) -> dict[str, str]:
    """What an engine's client needs to find its engine. None of it is passed on to a command."""
    return {name: value for name, value in os.environ.items() if name.startswith(_FOR_ENGINES)} | {"PATH": path}


class Family(Record):
    """A process and everything that it started."""

    pid: int
    started: float
    mark: str | None = None
    """The value of BOBSLED_RUN, by which orphans are known. None for a sandbox, which ends with its first process."""
    box: Box | None = None

    @classmethod
    def of(cls, pid: int, mark: str | None = None) -> Self:
        try:
            return cls(pid=pid, started=psutil.Process(pid).create_time(), mark=mark)
        except psutil.NoSuchProcess:
            return cls(pid=pid, started=time.time(), mark=mark)

    def save(self, path: Path) -> None:
        write_whole(path, self.model_dump_json())

    def end(self) -> None:
        """Returns once none is left, so that nothing writes to the workspace afterwards."""
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.0002
        while members := self._members():
            if time.monotonic() > deadline:
                raise Refusal("environment", f"Process {members[0].pid} of the run will not end. End it, then resume.")
            for member in members:
                with suppress(psutil.Error):
                    member.kill()
            # There is no portable way to wait for a process that is not one's own child.
            time.sleep(pause)
            pause = min(pause * 1.5, 0.05)
        if self.box:
            self.box.remove()

    def everyone(self) -> set[psutil.Process]:
        members = set(self._members())
        if not self.mark:
            with suppress(psutil.Error):
                members.update(*(member.children(recursive=True) for member in list(members)))
        return members

    def _members(self) -> list[psutil.Process]:
        members = []
        for pid in psutil.pids() if self.mark else [self.pid]:
            with suppress(psutil.Error, ProcessLookupError):
                process = psutil.Process(pid)
                if self._includes(process) and process.status() != psutil.STATUS_ZOMBIE:
                    members += [process, *(process.children(recursive=True) if self.mark else ())]
        return members

    def _includes(self, process: psutil.Process) -> bool:
        later = process.create_time() - self.started
        if process.pid == self.pid:
            return abs(later) < _CLOCK_SLACK_SECONDS
        if later < -_CLOCK_SLACK_SECONDS:
            return False
        return process.environ().get(MARK_VARIABLE) == self.mark


def end_recorded(path: Path) -> None:
    """End the family that was saved at `path`, if there is one."""
    # Only a loss of power leaves the file unreadable, and no process survives that.
    with suppress(FileNotFoundError, ValidationError):
        Family.model_validate_json(path.read_bytes()).end()
        path.unlink()


def new_mark() -> str:
    return os.urandom(16).hex()
