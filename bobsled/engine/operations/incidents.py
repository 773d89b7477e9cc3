"""The bands of the target as they stand now, and their incidents."""

from pathlib import Path
from typing import TYPE_CHECKING

from bobsled.contracts.bands import TIERS
from bobsled.contracts.incidents import Incident
from bobsled.contracts.tasks import Text
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.operations.listing import named, open_and_recent
from bobsled.engine.operations.metrics import moment_of
from bobsled.engine.operations.repositories import require_registered, trusted_policy
from bobsled.engine.production.incident_views import brief, incident_view
from bobsled.engine.production.incidents import incidents_of
from bobsled.engine.remedies import standing_grant
from bobsled.engine.store import now
from bobsled.engine.variables import Offered, VariablesNeeded
from bobsled.engine.watching import HAND_OVER, Watch
from bobsled.errors import BobsledError

if TYPE_CHECKING:
    from bobsled.analysis.bands.evaluation import Evaluation


def _unready(watch: Watch, name: str) -> str | None:
    """Why the band could not respond to a breach now. It is better known before one."""
    band = watch.bands[name]
    try:
        policy = watch.policy if band.tiers.keys() - {"log"} else None
        if policy and band.runbook:
            standing_grant(watch, band.runbook)
            for variable in policy.config.runbooks[band.runbook.name].credential_env:
                if variable not in policy.secrets:
                    return f"The runbook {band.runbook.name} needs {variable}. Export it. {HAND_OVER}"
    except BobsledError as error:
        return error.message + f" {HAND_OVER}" * (error.code == "login")
    return None


def _band_row(watch: Watch, name: str, result: "Evaluation", own: list[Incident]) -> Row:
    from bobsled.analysis.bands.evaluation import moment

    band, count = result.band, len(result.times)
    return {
        "name": name,
        "metric": band.metric,
        "rule": band.rule,
        "tiers": band.tiers,
        "status": result.status(now()),
        "points": count,
        "last_at": moment(result.times[-1]).isoformat() if count else None,
        "last_value": float(result.values[-1]) if count else None,
        "incident": next((brief(incident) for incident in own if incident.closed_at is None), None),
        "problem": _unready(watch, name),
    }


def _report(engine: Engine, watch: Watch, results: dict[str, "Evaluation"]) -> Row:
    found = incidents_of(engine.store, watch.repository.id)
    rows = [_band_row(watch, name, result, [i for i in found if i.band == name]) for name, result in results.items()]
    healthy = bool(rows) and all(row["status"] == "healthy" for row in rows)
    return {"commit": watch.target.commit, "healthy": healthy, "bands": rows}


def bands_check(engine: Engine, repo: Path, env: Offered, wait: bool = False) -> Row:
    """Judge every band now, as new points would have it done, and take the caller's variables for responses."""
    repository = require_registered(engine, repo)
    try:
        engine.monitor.offer(repository.id, trusted_policy(engine, repository, env)[1], replace=True)
    except VariablesNeeded:
        raise
    except BobsledError:
        pass  # The bands are judged all the same, and each says why it could not respond.
    watch, results = engine.monitor.check(repository.id)
    if wait:
        engine.monitor.wait(repository.id)
    return _report(engine, watch, results)


def bands_charts(engine: Engine, repo: Path, since: str | None = None) -> Row:
    """As `bands_check` reports, with an SVG chart for each statistic. It changes nothing."""
    from bobsled.analysis.bands.evaluation import microseconds
    from bobsled.analysis.bands.plot import charts

    watch, start, moment = engine.monitor.watch(require_registered(engine, repo).id), moment_of(since), now()
    results = {name: watch.evaluate(band, moment) for name, band in watch.bands.items()}
    report, found = _report(engine, watch, results), incidents_of(engine.store, watch.repository.id)
    for row in report["bands"]:
        spans = [
            (microseconds(i.opened_at), microseconds(i.closed_at or moment), TIERS.index(i.tier))
            for i in found
            if (i.band, i.metric) == (row["name"], row["metric"])
        ]
        drawn = charts(results[row["name"]], row["metric"], microseconds(start) if start else None, spans)
        row["charts"] = [{"title": chart.title, "svg": chart.svg} for chart in drawn]
    return report


def incidents_list(engine: Engine, repo: Path, everything: bool = False) -> Row:
    """Oldest first: all that are open, and the latest of the rest."""
    found = incidents_of(engine.store, require_registered(engine, repo).id)
    shown = found if everything else open_and_recent(found, lambda incident: incident.closed_at is None)
    return {"incidents": [incident_view(engine.store, i) for i in shown], "omitted": len(found) - len(shown)}


def incidents_show(engine: Engine, repo: Path, id: Text) -> Row:
    found = incidents_of(engine.store, require_registered(engine, repo).id)
    return incident_view(engine.store, named(found, id.lower().removeprefix("incident-"), "incident"))


OPERATIONS = (bands_charts, bands_check, incidents_list, incidents_show)
