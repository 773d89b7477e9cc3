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
        outcome = "" if target is None else verdict(f"{target:g}x", took / baseline <= target)
        row(name, milliseconds(took), f"{took / baseline:.1f}x", outcome)

    def baseline(self) -> float:
        return statistics.median(seconds(lambda: self.run(sys.executable, "-c", "pass")) for _ in range(3))


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def milliseconds(took: float) -> str:
    return f"{took * 1000:,.{1 if took < 0.01 else 0}f} ms"


def medians(repeats: int, *works: Callable[[], object]) -> list[float]:
    """Each work's median time, taken in turn so that all meet the same machine, after one round to warm up."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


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
