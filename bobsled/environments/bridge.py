"""Bobsled's end of the pipes to a guest (see `guest.py`), for every execution that runs commands at one remove."""

import io
import json
import queue
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO

from bobsled.environments.execution import Command, require_plain
from bobsled.environments.link import CHUNK, EXIT, HELLO, OPEN, START, STDERR, STDIN, STDOUT, Link, in_background
from bobsled.environments.loop import MOST_CONNECTIONS, ServiceLoop
from bobsled.environments.processes import Family, new_mark
from bobsled.environments.supervision import KILLED, Exit, Watch, follow
from bobsled.errors import Refusal

_PARTING_SECONDS = 10


@dataclass(frozen=True)
class Carrier:
    """Whatever started the guest."""

    name: str
    source: IO[bytes]
    sink: IO[bytes]
    finish: Callable[[], tuple[int | None, str]]
    """Called as `sink` is closed. Waits for the guest to go, and gives its exit status and any complaint."""


@cache
def guest_arguments() -> tuple[str, ...]:
    """What makes a Python, 3.8 or later, the guest."""
    link, guest = (Path(__file__).with_name(name).read_text() for name in ("link.py", "guest.py"))
    lines = (line for line in guest.splitlines() if not line.startswith(("from bobsled.", "from __future__")))
    return "-I", "-S", "-c", "\n".join((link, *lines))


@contextmanager
def carried_by(process: subprocess.Popen[bytes], name: str, family: Family, family_file: Path) -> Iterator[Carrier]:
    """For a program that passes its own standard streams on to the guest. All three must be pipes."""
    assert process.stdin
    assert process.stdout
    family.save(family_file)
    said = bytearray()

    def listen() -> None:
        for line in process.stderr or ():
            said[:] = (said + line)[-2000:]

    listener = in_background(listen)

    def finish() -> tuple[int | None, str]:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_PARTING_SECONDS)
        code = process.returncode
        family.end()
        family_file.unlink(missing_ok=True)
        listener.join(_PARTING_SECONDS)
        return code, said.decode(errors="replace")

    with process:
        try:
            yield Carrier(name, process.stdout, process.stdin, finish)
        finally:
            process.kill()


def start_carrier(argv: Sequence[str], env: Mapping[str, str], cwd: str | Path = "/") -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)


def run_through(carrier: Carrier, command: Command, watch: Watch, loop: ServiceLoop, *, in_image: bool) -> Exit:
    """With `in_image`, the guest's own variables and PATH stand behind the command's."""
    with ExitStack() as stack:
        try:
            require_plain(command.env)
            guest = _Guest(carrier, command, watch, _serve(command, loop, stack), in_image)
            ending = follow(guest, watch)
        finally:
            in_background(partial(_hang_up, carrier.sink))
            code, complaint = carrier.finish()
        guest.drain()
    if ending != "exited":
        return Exit(ending)
    if isinstance(guest.report.get("code"), int):
        return Exit("exited", guest.report["code"])
    if "problem" in guest.report:
        watch.say(str(guest.report["problem"]))
        return Exit("not_started")
    if guest.greeted and code == KILLED:
        watch.say("[bobsled] The command was killed, as happens at a memory limit.\n")
        return Exit("exited", KILLED)
    what = "lost" if guest.greeted else "could not start"
    said = " ".join(complaint.split())[-800:] or "it gave no reason"
    raise Refusal("environment", f"{carrier.name} {what} the command: {said}. Check it with `bobsled trial`.")


def _hang_up(sink: IO[bytes]) -> None:
    """Blocks for as long as a guest that has been suspended does not read."""
    with suppress(OSError):
        sink.close()


def _serve(command: Command, loop: ServiceLoop, stack: ExitStack) -> dict[bytes, str]:
    """Each service gets a socket in a private folder, so that no other user of this machine can reach it."""
    folder, places = stack.enter_context(tempfile.TemporaryDirectory(prefix="bobsled-")), {}
    for port, service in command.services.items():
        place = places[str(port).encode()] = f"{folder}/{port}"
        stack.enter_context(loop.serve(service, socket.create_server(place, family=socket.AF_UNIX)))
    return places


class _Guest:
    def __init__(
        self, carrier: Carrier, command: Command, watch: Watch, services: Mapping[bytes, str], in_image: bool
    ) -> None:
        self.exited = self.greeted = False
        self.heard_at = time.monotonic()
        self.report: dict[str, int] = {}
        self._source = carrier.source
        self._link = Link(carrier.source, carrier.sink)
        self._services = services
        # Output is handed over on the caller's thread, and the guest is made to wait when that falls behind.
        self._steps: queue.Queue[Callable[[], None]] = queue.Queue(1)
        self._outputs = [
            in_background(partial(self._hand_over, self._link.expect(number), deliver))
            for number, deliver in ((STDOUT, watch.on_stdout), (STDERR, watch.on_stderr))
            if deliver
        ]
        mark = new_mark()
        order = {
            "argv": command.argv,
            "env": {**command.env, "BOBSLED_COMMAND": mark},
            "cwd": command.cwd,
            "ports": list(command.services),
            "merged": watch.on_stderr is None,
            "in_image": in_image,
            "mark": mark,
        }
        in_background(partial(self._converse, json.dumps(order).encode(), io.BytesIO(command.stdin)))

    def pump(self, timeout: float) -> bool:
        try:
            step = self._steps.get(timeout=timeout)
        except queue.Empty:
            return False
        step()
        self.heard_at = time.monotonic()
        return True

    def drain(self) -> None:
        deadline = time.monotonic() + _PARTING_SECONDS
        while not self.exited and time.monotonic() < deadline:
            self.pump(0.1)

    def _hand_over(self, chunks: Iterator[bytes], deliver: Callable[[bytes], None]) -> None:
        for chunk in chunks:
            self._steps.put(partial(deliver, chunk))

    def _converse(self, order: bytes, stdin: io.BytesIO) -> None:
        try:
            # A carrier may print lines of its own first.
            self.greeted = any(line.endswith(HELLO) for line in iter(partial(self._source.readline, CHUNK), b""))
            self._link.send(START, 0, order)
            in_background(partial(self._link.forward, STDIN, partial(stdin.read, CHUNK)))
            for kind, number, data in self._link.messages():
                if kind == EXIT:
                    self.report = dict(json.loads(data))
                    break
                if kind == OPEN and number > STDERR:
                    self._connect(number, data)
        except (OSError, ValueError, TypeError):
            self.report = {}
        finally:
            self._link.release()
            for output in self._outputs:
                output.join()
            self._steps.put(partial(setattr, self, "exited", True))

    def _connect(self, number: int, port: bytes) -> None:
        connection = socket.socket(socket.AF_UNIX)
        has_room = len(self._link.connections) < MOST_CONNECTIONS * len(self._services)
        if has_room and port in self._services and connection.connect_ex(self._services[port]) == 0:
            self._link.splice(number, self._link.expect(number), connection)
        else:
            connection.close()
            self._link.forward(number, bytes)
