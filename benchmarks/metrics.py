"""Importing a million points, against a Python process that only reads the file with DuckDB; and reading them."""

import statistics
import sys
from functools import partial
from itertools import count

import duckdb

import bobsled
from benchmarks.harness import BOBSLED, Bench, bench, seconds, table
from bobsled.engine.store import Store
from tests.metrics.history import Story

FEW, POINTS, CHANGES, TARGET = 1_000, 1_000_000, 500, 6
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


def add_changes(b: Bench) -> None:
    repository = b.bob("repo", "list")["repositories"][0]["id"]
    b.bob("stop")
    store = Store(b.home)
    for number in range(CHANGES):
        at = number / 3
        story = Story(store, repository, f"c{number}", at, [0.5] * 3, simulated=True).submit(at + 1).land(at + 2)
        story.run(at + 3, "deploy", "passed" if number % 9 else "failed").move(at + 3, "monitored", "completed")
    store.save()
    store.ledger.close()


def _reading(b: Bench, title: str) -> None:
    metrics = bobsled.connect(b.home).metrics
    b.compare(f"`metrics show`, {title}", partial(b.run, BOBSLED, "metrics", "show"), 3)
    b.compare(f"`delivery()`, {title}", partial(metrics.delivery, b.repo), 3)
    for read in (metrics.series, metrics.chart):
        b.compare(f"`{read.__name__}()`, {title}", partial(read, "m0", b.repo), 3)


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
        add_changes(large)
        table("Reading metrics", "Work", "Median", "Times `python -c pass`", "Target")
        duckdb.execute(f"COPY ({_ROWS} LIMIT {FEW}) TO '{csv}'")
        small.compare(
            f"`metrics import`, {FEW:,} points", lambda: small.bob("metrics", "import", csv, "--name", next(names)), 3
        )
        adding = partial(bobsled.connect(small.home).metrics.import_points, csv, repo=small.repo)
        small.compare(f"`import_points()`, {FEW:,} points", lambda: adding(next(names)), 3)
        adding("m0")
        _reading(small, f"{FEW:,} points and no changes")
        _reading(large, f"{POINTS:,} points of {5 * POINTS:,}, and {CHANGES} changes")


if __name__ == "__main__":
    main()
