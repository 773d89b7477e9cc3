"""The conformance suite: what every provider must do. `bobsled trial` and the tests both run this one."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from bobsled.attempts.checks import run_checks
from bobsled.attempts.runtime import Context
from bobsled.attempts.workbench import Workbench
from bobsled.contracts.attempts import CheckRequest, Site
from bobsled.contracts.config import Check
from bobsled.contracts.environments import ISOLATING, Conformance, Environment, Resource
from bobsled.environments.execution import Command, Share, free_port
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import BobsledError, Refusal
from bobsled.evals.scratch import ScratchRepository

_SECONDS = 120


class Unmet(Exception):
    pass


class NotPromised(Exception):
    pass


def _expect(seen: object, wanted: object, what: str) -> None:
    if seen != wanted:
        raise Unmet(f"{what}: expected {wanted!r:.300}, got {seen!r:.600}")


@dataclass(frozen=True)
class Rig:
    repository: ScratchRepository
    environment: Environment
    context: Context

    def site(self, resource: Resource | None = None, **settings: Any) -> Site:
        resources = {"trial": resource} if resource else {}
        environment = self.environment.but(test_resources=tuple(resources), allow_hosts=(), stage_hosts={}, **settings)
        return self.repository.site(environment).but(resources=resources)

    def bench(self, resource: Resource | None = None, **settings: Any) -> Workbench:
        bench = Workbench(self.site(resource, **settings), self.context, "checks")
        bench.folder.clear_run()
        bench.check_out(lambda note: None)
        return bench

    def run(self, bench: Workbench, command: Command) -> tuple[int | None, str]:
        said = bytearray()
        ended = bench.execution.run(command, Watch(self.context.cancel, _SECONDS, said.extend))
        return ended.code, said.decode(errors="replace").strip()

    def require_label(self, control: str) -> None:
        if (label := self.environment.labels.get(control)) in (None, "planned"):
            raise NotPromised("This provider does not apply it." if label else "It is not set.")


def _python(bench: Workbench, script: str, *arguments: str) -> Command:
    prelude = "import os, socket, subprocess, sys, time\n"
    return bench.command((bench.execution.python, "-I", "-S", "-c", prelude + script, *arguments), lambda note: None)


def workspace(kind: str, rig: Rig) -> None:
    script = 'cat hello.txt; git show "$BOBSLED_BASE:hello.txt"; echo made > made.txt; echo kept > ~/kept'
    checks = {"first": Check(run=("sh", "-ec", script)), "second": Check(run=("sh", "-ec", "cat made.txt ~/kept"))}
    results = list(run_checks(CheckRequest(site=rig.site(workspace=kind), checks=checks), rig.context))
    seen = [(result.outcome, Path(result.log).read_text(errors="replace")) for result in results]
    _expect(seen, [("passed", "hello\nhello\n"), ("passed", "made\nkept\n")], "Files, git and the home folder")
    bench = rig.bench(workspace=kind)
    rig.run(bench, _python(bench, "open('made.txt', 'w').close()"))
    made = bench.folder.workspace / "made.txt"
    _expect(made.exists() and made.stat().st_uid, os.getuid(), "The owner of a new file, seen from the host")


def streams(rig: Rig) -> None:
    bench, data, word = rig.bench(), os.urandom(3 << 20), "a 'b' \"$c\" `d` *\né"
    script = "import shutil; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)\n"
    script += "os.write(2, os.fsencode(sys.argv[1])); sys.exit(3)"
    out, err = bytearray(), bytearray()
    command = replace(_python(bench, script, word), stdin=data)
    ended = bench.execution.run(command, Watch(rig.context.cancel, _SECONDS, out.extend, err.extend))
    _expect((ended, err.decode(errors="replace")), (Exit("exited", 3), word), "Exit status and standard error")
    _expect(out == data, True, "Whether input came back unchanged")


def missing_program(rig: Rig) -> None:
    request = CheckRequest(site=rig.site(), checks={"missing": Check(run=("bobsled-no-such-program",))})
    _expect([result.outcome for result in run_checks(request, rig.context)], ["unavailable"], "The outcome")


def variables(rig: Rig) -> None:
    """Also, that output arrives while a command runs, and that it can be cancelled."""
    bench, secret, cancel = rig.bench(), os.urandom(12).hex(), threading.Event()
    command = _python(bench, f"print(os.environ['SECRET'][::-1], flush=True); time.sleep({_SECONDS})")
    said, lines = bytearray(), list[str]()

    def look(chunk: bytes) -> None:
        said.extend(chunk)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                lines.extend(child.cmdline())
        if said.endswith(b"\n"):
            cancel.set()

    ended = bench.execution.run(replace(command, env={**command.env, "SECRET": secret}), Watch(cancel, _SECONDS, look))
    _expect((ended.ending, said.decode(errors="replace").strip()[::-1]), ("cancelled", secret), "A variable")
    _expect(any(secret in line for line in lines), False, "Whether its value was on a command line")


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
        watch = Watch(rig.context.cancel, _SECONDS, said.extend)
        watch = replace(watch, must_halt=partial(said.endswith, b"\n")) if ending == "halted" else watch
        _expect(bench.execution.run(_python(bench, script, ending), watch).ending, ending, f"The end, after {said!r}")
        pulse = bench.folder.workspace / ending
        size = pulse.stat().st_size
        time.sleep(0.2)
        lived_on = pulse.stat().st_size > size or pulse.read_text().endswith("finished")
        _expect(lived_on, False, f"Whether a daemon outlived a command that {ending}")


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
    command = _python(bench, script)
    command = replace(command, services={**command.services, port: _Echo()})
    _expect(rig.run(bench, command), (0, "[True, True, True]"), "Three connections to Bobsled")


def files(rig: Rig) -> None:
    if rig.environment.execution not in ISOLATING:
        raise NotPromised("This provider does not isolate.")
    bench = rig.bench()
    private, given = bench.folder.directory / "private", Share("given", bench.folder.directory / "given")
    private.write_text("private")
    given.source.mkdir()
    (given.source / "file").write_text("given")
    repository = Share("workspace/.git", bench.folder.workspace / ".git")
    script = """
