"""`metrics poll`, `metrics sync-github` on the simulated GitHub, and reading incidents."""

import json
import random
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import bobsled
from benchmarks.harness import BOBSLED, CONFIG, Bench, bench, medians, milliseconds, row, seconds, table
from bobsled.contracts.bands import Band
from bobsled.contracts.incidents import Incident
from bobsled.engine.production.incidents import moved
from bobsled.engine.store import Store
from tests.metrics.test_prometheus import ONE, serving
from tests.support.github.fake import FakeGitHub


def _configure(b: Bench, **settings: object) -> None:
    (b.repo / ".bobsled/config.yaml").write_text(json.dumps(CONFIG | settings))
    b.run("git", "commit", "-qam", "Configure")
    b.bob("repo", "trust")


def polling(b: Bench) -> None:
    with serving(lambda request: (200, json.dumps(ONE))) as address:
        kinds = {
            "a simulated Prometheus": {"prometheus": f"http://{address}", "query": "1"},
            "a sandboxed command": {"command": ["sh", "-c", f"echo {random.random()}"]},
        }
        for kind, source in kinds.items():
            for sources in (1, 20):
                _configure(b, metrics={f"m{n}": source | {"every_seconds": 3600} for n in range(sources)})
                b.compare(f"`metrics poll`, {sources} x {kind}", partial(b.run, BOBSLED, "metrics", "poll"), 3)


def _add_incidents(b: Bench, total: int) -> str:
    """Made up, and all closed. Returns the id of one."""
    repository = b.bob("repo", "list")["repositories"][0]["id"]
    b.bob("stop")
    store, start = Store(b.home), datetime.now(UTC) - timedelta(hours=total)
    shared = {"repository_id": repository, "band": "b", "metric": "m", "rule": Band(metric="m"), "tier": "log"}
    shared |= {"rule_commit": "0" * 40, "strength": 2.0, "signals": 1, "data": store.retain(b"timestamp,value\n")[0]}
    times = ("opened_at", "detected_at", "last_signal_at", "closed_at")
    made = [
        Incident(**shared, **dict.fromkeys(times, start + timedelta(hours=hour)), id=random.randbytes(5).hex())
        for hour in range(total)
    ]
    store.append(list(map(moved, made)))
    store.save()
    store.ledger.close()
    return made[0].id


def incidents(total: int) -> None:
    with bench(1) as b:
        one = _add_incidents(b, total)
        for arguments in (["list"], ["list", "--all"], ["show", one]):
            name = f"`incidents {' '.join(arguments).replace(one, 'ID')}`, of {total:,}"
            b.compare(name, partial(b.run, BOBSLED, "incidents", *arguments), 3)
        b.compare(f"`bob.sql()` on {total:,} incidents", partial(bobsled.connect(b.home).sql, "from incidents"), 3)


def syncing(runs: int) -> None:
    with bench(1) as b, FakeGitHub(b.repo.parent) as fake:
        fake.install_gh(Path(b.env["PATH"]))
        b.run("git", "remote", "add", "origin", fake.url)
        _configure(b, github=fake.config)
        fake.commit({"README.md": "A project.\n"})
        for number in range(pulls := runs // 30):
            fake.commit({"file": f"{number}\n"}, f"topic-{number}")
            fake.open_pull(f"topic-{number}")
        for _ in range(runs):
            fake.add_run(at=datetime.now(UTC) - timedelta(days=random.uniform(1, 89)))

        def list_with_gh() -> None:
            for path in ("pulls?state=all&per_page=100", "actions/runs?per_page=100"):
                argv = ["gh", "api", "--paginate", "-H", "X-GitHub-Api-Version: 2022-11-28"]
                subprocess.run(
                    [*argv, f"repos/{fake.repository}/{path}"], env=fake.variables, check=True, capture_output=True
                )

        def sync(new_runs: int) -> None:
            assert b.bob("metrics", "sync-github")["runs"] == new_runs

        (listing,) = medians(1, list_with_gh)
        for name, took in {"First": seconds(partial(sync, runs)), "Again": medians(1, partial(sync, 0))[0]}.items():
            size = f"{runs} runs and {pulls} pull requests"
            row(f"{name}, {size}", milliseconds(took), milliseconds(listing), f"{took / listing:.1f}x")


def main() -> None:
    table("Sources and incidents", "Work", "Median", "Times `python -c pass`", "Target")
    with bench(1) as b:
        polling(b)
    for total in (10, 1000):
        incidents(total)
    table("`metrics sync-github`, on a simulated GitHub", "Sync", "Time", "Only listing with `gh api`", "Times that")
    for runs in (60, 900):
        syncing(runs)


if __name__ == "__main__":
    main()
