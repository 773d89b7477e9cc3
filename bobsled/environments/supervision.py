"""Watches one process until it ends or must be ended."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

Ending = Literal["exited", "not_started", "timeout", "idle", "cancelled", "halted", "lingered"]

KILLED = 137
"""The exit status after SIGKILL."""
_GRACE_SECONDS = 2.0
# Output and exit wake the watcher at once; only limits and cancellation wait for a tick.
_TICK_SECONDS = 0.1
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Watch:
    cancel: threading.Event
    timeout_seconds: float
    on_stdout: Callable[[bytes], None]
    on_stderr: Callable[[bytes], None] | None = None
    """Without it, standard error is merged into standard output."""
    idle_seconds: float = float("inf")
    active_at: Callable[[], float] = lambda: 0.0
    """The monotonic time of the last sign of life other than output."""
    finished: Callable[[], bool] = lambda: False
    """Whether the process has said all that it had to, and need only be given a moment to exit."""
    must_halt: Callable[[], bool] = lambda: False
    """Asked after all output and at every tick."""

    @property
    def stderr(self) -> int:
        return subprocess.PIPE if self.on_stderr else subprocess.STDOUT

    def say(self, text: str) -> None:
        """Add to the command's standard error."""
        (self.on_stderr or self.on_stdout)(text.encode(errors="replace"))


class Output(Protocol):
    """A running command, as far as it can be watched."""

    exited: bool
    heard_at: float

    def pump(self, timeout: float) -> bool:
        """Deliver what it has printed, waiting for that no longer than `timeout`."""


@dataclass(frozen=True)
class Exit:
    ending: Ending
    code: int | None = None
    """Set only when the process exited by itself. Death by signal N is 128 + N, as in a shell."""


def describe(ended: Exit, timeout_seconds: float) -> str:
    """What became of a command, to follow its name in a sentence."""
    match ended.ending:
        case "exited":
            return f"exited with status {ended.code}"
        case "not_started":
            return "could not be started"
        case "timeout":
            return f"was stopped at its time limit of {timeout_seconds:g} seconds"
        case _:
            return "was stopped"


def supervise(process: subprocess.Popen[bytes], stdin: bytes, watch: Watch, end_all: Callable[[], None]) -> Exit:
    """Feed and read `process`. However it ends, `end_all` has ended it and its children before this returns."""
    with process, selectors.DefaultSelector() as selector:
        pipes = _Pipes(process, stdin, watch, selector)
        try:
            ending = follow(pipes, watch)
        finally:
            end_all()
            process.kill()
            pipes.close()
        pipes.drain()
    if ending != "exited":
        return Exit(ending)
    return Exit(ending, process.returncode if process.returncode >= 0 else 128 - process.returncode)


def follow(pipes: Output, watch: Watch) -> Ending:
    deadline = time.monotonic() + watch.timeout_seconds
    finished_at = None
    while True:
        pipes.pump(_TICK_SECONDS)
        now = time.monotonic()
        if pipes.exited:
            return "exited"
        if watch.cancel.is_set():
            return "cancelled"
        if watch.must_halt():
            return "halted"
        if finished_at is None and watch.finished():
            finished_at = now
        if finished_at is not None and now - finished_at > _GRACE_SECONDS:
            return "lingered"
        if now > deadline:
            return "timeout"
        if now - max(pipes.heard_at, watch.active_at()) > watch.idle_seconds:
            return "idle"


class _Pipes:
    def __init__(
        self, process: subprocess.Popen[bytes], stdin: bytes, watch: Watch, selector: selectors.BaseSelector
    ) -> None:
        assert process.stdin
        self.exited = False
        self.heard_at = time.monotonic()
        self._selector = selector
        self._stdin, self._unsent = process.stdin, memoryview(stdin)
        os.set_blocking(self._stdin.fileno(), False)
        selector.register(self._stdin, selectors.EVENT_WRITE)
        for pipe, deliver in ((process.stdout, watch.on_stdout), (process.stderr, watch.on_stderr)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, deliver)
        # The end of output is no sign of exit, nor the reverse: a child may hold the pipes open.
        self._exit, announce = os.pipe()
        selector.register(self._exit, selectors.EVENT_READ)
        threading.Thread(target=lambda: _close_on_exit(process, announce), daemon=True).start()

    def pump(self, timeout: float) -> bool:
        ready = self._selector.select(timeout)
        for key, _ in ready:
            if key.fileobj is self._stdin:
                self._send()
            elif key.data is None:
                self.exited = True
            elif chunk := os.read(key.fd, _CHUNK):
                key.data(chunk)
                self.heard_at = time.monotonic()
            else:
                self._selector.unregister(key.fileobj)
        return bool(ready)

    def close(self) -> None:
        """Leaves only the output pipes."""
        self._selector.unregister(self._exit)
        os.close(self._exit)
        self._close_stdin()

    def drain(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        while self.pump(0) and time.monotonic() < deadline:
            pass

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent[:_CHUNK]) :]
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._close_stdin()

    def _close_stdin(self) -> None:
        if not self._stdin.closed:
            self._selector.unregister(self._stdin)
            self._stdin.close()


def _close_on_exit(process: subprocess.Popen[bytes], descriptor: int) -> None:
    process.wait()
    os.close(descriptor)
