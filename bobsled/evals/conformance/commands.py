"""Cases for running a command: its files, streams, variables, end and way back to Bobsled."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from bobsled.attempts.checks import run_checks
from bobsled.contracts.attempts import CheckRequest
from bobsled.contracts.config import Check
from bobsled.environments.supervision import Exit, Watch
from bobsled.evals.conformance.rig import SECONDS, Rig, expect, python_in


def workspace(kind: str, rig: Rig) -> None:
    script = 'cat hello.txt; git show "$BOBSLED_BASE:hello.txt"; echo made > made.txt; echo kept > ~/kept'
    checks = {"first": Check(run=("sh", "-ec", script)), "second": Check(run=("sh", "-ec", "cat made.txt ~/kept"))}
    results = list(run_checks(CheckRequest(site=rig.site(workspace=kind), checks=checks), rig.context))
    seen = [(result.outcome, Path(result.log).read_text(errors="replace")) for result in results]
    expect(seen, [("passed", "hello\nhello\n"), ("passed", "made\nkept\n")], "Files, git and the home folder")
    bench = rig.bench(workspace=kind)
    rig.run(bench, python_in(bench, "open('made.txt', 'w').close()"))
    made = bench.folder.workspace / "made.txt"
    expect(made.exists() and made.stat().st_uid, os.getuid(), "The owner of a new file, seen from the host")


def streams(rig: Rig) -> None:
    bench, data, word = rig.bench(), os.urandom(3 << 20), "a 'b' \"$c\" `d` *\né"
    script = "import shutil; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)\n"
    script += "os.write(2, os.fsencode(sys.argv[1])); sys.exit(3)"
    out, err = bytearray(), bytearray()
    command = replace(python_in(bench, script, word), stdin=data)
    ended = bench.execution.run(command, Watch(rig.context.cancel, SECONDS, out.extend, err.extend))
    expect((ended, err.decode(errors="replace")), (Exit("exited", 3), word), "Exit status and standard error")
    expect(out == data, True, "Whether input came back unchanged")


def missing_program(rig: Rig) -> None:
    request = CheckRequest(site=rig.site(), checks={"missing": Check(run=("bobsled-no-such-program",))})
    expect([result.outcome for result in run_checks(request, rig.context)], ["unavailable"], "The outcome")


def variables(rig: Rig) -> None:
    """Also, that output arrives while a command runs, and that it can be cancelled."""
    bench, secret, cancel = rig.bench(), os.urandom(12).hex(), threading.Event()
    command = python_in(bench, f"print(os.environ['SECRET'][::-1], flush=True); time.sleep({SECONDS})")
    said, lines = bytearray(), list[str]()

    def look(chunk: bytes) -> None:
        said.extend(chunk)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                lines.extend(child.cmdline())
        if said.endswith(b"\n"):
            cancel.set()

    ended = bench.execution.run(replace(command, env={**command.env, "SECRET": secret}), Watch(cancel, SECONDS, look))
    expect((ended.ending, said.decode(errors="replace").strip()[::-1]), ("cancelled", secret), "A variable")
    expect(any(secret in line for line in lines), False, "Whether its value was on a command line")


def no_survivors(rig: Rig) -> None:
    bench = rig.bench()
    script = """
if not os.fork():
    os.setsid()
    for _ in range(3000):
        with open(sys.argv[1], "a") as file: file.write(".")
        time.sleep(0.02)
    with open(sys.argv[1], "a") as file: file.write("finished")
    sys.exit()
while not os.path.exists(sys.argv[1]): time.sleep(0.01)
print("up", flush=True)
if sys.argv[1] == "halted": time.sleep(60)
"""
    for ending in ("exited", "halted"):
        said = bytearray()
        watch = Watch(rig.context.cancel, SECONDS, said.extend)
        watch = replace(watch, must_halt=partial(said.endswith, b"\n")) if ending == "halted" else watch
        expect(bench.execution.run(python_in(bench, script, ending), watch).ending, ending, f"The end, after {said!r}")
        pulse = bench.folder.workspace / ending
        size = pulse.stat().st_size
        time.sleep(0.2)
        lived_on = pulse.stat().st_size > size or pulse.read_text().endswith("finished")
        expect(lived_on, False, f"Whether a daemon outlived a command that {ending}")


class _Echo:
    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writer.write(await reader.read())
            writer.close()

        server = await asyncio.start_server(answer, sock=listener)
        yield
        server.close()


def services(rig: Rig) -> None:
    """The egress proxy, the relay and the broker are all reached like this. One slow reader must hold up no other."""
    bench = rig.bench()
    port = bench.execution.reserve_port()
    script = f"""
data = os.urandom(4 << 20)
connections = [socket.create_connection(("127.0.0.1", {port}), 60) for _ in range(3)]
for each in connections: each.sendall(data); each.shutdown(socket.SHUT_WR)
print([each.makefile("rb").read() == data for each in reversed(connections)])
"""
    command = python_in(bench, script)
    command = replace(command, services={**command.services, port: _Echo()})
    expect(rig.run(bench, command), (0, "[True, True, True]"), "Three connections to Bobsled")


CASES = (streams, missing_program, variables, no_survivors, services)
