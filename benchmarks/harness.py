"""A throw-away repository and data folder, and timing against a baseline taken in the same run."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.world import tools_in

BOBSLED = str(Path(sys.executable).with_name("bobsled"))
AGENT = Path(__file__).with_name("instant_agent.sh")
CONFIG = {
    "checks": {"test": ["true"]},
    "routes": {"default": {"runner": "instant", "model": "none"}},
    "runners": {"instant": {"kind": "command", "command": ["sh", str(AGENT)], "simulated": True}},
}


class Bench:
    def __init__(self, root: Path, files: int) -> None:
        self.repo, self.home = root / "repo", root / "data"
        self.env = {
            "PATH": str(tools_in(root / "bin", "bwrap cat date git sh sleep true")),
            "HOME": str(root),
            "BOBSLED_HOME": str(self.home),
        }
        (root / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        texts = {f"src/{number // 100}/{number}.txt": random.randbytes(1000).hex() for number in range(files)}
        for name, text in (texts | {".bobsled/config.yaml": json.dumps(CONFIG)}).items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)
        for command in ("init -q -b main", "add --all", "-c gc.auto=0 commit -qm Start", "gc -q"):
            self.run("git", *command.split())
        self.bob("repo", "add", ".", "--trust")

    def run(self, *argv: str) -> bytes:
        return subprocess.run(argv, cwd=self.repo, env=self.env, check=True, capture_output=True).stdout

    def bob(self, *arguments: str) -> dict:
        return json.loads(self.run(BOBSLED, *arguments, "--json"))

    def whole_change(self, *options: str) -> str:
        """Every gate through the CLI, as a person would take it."""
        change = self.bob("new", "A benchmark change", *options)
        while change["state"] != "completed":
            change = self.bob("wait", change["id"])
            change = self.bob("approve", change["id"], "--digest", change["gate"]["digest"])
        return change["id"]

    def compare(self, name: str, work: Callable[[], object], repeats: int, target: float | None = None) -> None:
        """Print the median time of `work`, as a multiple of `python -c pass` timed between its runs."""
        work()
        pairs = [(seconds(work), self.baseline()) for _ in range(repeats)]
        took, baseline = (statistics.median(column) for column in zip(*pairs, strict=True))
        verdict = "" if target is None else f"{target:g}x: {'met' if took / baseline <= target else 'MISSED'}"
        print(f"| {name} | {took * 1000:,.0f} ms | {took / baseline:.1f}x | {verdict} |", flush=True)

    def baseline(self) -> float:
        return statistics.median(seconds(lambda: self.run(sys.executable, "-c", "pass")) for _ in range(3))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextmanager
def bench(files: int) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        made = Bench(Path(root), files)
        try:
            yield made
        finally:
            made.bob("stop")
