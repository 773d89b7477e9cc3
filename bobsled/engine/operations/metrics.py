"""Importing, polling, syncing and showing metrics."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bobsled.broker.github.client import connect
from bobsled.contracts import events as ev
from bobsled.contracts.metrics import OWN_PREFIXES, MetricName, OnConflict
from bobsled.contracts.views import Row
from bobsled.engine.arrow import arrow_stream
from bobsled.engine.core import Engine
from bobsled.engine.operations.repositories import require_registered, trusted_policy
from bobsled.engine.production import metric_github
from bobsled.engine.store import now
from bobsled.engine.variables import Offered
from bobsled.errors import BobsledError, InvalidInput
from bobsled.ledger.delivery import delivery

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def moment_of(since: str | None) -> datetime | None:
    """An age such as 30d, or an ISO 8601 date or time, which is UTC unless it says otherwise."""
    if since is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+) *([hdw])", since.strip().lower()):
            return now() - timedelta(**{_UNITS[age[2]]: int(age[1])})
        moment = datetime.fromisoformat(since.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        remedy = "Give an age such as 12h, 30d or 4w, or a date such as 2026-03-01."
        raise InvalidInput("invalid_input", f"{since!r} is not a time to start from. {remedy}") from None


def _require_name(name: str, remedy: str) -> None:
    try:
        TypeAdapter(MetricName).validate_python(name)
    except ValidationError:
        rule = f"up to 64 letters, digits, spaces and `_.:-`, and does not start with {' or '.join(OWN_PREFIXES)}"
        raise InvalidInput("invalid_input", f"{name!r} is not a metric's name, which has {rule} {remedy}") from None


def metrics_import(
    engine: Engine, repo: Path, path: Path, name: str | None = None, on_conflict: OnConflict = "refuse"
) -> Row:
    import pyarrow.compute  # Slow to load and large, and most control planes never need it.

    from bobsled.monitoring.series_file import read_series

    repository = require_registered(engine, repo)
    engine.store.require_writable()
    table = read_series(path, name)
    names = sorted(table["metric"].unique().to_pylist()) if "metric" in table.column_names else []
    if name is not None and len(names) > 1:
        if name not in names:
            listed, remedy = ", ".join(names[:10]), "Name one of them, or leave out --name to import them all."
            raise InvalidInput("invalid_input", f"{path} holds several metrics ({listed}), and no {name}. {remedy}")
        table = table.filter(pyarrow.compute.equal(table["metric"], name))
    only = name if name is not None else None if names else path.stem
    for each in (names := names if only is None else [only]):
        _require_name(each, "Give another with --name.")
    person = engine.plant.project(repository).user.operator()
    with engine.scheduler.doing("bobsled metrics import"):
        batch = engine.metrics.merge(repository.id, table, only, on_conflict, person)
    return {"metrics": names, "rows": len(table), "added": batch.points, "conflicts": batch.conflicts}


def metrics_poll(engine: Engine, repo: Path, env: Offered, names: tuple[str, ...] = ()) -> Row:
    repository = require_registered(engine, repo)
    with engine.scheduler.doing("bobsled metrics poll"):
        return {"sources": engine.poller.poll_now(repository, names, env)}


def metrics_sync_github(engine: Engine, repo: Path, env: Offered, since: str | None = None) -> Row:
    repository, start, plant = require_registered(engine, repo), moment_of(since), engine.plant
    policy, variables = trusted_policy(engine, repository, env)
    engine.store.require_writable()
    user = plant.project(repository).user
    github = connect(policy.config.github, user.path, dict(os.environ) | variables)
    with engine.scheduler.doing("bobsled metrics sync-github"):
        redactor = plant.redactor(policy)
        return metric_github.sync(engine.store, github, repository.id, start, redactor, user.operator(), plant.stopping)


def metrics_show(engine: Engine, repo: Path, since: str | None = None) -> Row:
    repository, start, store = require_registered(engine, repo), moment_of(since), engine.store
    store.save()
    sources, problem = [], None
    try:
        sources = engine.poller.status(repository)
    except BobsledError as error:
        problem = error.message
    synced = store.entry(ev.GitHubSynced, repository.id)
    return {
        "repository": repository.path,
        "repository_id": repository.id,
        "since": start and start.isoformat(),
        **delivery(store.ledger, repository.id, start, now()),
        "metrics": engine.metrics.points.catalogue(repository.id, start),
        "sources": sources,
        "sources_problem": problem,
        "github": synced and synced.sync.model_dump(mode="json", include={"github", "since", "until"}),
    }


def metric_series(engine: Engine, repo: Path, name: str, since: str | None = None, simulated: bool = False) -> bytes:
    """An Arrow stream with the columns `at` and `value`."""
    import pyarrow

    repository = require_registered(engine, repo)
    times, values = engine.metrics.series(repository.id, name, moment_of(since), simulated=simulated)
    return arrow_stream(pyarrow.table({"at": pyarrow.array(times, pyarrow.timestamp("us", "UTC")), "value": values}))


OPERATIONS = (metric_series, metrics_import, metrics_poll, metrics_show, metrics_sync_github)
