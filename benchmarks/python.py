"""Each call of `bobsled.connect()` in a running Python, beside the command that does the same."""

import os
import random
import statistics
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import bobsled
from benchmarks.harness import Bench, bench, seconds
from bobsled.sdk.connection import Connection

_REPEATS = 3
_FROM_COLD = "import bobsled; bobsled.connect().changes()"
_QUERY = "select runner, count(*) from attempts group by all"


def _row(b: Bench, name: str, call: Callable[[], object], *command: str) -> None:
    call()
    pairs = [(seconds(call), seconds(lambda: b.bob(*command))) for _ in range(_REPEATS)]
    ours, theirs = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"| `{name}` | {ours * 1000:,.1f} ms | {theirs * 1000:,.0f} ms | {theirs / ours:,.1f}x |", flush=True)


def changes(b: Bench, bob: Connection, count: int) -> None:
    for _ in range(count):
        bob.wait(bob.new("An earlier change", b.repo, intent="Text.")["id"])
    name = b.whole_change("--quick")
    _row(b, "changes()", bob.changes, "status", "--all")
    _row(b, "python -c '...changes()'", lambda: b.run(sys.executable, "-c", _FROM_COLD), "status", "--all")
    _row(b, "inbox()", bob.inbox, "inbox")
    for call in (bob.show, bob.wait, bob.diff, bob.logs):
        _row(b, f"{call.__name__}()", lambda call=call: call(name), call.__name__, name)
    _row(b, "sql()", lambda: bob.sql(_QUERY), "sql", _QUERY)
    (file := b.repo.with_name("intent.md")).write_text("Text.")
    _row(b, "new()", lambda: bob.new("Another", b.repo, intent="Text."), "new", "Another", "--intent", str(file))


def _written(file: Path, header: str, rows: list[str]) -> str:
    file.write_text("\n".join((header, *rows, "")))
    return str(file)


def evals(b: Bench, bob: Connection, tasks: int) -> None:
    rows = [
        f"runner,model-{pair},task-{task},{random.random() < 0.4 + pair / 10},{random.uniform(0.1, 1 + pair):.2f}"
        for pair in range(4)
        for task in range(tasks)
    ]
    file = _written(b.repo.with_name("results.csv"), "runner,model,task,resolved,cost_usd", rows)
    bob.evals.import_results(file, "suite")
    _row(b, "evals.compare()", lambda: bob.evals.compare("suite"), "eval", "compare", "suite")
    _row(
        b,
        "evals.recommend()",
        lambda: bob.evals.recommend("suite", 0, b.repo),
        "eval",
        "recommend",
        "suite",
        "--miss-rate=0",
    )


def metrics(b: Bench, bob: Connection, points: int) -> None:
    now = datetime.now(UTC)
    rows = [f"{now - timedelta(minutes=age):%FT%TZ},{random.gauss(100, 5):.2f}" for age in range(points, 0, -1)]
    bob.metrics.import_points(_written(b.repo.with_name("points.csv"), "timestamp,value", rows), "latency", b.repo)
    _row(b, "metrics.show()", lambda: bob.metrics.show(b.repo), "metrics", "show")


def main() -> None:
    for files, scale in ((20, 1), (5000, 10)):
        print(f"\nPython: {files:,} files, {4 * scale} waiting changes, {400 * scale:,} results and points\n")
        print("| Call | Median | The command, with `--json` | Times faster |\n|---|---|---|---|")
        # Calls that start work send this process's PATH.
        with bench(files) as b, patch.dict(os.environ, PATH=b.env["PATH"]), bobsled.connect(b.home) as bob:
            changes(b, bob, 4 * scale)
            evals(b, bob, 100 * scale)
            metrics(b, bob, 400 * scale)
