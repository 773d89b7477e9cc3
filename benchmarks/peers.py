"""Commands and `ledger verify` beside Bernstein, and durable appends beside DBOS. Peers run with no network."""

import statistics
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import BOBSLED, Bench, bench, medians, milliseconds, row, seconds, table, verdict
from benchmarks.ledger_history import grow
from bobsled.contracts import events as ev
from bobsled.contracts.base import canonical_json
from bobsled.engine.store import Store

PEERS = Path(__file__).parents[1] / ".tools/peers/bin"
JOBS = Path(__file__).with_name("peer_jobs.py")
WRITERS, ROUNDS = 16, 3


def peer(b: Bench, program: str, *arguments: object) -> str:
    (folder := b.home.with_name("peer")).mkdir(exist_ok=True)
    argv = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", PEERS / program, *map(str, arguments)]
    env = {"PATH": b.env["PATH"], "HOME": str(folder)}
    return subprocess.run(argv, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def faster(name: str, ours: float, theirs: float, target: int) -> None:
    ratio = theirs / ours
    row(name, milliseconds(ours), milliseconds(theirs), f"{ratio:.1f}x", verdict(f"{target}x", ratio >= target))


def approvals(b: Bench) -> dict[str, float]:
    """How long `approve` takes at each gate of one change."""
    took, change = {}, b.bob("new", "A benchmark change")
    for _ in range(4):
        gate = b.bob("wait", change["id"])["gate"]
        took[gate["name"]] = seconds(
            lambda gate=gate: b.run(BOBSLED, "approve", change["id"], "--digest", gate["digest"])
        )
    assert b.bob("show", change["id"])["state"] == "completed"
    return took


def commands(b: Bench, size: str) -> None:
    waiting = [b.bob("wait", b.bob("new", f"Waiting {number}")["id"])["id"] for number in range(5)]
    ours = {"--help": ["--help"], "status": ["status"], "show": ["show", waiting[0]], "inbox": ["inbox"]}
    works = [lambda arguments=arguments: b.run(BOBSLED, *arguments) for arguments in ours.values()]
    theirs, *took = medians(5, lambda: peer(b, "bernstein", "--help"), *works)
    changes = [approvals(b) for _ in range(5)]
    table(f"Beside `bernstein --help`, {size}", "Command", "Bobsled", "Bernstein", "Faster by", "Target")
    for name, median in zip(ours, took, strict=True):
        faster(f"`{name}`", median, theirs, 20)
    for gate in changes[0]:
        faster(f"`approve`, at the {gate} gate", statistics.median(change[gate] for change in changes), theirs, 20)


def verifying(b: Bench) -> None:
    found = b.bob("ledger", "export", str(export := b.home.with_name("export")))
    peer(b, "python", JOBS, "bernstein_log", export / "events.jsonl")
    logged = sum(log.read_bytes().count(b"\n") for log in b.home.with_name("peer").glob(".sdd/audit/*.jsonl"))
    assert logged == found["events"]

    def from_cold() -> float:
        b.bob("stop")
        return seconds(lambda: b.run(BOBSLED, "ledger", "verify"))

    theirs, ours = medians(
        2, lambda: peer(b, "bernstein", "audit", "verify", "--hmac-only"), lambda: b.run(BOBSLED, "ledger", "verify")
    )
    title = f"The same {found['events']:,} events in each; Bobsled also hashes {found['files']:,} retained files"
    table(title, "Command", "Bobsled", "`bernstein audit verify --hmac-only`", "Faster by", "Target")
    faster("`ledger verify`", ours, theirs, 20)
    faster("The same, starting the control plane first", statistics.median(from_cold() for _ in range(3)), theirs, 20)


def append_rate(store: Store, history: list[ev.Event], writers: int, changes: int) -> float:
    """Each writer takes changes of its own through the events of a real one, waiting for each to be durable."""

    def write(_: int) -> None:
        name = uuid.uuid4().hex
        created = history[0].payload.but(birth=history[0].payload.birth.but(id=name))
        for event in (replace(history[0], payload=created), *history[1:]):
            store.append([replace(event, id=uuid.uuid4().hex, change_id=name)])

    before, start = store.ledger.head.seq, time.perf_counter()
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, range(changes)))
    return (store.ledger.head.seq - before) / (time.perf_counter() - start)


def appending(b: Bench) -> None:
    change_id = b.whole_change()
    b.bob("stop")
    store = Store(b.home)
    history = [event for event in store.ledger.events() if event.change_id == change_id]
    payload = "x" * round(statistics.mean(len(canonical_json(event.payload)) for event in history))
    rounds = [
        (
            append_rate(store, history, WRITERS, 4 * WRITERS),
            append_rate(store, history, 1, 8),
            *(float(peer(b, "python", JOBS, "dbos_steps", payload, 480, writers)) for writers in (WRITERS, 1)),
        )
        for _ in range(ROUNDS)
    ]
    store.ledger.close()
    many, one, their_many, their_one = map(statistics.median, zip(*rounds, strict=True))
    title = f"Durable appends a second, of {len(payload)} bytes on average"
    table(title, "Writers", "Bobsled", "DBOS steps on SQLite", "Times DBOS's better rate", "Target")
    best = max(their_many, their_one)
    row(str(WRITERS), f"{many:,.0f}", f"{their_many:,.0f}", f"{many / best:.1f}x", verdict("4x", many >= 4 * best))
    row("1", f"{one:,.0f}", f"{their_one:,.0f}", f"{one / best:.1f}x", "")


def main() -> None:
    with bench(20) as b:
        commands(b, "on 20 files and a new ledger")
        appending(b)
    with bench(5000) as b:
        grow(b, 100_000)
        commands(b, "on 5,000 files and 100,000 events")
        verifying(b)
