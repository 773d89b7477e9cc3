"""Cases for what a command cannot reach or use up."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bobsled.attempts.workbench import Workbench
from bobsled.contracts.environments import ISOLATING, Resource
from bobsled.environments.execution import Share, free_port
from bobsled.errors import Refusal
from bobsled.evals.conformance.rig import SECONDS, NotPromised, Rig, expect, python_in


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
    command = python_in(bench, script, str(private), f"{bench.execution.seen(given)}/file")
    command = replace(command, shares=(*command.shares, given, repository), trusted=False)
    command = replace(command, starts=((bench.execution.python,),))
    what = "Reading Bobsled's data, reading and writing a read-only folder, writing a check's .git"
    expect(rig.run(bench, command), (0, "False True False False"), what)


def _require_loopback(rig: Rig) -> None:
    if not rig.environment.has_private_loopback:
        raise NotPromised("The loopback is the machine's own, so a fixed port is an exclusive resource.")


def network(rig: Rig) -> None:
    _require_loopback(rig)
    bench = rig.bench()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"print(socket.socket().connect_ex({listener.getsockname()}) == 0)"
        expect(rig.run(bench, python_in(bench, script)), (0, "False"), "Whether a port of the host answers")
    if "network_isolation" not in rig.environment.labels:
        script = "print(open('/proc/net/route').readlines()[1:])"
        expect(rig.run(bench, python_in(bench, script)), (0, "[]"), "Routes to other machines")


def fixed_port(rig: Rig) -> None:
    _require_loopback(rig)
    benches = [rig.bench(Resource(kind="port", port=8080)) for _ in range(2)]
    script = f"""
server = socket.create_server(("127.0.0.1", 8080)); open("bound", "w").close()
for _ in range({SECONDS} * 50):
    if os.path.exists("go"): sys.exit()
    time.sleep(0.02)
"""
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(rig.run, bench, python_in(bench, script)) for bench in benches]
        while not (any(run.done() for run in runs) or all((b.folder.workspace / "bound").exists() for b in benches)):
            time.sleep(0.02)
        for bench in benches:
            (bench.folder.workspace / "go").touch()
    expect([run.result() for run in runs], [(0, "")] * 2, "Two runs that hold port 8080 at once")


def service_resource(rig: Rig) -> None:
    port, python = free_port(), rig.bench().execution.python
    serve = f"import socket\ns = socket.create_server(('127.0.0.1', {port}))\nwhile s: s.accept()[0].send(b'up')"
    bench = rig.bench(Resource(kind="service", port=port, command=(python, "-I", "-S", "-c", serve)))
    ask = python_in(bench, f"print(socket.create_connection(('127.0.0.1', {port})).recv(2).decode())")
    expect(rig.run(bench, ask), (0, "up"), "A service's answer")
    bench = rig.bench(Resource(kind="service", port=port, command=("sh", "-c", "exit 7")))
    try:
        seen: object = rig.run(bench, python_in(bench, "pass"))
    except Refusal as refusal:
        seen = refusal.code if "exited with 7" in refusal.message else refusal.message
    expect(seen, "environment", "The blame for a service that does not come up")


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
    expect(rig.run(bench, python_in(bench, script)), (0, "True"), "Whether `cpu: 1` gives one core")


def _stopped(rig: Rig, bench: Workbench, excess: str, what: str) -> None:
    code, said = rig.run(bench, python_in(bench, f"print('began', flush=True)\n{excess}\ntime.sleep(10)"))
    expect(said.startswith("began") and code not in (0, None), True, f"Whether {what} is stopped ({code}, {said!r})")


def memory_limit(rig: Rig) -> None:
    rig.require_label("memory_limit")
    limit = 1024 if rig.environment.provider == "sbx" else 200
    _stopped(rig, rig.bench(memory_mb=limit), f"held = b'x' * ({limit * 3 // 2} << 20)", "too much memory")


def process_limit(rig: Rig) -> None:
    rig.require_label("process_limit")
    excess = "held = [subprocess.Popen(['sleep', '20']) for _ in range(48)]"
    _stopped(rig, rig.bench(max_processes=32), excess, "a 33rd process")


CASES = (files, network, fixed_port, service_resource, cpu_limit, memory_limit, process_limit)
