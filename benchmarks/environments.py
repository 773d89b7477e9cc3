"""What each provider and test resource adds to the start of one command, of those that this machine has.

Set BOBSLED_TEST_IMAGE, and optionally BOBSLED_TEST_ENGINE, to include a container.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bobsled.attempts.runtime import Context, Runtime
from bobsled.contracts.environments import Environment, Resource
from bobsled.environments.providers import require_available
from bobsled.errors import Refusal
from bobsled.evals.conformance import Rig
from bobsled.evals.scratch import ScratchRepository

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
SRT = TOOLS / "clis/node_modules/.bin/srt"
PATH = os.pathsep.join((os.defpath, os.environ["PATH"]))
REDIS = Resource(kind="service", port=6379, command="redis-server", ready="redis-cli ping")
AWS = Resource(kind="aws", command=(str(TOOLS / "moto/bin/moto_server"),))
ROWS: dict[str, tuple[Environment, Resource | None]] = {
    "`native`": (Environment(execution="native", allow_native=True), None),
    "`sandbox`": (Environment(), None),
    "`sandbox` with all three limits": (Environment(cpu=1, memory_mb=1024, max_processes=256), None),
    "`sandbox`, `engine: srt`": (Environment(engine="srt"), None),
    "`sandbox` with a fixed port": (Environment(), Resource(kind="port", port=8080)),
    "`sandbox` with Redis": (Environment(), REDIS),
    "`sandbox` with emulated AWS": (Environment(), AWS),
}


def median_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def start_ms(environment: Environment, resource: Resource | None, context: Context) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "srt").symlink_to(SRT)
        path, data = f"{folder}{os.pathsep}{PATH}", Path(folder, "data")
        require_available(environment, path)
        rig = Rig(ScratchRepository(data / "work", {"file": ""}, data, path), environment, context)
        bench = rig.bench(resource)

        def once() -> None:
            assert rig.run(bench, bench.command(("true",), print))[0] == 0

        return median_ms(once)


def peers_ms() -> dict[str, float]:
    """The two sandboxes by themselves. srt starts its proxy, as Bobsled does; bubblewrap has none."""
    with tempfile.TemporaryDirectory() as folder:
        files = {"denyRead": [], "allowWrite": [folder], "denyWrite": []}
        settings = {"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files}
        (file := Path(folder, "settings.json")).write_text(json.dumps(settings))
        commands = {
            "Floor: `bwrap` alone": ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc"],
            "Peer: Anthropic's `srt` alone": [str(SRT), "--settings", str(file)],
        }
        run = partial(subprocess.run, env={"PATH": PATH, "HOME": folder}, cwd=folder, check=True)
        found = {title: argv for title, argv in commands.items() if shutil.which(argv[0], path=PATH)}
        return {title: median_ms(partial(run, [*argv, "--", "true"])) for title, argv in found.items()}


def main() -> None:
    rows, runtime = dict(ROWS), Runtime(b"benchmark")
    if image := os.environ.get("BOBSLED_TEST_IMAGE"):
        name = os.environ.get("BOBSLED_TEST_ENGINE", "docker")
        settings = {"execution": "sbx"} if name == "sbx" else {"execution": "docker", "engine": name}
        rows[name] = Environment(image=image, **settings), None
    baseline = median_ms(partial(subprocess.run, [sys.executable, "-c", "pass"], check=True))
    print("\n| `true`, under | Median | Times `python -c pass` |\n|---|---|---|")
    for title, (environment, resource) in rows.items():
        try:
            took = start_ms(environment, resource, Context(runtime, {}, {}, threading.Event()))
        except Refusal as refusal:
            print(f"| {title} | not measured: {refusal.message.splitlines()[0]} | |")
        else:
            print(f"| {title} | {took:.0f} ms | {took / baseline:.1f}x |")
    runtime.close()
    for title, took in peers_ms().items():
        print(f"| {title} | {took:.0f} ms | {took / baseline:.1f}x |")
