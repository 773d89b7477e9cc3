"""Changes one after another leave nothing behind but their records, and the last costs what the first did."""

import statistics
import time
from dataclasses import dataclass

import pytest

from tests.load.rig import SOAK, usage

CHANGES, BATCH = (1000, 50) if SOAK else (9, 3)
KB, MB = 1000, 1000_000


@dataclass(frozen=True)
class Reading:
    changes: int
    seconds: float
    cpu_seconds: float
    own_cpu_seconds: float
    memory: int
    descriptors: int
    threads: int
    ledger: int
    retained: int
    mirror: int
    loose_objects: int
    refs: int
    repository: int

    def __str__(self):
        return (
            f"{self.changes:5} changes; each {self.seconds:.2f} s, {self.cpu_seconds:.2f} CPU-s "
            f"({self.own_cpu_seconds:.2f} its own); {self.memory / MB:.0f} MB, {self.descriptors} descriptors, "
            f"{self.threads} threads; ledger {self.ledger / MB:.1f} MB, retained {self.retained / MB:.1f} MB, "
            f"mirror {self.mirror / MB:.1f} MB ({self.loose_objects} loose, {self.refs} refs), "
            f"repository {self.repository / MB:.1f} MB"
        )


def least(gauge):
    """Housekeeping takes a thread and a file now and then."""
    return min(time.sleep(0.05) or gauge() for _ in range(10))


def batch(rig, done):
    started, cpu, own = time.monotonic(), rig.cpu_seconds(), sum(rig.plane.cpu_times()[:2])
    for number in range(done, done + BATCH):
        rig.whole_change(f"Change {number}")
    seconds = time.monotonic() - started
    rig.at_rest()
    (mirror,) = (rig.home / "mirrors").iterdir()
    return Reading(
        changes=done + BATCH,
        seconds=seconds / BATCH,
        cpu_seconds=(rig.cpu_seconds() - cpu) / BATCH,
        own_cpu_seconds=(sum(rig.plane.cpu_times()[:2]) - own) / BATCH,
        memory=rig.plane.memory_info().rss,
        descriptors=least(rig.plane.num_fds),
        threads=least(rig.plane.num_threads),
        ledger=usage(*rig.home.glob("ledger.*")).size,
        retained=usage(rig.home / "files").size,
        mirror=usage(mirror).size,
        loose_objects=usage(*mirror.glob("objects/??")).files,
        refs=len(rig.world.git("for-each-ref", cwd=mirror).splitlines()),
        repository=usage(rig.world.repo / ".git").size,
    )


def left_behind(rig):
    """Everything in the data folder that is not meant to grow."""
    growing = ("ledger.duckdb", "ledger.duckdb.wal", "files", "mirrors")
    folders = [*(path for path in rig.home.iterdir() if path.name not in growing), *rig.home.glob("mirrors/*/pool")]
    return sum(1 + len(list(folder.rglob("*"))) for folder in folders)


@pytest.mark.timeout(4 * 3600 if SOAK else 300)
def test_changes_in_a_row_leak_nothing(rig_of):
    rig, readings, leftovers = rig_of(), [], []
    for done in range(0, CHANGES, BATCH):
        readings.append(batch(rig, done))
        leftovers.append(left_behind(rig))
        print(f"{readings[-1]}; {leftovers[-1]} other files", flush=True)
    first, last = readings[0], readings[-1]

    def per_change(gauge, since=first):
        return (getattr(last, gauge) - getattr(since, gauge)) / (last.changes - since.changes)

    assert last.descriptors <= first.descriptors
    # A pool may start only after the first few changes.
    assert last.threads <= first.threads + 2
    assert leftovers[-1] <= leftovers[0]
    assert rig.world.plane_log() == ""
    assert per_change("retained") < 20 * KB
    assert per_change("refs") <= 6
    assert per_change("mirror") < 40 * KB
    assert per_change("ledger") < 200 * KB
    assert max(reading.loose_objects for reading in readings) < 3000
    if SOAK:
        # Bounded caches are still filling in the first half, and a few changes say nothing about time.
        assert per_change("memory", since=readings[len(readings) // 2]) < 50 * KB
        assert last.repository < 40 * KB * CHANGES
        early, late = (statistics.median(r.cpu_seconds for r in part) for part in (readings[:3], readings[-3:]))
        assert late < 1.5 * early
    assert rig.client.call("ledger_verify")["ok"]
    assert rig.client.call("ledger_rebuild")["identical"]