def can(path, mode):
    try: return open(path, mode).close() or True
    except OSError: return False
print(can(sys.argv[1], "r"), can(sys.argv[2], "r"), can(sys.argv[2], "a"), can(".git/config", "a"))
"""
    command = _python(bench, script, str(private), f"{bench.execution.seen(given)}/file")
    command = replace(command, shares=(*command.shares, given, repository), trusted=False)
    command = replace(command, starts=((bench.execution.python,),))
    what = "Reading Bobsled's data, reading and writing a read-only folder, writing a check's .git"
    _expect(rig.run(bench, command), (0, "False True False False"), what)


def _require_loopback(rig: Rig) -> None:
    if not rig.environment.has_private_loopback:
        raise NotPromised("The loopback is the machine's own, so a fixed port is an exclusive resource.")


def network(rig: Rig) -> None:
    _require_loopback(rig)
    bench = rig.bench()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"print(socket.socket().connect_ex({listener.getsockname()}) == 0)"
        _expect(rig.run(bench, _python(bench, script)), (0, "False"), "Whether a port of the host answers")
    if "network_isolation" not in rig.environment.labels:
        script = "print(open('/proc/net/route').readlines()[1:])"
        _expect(rig.run(bench, _python(bench, script)), (0, "[]"), "Routes to other machines")


def fixed_port(rig: Rig) -> None:
    _require_loopback(rig)
    benches = [rig.bench(Resource(kind="port", port=8080)) for _ in range(2)]
    script = f"""
server = socket.create_server(("127.0.0.1", 8080)); open("bound", "w").close()
for _ in range({_SECONDS} * 50):
    if os.path.exists("go"): sys.exit()
    time.sleep(0.02)
