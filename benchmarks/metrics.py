"""Importing a million points, against a Python process that only reads the file with DuckDB; and `metrics show`."""

import statistics
import sys
from itertools import count

import duckdb

from benchmarks.harness import BOBSLED, Bench, bench, seconds
from bobsled.engine.store import Store
from tests.metrics.history import Story

POINTS, CHANGES, TARGET = 1_000_000, 500, 6
_ROWS = f"SELECT TIMESTAMP '2026-01-01' + to_seconds(i) AS timestamp, 100 + random() AS value FROM range({POINTS}) t(i)"
_READ = "import duckdb, sys; duckdb.execute(f\"CREATE TABLE t AS FROM '{sys.argv[1]}'\")"


def _against_reading(b: Bench, title: str, file: str, names: list[str]) -> None:
    pairs = [
        (
            seconds(lambda name=name: b.bob("metrics", "import", file, "--name", name)),
            seconds(lambda: b.run(sys.executable, "-c", _READ, file)),
        )
        for name in names
    ]
    took, read = (statistics.median(column) for column in zip(*pairs, strict=True))
    verdict = f"{TARGET}x: {'met' if took / read <= TARGET else 'MISSED'}"
    print(f"| {title} | {took * 1000:,.0f} ms | {took / read:.1f}x | {verdict} |", flush=True)


def _add_changes(b: Bench) -> None:
    repository = b.bob("repo", "list")["repositories"][0]["id"]
    b.bob("stop")
    store = Store(b.home)
    for number in range(CHANGES):
        at = number / 3
        story = Story(store, repository, f"c{number}", at, [0.5] * 3, simulated=True).submit(at + 1).land(at + 2)
        story.run(at + 3, "deploy", "passed" if number % 9 else "failed").move(at + 3, "monitored", "completed")
    store.save()
    store.ledger.close()


def main() -> None:
    print(f"\n| `metrics import`, {POINTS:,} points | Median | Times reading it | Target |\n|---|---|---|---|")
    with bench(1) as small, bench(1) as large:
        names = (f"m{number}" for number in count())
        csv, jsonl = (str(large.repo.parent / f"points.{ending}") for ending in ("csv", "jsonl"))
        for file in (csv, jsonl):
            duckdb.execute(f"COPY ({_ROWS}) TO '{file}'")
        _against_reading(large, "CSV, the control plane's first", csv, [next(names)])
        _against_reading(large, "CSV", csv, [next(names) for _ in range(3)])
        _against_reading(large, "CSV, again", csv, ["m0"] * 3)
        _against_reading(large, "JSON Lines", jsonl, [next(names)])
        _add_changes(large)
        print("\n| `metrics show` | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
        for b, title in ((small, "No history"), (large, f"{5 * POINTS:,} points and {CHANGES} changes")):
            b.compare(title, lambda b=b: b.run(BOBSLED, "metrics", "show"), 5)


if __name__ == "__main__":
    main()
