"""A ledger of a million events beside one of 10,000, the routing query beside SQLite, and the cost of idling."""

import math
import sqlite3
import statistics
import time
from contextlib import closing

import psutil

from benchmarks.harness import BOBSLED, Bench, bench, medians, milliseconds, row, seconds, table, verdict
from benchmarks.ledger_history import grow
from bobsled.engine.store import Store

USUAL, LARGE, IDLE_SECONDS = 10_000, 1_000_000, 30
# The routing query of ledger/tables.py, in SQLite's dialect.
_PAIR_RESULTS = """
SELECT role, runner, model, a.simulated, count(*), sum(outcome = 'succeeded'), count(passed), total(passed),
       avg(a.cost_usd), max(a.cost_estimated), avg(julianday(ended_at) - julianday(started_at)) * 86400
FROM attempts a JOIN changes c ON c.id = a.change_id
LEFT JOIN (SELECT attempt_id, min(ok) AS passed FROM (
    SELECT attempt_id, max(outcome IN ('passed', 'skipped')) AS ok FROM receipts
    WHERE kind = 'check' AND subject = 'candidate' GROUP BY attempt_id, name) GROUP BY attempt_id) r
ON r.attempt_id = a.id
WHERE repository_id = ? AND outcome IN ('succeeded', 'failed')
  AND coalesce(failure, '') NOT IN ('environment', 'setup', 'login', 'quota', 'overload')
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
"""


def copy_tables(store: Store, sqlite: sqlite3.Connection) -> None:
    for name in ("changes", "attempts", "receipts"):
        with store.ledger.cursor() as cursor:
            rows = cursor.execute(f"FROM {name}").fetchall()
            columns = [f'"{column[0]}"' for column in cursor.description]
        sqlite.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        plain = ([cell if isinstance(cell, int | float | None) else str(cell) for cell in cells] for cells in rows)
        sqlite.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", plain)
    sqlite.commit()


def routing(b: Bench) -> None:
    b.bob("stop")
    store = Store(b.home)
    (repository,) = store.repositories
    with closing(store.ledger), closing(sqlite3.connect(b.home.with_name("peer.sqlite"))) as sqlite:
        copy_tables(store, sqlite)

        def theirs() -> list[tuple]:
            return sqlite.execute(_PAIR_RESULTS, [repository]).fetchall()

        found = store.pair_results(repository)
        for ours, their_row in zip(found, theirs(), strict=True):
            assert tuple(ours.values())[:8] == their_row[:8]
            assert math.isclose(ours["cost_usd"] or 0, their_row[8] or 0)
        took, their_time = medians(9, lambda: store.pair_results(repository), theirs)
    title = f"The routing query at {LARGE:,} events ({sum(r['attempts'] for r in found):,} attempts)"
    table(title, "Bobsled", "The same tables in SQLite", "Faster by", "Target")
    ratio = their_time / took
    row(milliseconds(took), milliseconds(their_time), f"{ratio:.1f}x", verdict("10x", ratio >= 10))


def restart(b: Bench) -> float:
    """From no control plane to the answer of `status`."""
    b.bob("stop")
    return seconds(lambda: b.run(BOBSLED, "status"))


def growing(usual: Bench, large: Bench) -> None:
    def compared(name: str, took: list[float], target: int | None = None) -> None:
        ratio = took[1] / took[0]
        row(name, *map(milliseconds, took), f"{ratio:.2f}x", verdict(f"{target}x", ratio <= target) if target else "")

    both = (usual, large)
    table("As the ledger grows", "Work", f"{USUAL:,} events", f"{LARGE:,} events", "Ratio", "Target")
    restarts = [[restart(b) for b in both] for _ in range(7)]
    compared("Restart", [statistics.median(column) for column in zip(*restarts, strict=True)], 2)
    for command, repeats, target in (("status", 15, 2), ("inbox", 7, None), ("ledger verify", 1, None)):
        works = (lambda b=b, command=command: b.run(BOBSLED, *command.split()) for b in both)
        compared(f"`{command}`", medians(repeats, *works), target)
    compared("A whole change", medians(3, *(b.whole_change for b in both)))


def plane_of(b: Bench) -> psutil.Process:
    served = ["-m", "bobsled.api", str(b.home)]
    (plane,) = (p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [])[-3:] == served)
    return plane


def idling(usual: Bench, large: Bench) -> None:
    """Of control planes that have just done all the work above."""
    planes = [plane_of(b) for b in (usual, large)]
    time.sleep(5)
    before = [sum(plane.cpu_times()[:4]) for plane in planes]
    time.sleep(IDLE_SECONDS)
    table(f"Idle for {IDLE_SECONDS} s", "Events", "Memory", "Of a core", "Target")
    for events, plane, used in zip((USUAL, LARGE), planes, before, strict=True):
        memory, share = plane.memory_info().rss / 1e6, (sum(plane.cpu_times()[:4]) - used) / IDLE_SECONDS
        outcome = verdict("250 MB and 1%", memory < 250 and share < 0.01) if events == USUAL else ""
        row(f"{events:,}", f"{memory:.0f} MB", f"{share:.2%}", outcome)


def main() -> None:
    with bench(20) as usual, bench(20) as large:
        for b, events in ((usual, USUAL), (large, LARGE)):
            grow(b, events)
            for number in range(5):
                b.bob("wait", b.bob("new", f"Waiting {number}")["id"])
        growing(usual, large)
        idling(usual, large)
        routing(large)
