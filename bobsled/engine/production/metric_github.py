"""Brings a repository's pull requests and Actions runs up to date."""

import json
import threading
from datetime import datetime, timedelta

from bobsled.broker.github.client import GitHub
from bobsled.contracts import events as ev
from bobsled.contracts.identity import Person
from bobsled.contracts.metrics import GitHubSync
from bobsled.contracts.views import Row
from bobsled.engine.store import Store, new_event, now
from bobsled.environments.redaction import Redactor
from bobsled.errors import BobsledError
from bobsled.monitoring.github_history import pull_rows, run_rows

_FIRST_SYNC = timedelta(days=90)
_CLOCK_SLACK = timedelta(hours=1)
# Runs can be searched only by when they were made. One can be run again for 30 days, and may last for 35.
_RUNS_SETTLE = timedelta(days=35)


def sync(
    store: Store,
    github: GitHub,
    repository_id: str,
    since: datetime | None,
    redactor: Redactor,
    person: Person,
    stopping: threading.Event,
) -> Row:
    """What was read before a failure is kept, and the next sync covers the same period again."""
    started, entry = now(), store.entry(ev.GitHubSynced, repository_id)
    last = entry.sync if entry and entry.sync.github.lower() == github.repository.lower() else None
    first = min(since or last.since, last.since) if last else since or started - _FIRST_SYNC
    read_until = last.until if last and first == last.since else None
    pulls_from, runs_from = (
        max(first, read_until - gap) if read_until else first for gap in (_CLOCK_SLACK, _RUNS_SETTLE)
    )
    store.save()
    known, owner = store.tables.github_known(repository_id), f"{repository_id}/{github.repository.lower()}"
    found: dict[str, list[Row]] = {"github_pulls": [], "github_runs": []}
    listings = (pull_rows(github, pulls_from, owner), run_rows(github, runs_from, owner, known))
    failure = None
    try:
        for rows, listing in zip(found.values(), listings, strict=True):
            for row in listing:
                if stopping.is_set():
                    raise BobsledError("interrupted", "The control plane stopped. Run the command again.")
                if row["id"] not in known or known[row["id"]] != datetime.fromisoformat(row["updated_at"]):
                    rows.append(row)
    except BobsledError as error:
        failure = error
    simulated = github.simulation() is not None
    labels = {"repository_id": repository_id, "simulated": simulated}
    lines = [json.dumps([table, redactor.value(row) | labels]) for table, rows in found.items() for row in rows]
    if lines or not failure:
        file = store.retain("\n".join(lines).encode())[0] if lines else None
        until = read_until if failure else started
        reached = GitHubSync(repository_id=repository_id, github=github.repository, since=first, until=until, file=file)
        store.append([new_event(ev.GitHubSynced(sync=reached), person)])
    if failure:
        raise failure
    counts = {"pull_requests": len(found["github_pulls"]), "runs": len(found["github_runs"])}
    return {"github": github.repository, "since": first.isoformat(), **counts, "simulated": simulated}
