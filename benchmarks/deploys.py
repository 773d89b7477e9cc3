"""Bobsled's share of a deploy and of a rollback, also after thousands; `bands check`; and breach to incident."""

import json
import statistics
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

import duckdb

import bobsled
from benchmarks.harness import BOBSLED, CONFIG, Bench, bench, seconds
from bobsled.contracts import events as ev
from bobsled.contracts.effects import Effect
from bobsled.contracts.releases import Invocation, RunbookCall
from bobsled.engine.store import Store, new_event
from tests.metrics.history import Story

EARLIER, POINTS, REPEATS = 3000, 1_000_000, 5
_DEPLOYING = {"deploy": {"runbook": "ship"}, "runbooks": {"ship": {"command": "true"}}}
_numbers = count()


def _print(b: Bench, name: str, took: float) -> None:
    print(f"| {name} | {took * 1000:,.0f} ms | {took / b.baseline():.1f}x | |", flush=True)


def _commit(b: Bench, files: dict[str, object]) -> None:
    for name, content in files.items():
        (b.repo / name).write_text(json.dumps(content))
    b.run("git", "add", "--all")
    b.run("git", "commit", "-qm", "By hand")


def _at_release_gate(b: Bench) -> dict:
    change = b.bob("new", "A benchmark change", "--quick")
    while (change := b.bob("wait", change["id"]))["gate"]["name"] != "release":
        b.bob("approve", change["id"], "--digest", change["gate"]["digest"])
    return change


def _deploy(b: Bench, change: dict) -> None:
    b.bob("approve", change["id"], "--digest", change["gate"]["digest"])
    assert b.bob("wait", change["id"])["state"] == "completed"


def _add_history(b: Bench) -> None:
    """Commits with records, and in the ledger a change and a deploy for each. No workflow runs for these."""
    header, parent = (
        "commit refs/heads/main\ncommitter B <b@example.com> 0 +0000\ndata 1\nc\n",
        "from refs/heads/main^0\n",
    )
    record = "M 644 inline .bobsled/changes/c{}/change.json\ndata 1\n1\n"
    script = "".join(header + parent * (not n) + record.format(n) for n in range(EARLIER))
    subprocess.run(["git", "fast-import", "--quiet"], cwd=b.repo, env=b.env, input=script.encode(), check=True)
    b.run("git", "reset", "-q", "--hard")
    repository = b.bob("repo", "list")["repositories"][0]["id"]
    b.bob("stop")
    store, moves = Store(b.home), []
    for n, commit in enumerate(b.run("git", "rev-list", "--reverse", f"-{EARLIER}", "main").decode().split()):
        Story(store, repository, f"c{n}", n, [], simulated=True).move(n, "monitored", "completed")
        called = Invocation(runbook="ship", digest="", command=(), arguments=(), commit=commit, target="production")
        call = RunbookCall(
            key=commit, invocation=called, purpose="release", replaces=None, deploys=commit, authority=""
        )
        ran = Effect(repository_id=repository, change_id=f"c{n}", action=call, started_at=datetime.now(UTC))
        moves.append(new_event(ev.EffectMoved(effect=ran.but(state="completed", position=store.ledger.head.seq))))
    store.append(moves)
    store.save()
    store.ledger.close()


def _releases(b: Bench, title: str) -> None:
    took = statistics.median(seconds(partial(_deploy, b, _at_release_gate(b))) for _ in range(3))
    _print(b, f"`approve` and `wait`, with `true` as the runbook; {title}", took)
    change = _at_release_gate(b)
    b.compare(f"`show` at the release gate; {title}", lambda: b.bob("show", change["id"]), REPEATS)
    with bobsled.connect(b.home) as bob:
        b.compare(f"`bob.show()` there, in a running Python; {title}", lambda: bob.show(change["id"]), REPEATS)
    _deploy(b, change)
    _commit(b, {f"by-hand-{next(_numbers)}": 1})
    change = _at_release_gate(b)
    b.compare(f"`show` there, with a commit to audit; {title}", lambda: b.bob("show", change["id"]), REPEATS)
    took = seconds(lambda: b.bob("waive", change["id"], "commits", "--reason", "A benchmark."))
    _print(b, f"`waive ID commits`, once; {title}", took)
    _deploy(b, b.bob("show", change["id"]))
    b.compare(f"`deploys`; {title}", lambda: b.run(BOBSLED, "deploys"), REPEATS)
    b.compare(f"`rollback`, to show its terms; {title}", partial(_rollback_digest, b), REPEATS)
    took = statistics.median(seconds(partial(_roll_back, b, _rollback_digest(b))) for _ in range(3))
    _print(b, f"`rollback --digest`, with `true` as the runbook; {title}", took)


def _rollback_digest(b: Bench) -> str:
    """With no terminal to ask at, it prints its terms and exits with 3."""
    shown = subprocess.run([BOBSLED, "rollback", "--json"], cwd=b.repo, env=b.env, capture_output=True)
    return json.loads(shown.stdout)["digest"]


def _roll_back(b: Bench, digest: str) -> None:
    assert b.bob("rollback", "--digest", digest)["state"] == "completed"


def _breach_to_incident(b: Bench, metric: str) -> float:
    """From the point's event in the ledger to the incident's."""
    file, moment = b.repo.parent / "point.csv", datetime.now(UTC)
    for offset, value in ((timedelta(milliseconds=1), 100), (timedelta(), 1e6)):
        file.write_text(f"timestamp,value\n{(moment - offset).isoformat()},{value}\n")
        b.bob("metrics", "import", str(file), "--name", metric)
        b.bob("bands", "check", "--wait")
    last = (
        """select epoch(max("at") filter (type = 'incident.moved') - max("at") filter (type = 'metrics.recorded')) s"""
    )
    return float(b.bob("sql", f"{last} from events")[0]["s"])


def _bands(b: Bench, points: int) -> None:
    metric, file = f"m{points}", str(b.repo.parent / "points.csv")
    start = (datetime.now(UTC) - timedelta(seconds=points)).replace(tzinfo=None)
    rows = f"SELECT TIMESTAMP '{start}' + to_seconds(i) AS timestamp, 100 + random() AS value FROM range({points}) t(i)"
    duckdb.execute(f"COPY ({rows}) TO '{file}'")
    b.bob("metrics", "import", file, "--name", metric)
    _commit(b, {".bobsled/bands.yaml": {"bands": {"watched": {"metric": metric, "stale_minutes": 60}}}})
    b.compare(
        f"`bands check`, the default rule on {points:,} points", lambda: b.run(BOBSLED, "bands", "check"), REPEATS
    )
    took = _breach_to_incident(b, metric)
    assert b.bob("incidents", "list")["incidents"][-1]["metric"] == metric
    _print(b, f"From a breaching point to its incident, once; {points:,} points", took)


def main() -> None:
    print("\n| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
    with bench(20) as b:
        _commit(b, {".bobsled/config.yaml": CONFIG | _DEPLOYING})
        b.bob("repo", "trust")
        _releases(b, "no history")
        _add_history(b)
        _releases(b, f"{EARLIER:,} earlier deploys")
    with bench(1) as b:
        for points in (1000, POINTS):
            _bands(b, points)