"""
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(rig.run, bench, _python(bench, script)) for bench in benches]
        while not (any(run.done() for run in runs) or all((b.folder.workspace / "bound").exists() for b in benches)):
            time.sleep(0.02)
        for bench in benches:
            (bench.folder.workspace / "go").touch()
    _expect([run.result() for run in runs], [(0, "")] * 2, "Two runs that hold port 8080 at once")


def service_resource(rig: Rig) -> None:
    port, python = free_port(), rig.bench().execution.python
    serve = f"import socket\ns = socket.create_server(('127.0.0.1', {port}))\nwhile s: s.accept()[0].send(b'up')"
    bench = rig.bench(Resource(kind="service", port=port, command=(python, "-I", "-S", "-c", serve)))
    ask = _python(bench, f"print(socket.create_connection(('127.0.0.1', {port})).recv(2).decode())")
    _expect(rig.run(bench, ask), (0, "up"), "A service's answer")
    bench = rig.bench(Resource(kind="service", port=port, command=("sh", "-c", "exit 7")))
    try:
        seen: object = rig.run(bench, _python(bench, "pass"))
    except Refusal as refusal:
        seen = refusal.code if "exited with 7" in refusal.message else refusal.message
    _expect(seen, "environment", "The blame for a service that does not come up")


def cpu_limit(rig: Rig) -> None:
    rig.require_label("cpu_limit")
    bench = rig.bench(cpu=1)
    script = """
def read(name):
    path = "/sys/fs/cgroup/" + name
    return open(path).read().split() if os.path.exists(path) else []
quota = read("cpu.max") or read("cpu/cpu.cfs_quota_us") + read("cpu/cpu.cfs_period_us")
print(len(os.sched_getaffinity(0)) == 1 or len(quota) == 2 and quota[0] == quota[1])
"""
    _expect(rig.run(bench, _python(bench, script)), (0, "True"), "Whether `cpu: 1` gives one core")


def _stopped(rig: Rig, bench: Workbench, excess: str, what: str) -> None:
    code, said = rig.run(bench, _python(bench, f"print('began', flush=True)\n{excess}\ntime.sleep(10)"))
    _expect(said.startswith("began") and code not in (0, None), True, f"Whether {what} is stopped ({code}, {said!r})")


def memory_limit(rig: Rig) -> None:
    rig.require_label("memory_limit")
    limit = 1024 if rig.environment.provider == "sbx" else 200
    _stopped(rig, rig.bench(memory_mb=limit), f"held = b'x' * ({limit * 3 // 2} << 20)", "too much memory")


def process_limit(rig: Rig) -> None:
    rig.require_label("process_limit")
    excess = "held = [subprocess.Popen(['sleep', '20']) for _ in range(48)]"
    _stopped(rig, rig.bench(max_processes=32), excess, "a 33rd process")


CASES: dict[str, Callable[[Rig], None]] = {
    **{f"workspace_{kind}": partial(workspace, kind) for kind in ("worktree", "clone")},
    **{
        case.__name__: case
        for case in (
            *(streams, missing_program, variables, no_survivors, services, files, network),
            *(fixed_port, service_resource, cpu_limit, memory_limit, process_limit),
        )
    },
}


def run_conformance(
    environment: Environment, path: str, data_home: Path, scratch: Path, context: Context
) -> Iterator[Conformance]:
    """Each case's result as it ends. One that the environment makes no promise about is skipped."""
    rig = Rig(ScratchRepository(scratch, {"hello.txt": "hello\n"}, data_home, path), environment, context)
    for name, case in CASES.items():
        result, started = Conformance(case=name, outcome="passed", seconds=0), time.monotonic()
        try:
            case(rig)
        except NotPromised as reason:
            result = result.but(outcome="skipped", detail=str(reason))
        except (Unmet, BobsledError, OSError) as problem:
            result = result.but(outcome="failed", detail=context.runtime.redactor(context.secrets).text(str(problem)))
        yield result.but(seconds=round(time.monotonic() - started, 3))
