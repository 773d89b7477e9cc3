"""The delivery metrics: summaries of Bobsled's own measurements. docs/metrics.md has the formulas."""

from datetime import datetime, timedelta
from typing import Any, get_args

from bobsled.contracts.names import GateName
from bobsled.contracts.views import Row
from bobsled.ledger.metric_views import MEASURED
from bobsled.ledger.points import naive
from bobsled.ledger.store import Ledger

# A figure, the measurement that it sums up, how, and its unit.
_FIGURES = (
    ("lead_time", "bobsled.lead_time_seconds", "median", "seconds"),
    ("lead_time_to_deploy", "bobsled.deploy_lead_time_seconds", "median", "seconds"),
    *((f"{gate}_gate_wait", f"bobsled.{gate}_wait_seconds", "median", "seconds") for gate in get_args(GateName)),
    ("first_pass_rate", "bobsled.first_pass", "mean", "share"),
    ("rework", "bobsled.rework", "mean", "per_change"),
    ("cost_per_landed_change", "bobsled.change_cost_usd", "mean", "usd"),
    ("abandoned_cost", "bobsled.abandoned_cost_usd", "sum", "usd"),
    ("deploy_frequency", "bobsled.deploy_failed", "daily", "per_day"),
    ("change_failure_rate", "bobsled.change_failed", "mean", "share"),
    ("time_to_restore", "bobsled.restore_seconds", "median", "seconds"),
    ("github_time_to_merge", "github.pr_merge_seconds", "median", "seconds"),
    ("github_run_failure_rate", "github.run_failed", "mean", "share"),
    ("github_run_time", "github.run_seconds", "median", "seconds"),
    ("github_rerun_rate", "github.run_repeated", "mean", "share"),
)
# An outage that has not ended belongs to every window, however long ago it began.
_SUMMARIES = f"""
SELECT simulated, metric, count(value) AS n, count(*) - count(value) AS unknown, median(value) AS median,
       quantile_cont(value, 0.9) AS p90, avg(value) AS mean, sum(value) AS sum
FROM ({MEASURED})
WHERE repository_id = $repository AND ("at" >= $since OR (metric = 'bobsled.restore_seconds' AND value IS NULL))
GROUP BY ALL
"""
_HISTORIES = """
SELECT m.simulated, min(c.created_at), bool_or(metric = 'bobsled.deploy_failed'),
       bool_or(c.cost_estimated AND metric LIKE '%cost_usd' AND m."at" >= $since)
FROM measurements m JOIN changes c ON c.id = m.change_id WHERE m.repository_id = $repository GROUP BY ALL
"""
_NOTHING = {"n": 0, "unknown": 0, "median": None, "p90": None, "mean": None, "sum": None}


def delivery(ledger: Ledger, repository_id: str, since: datetime | None, now: datetime) -> Row:
    """`delivery` is of real changes only. `simulated` is None if nothing was. GitHub's figures need its data."""
    start = naive(since)
    given = {"repository": repository_id, "since": start}
    with ledger.cursor() as cursor:
        found = cursor.execute(_SUMMARIES, given).fetchall()
        histories = {row[0]: row[1:] for row in cursor.execute(_HISTORIES, given).fetchall()}

    def figures(*, simulated: bool) -> dict[str, Row]:
        summaries = {row[1]: dict(zip(_NOTHING, row[2:], strict=True)) for row in found if row[0] == simulated}
        began, has_deployed, estimated = histories.get(simulated, (start, False, False))
        days = max((naive(now) - max(start, began)) / timedelta(days=1), 1) if has_deployed else None
        return {
            name: _figure(summaries.get(metric, _NOTHING), how, days)
            | {"unit": unit, "metric": metric}
            | ({"estimated": bool(estimated)} if unit == "usd" else {})
            for name, metric, how, unit in _FIGURES
            if metric in summaries or not metric.startswith("github.")
        }

    any_simulated = True in histories or any(row[0] for row in found)
    return {"delivery": figures(simulated=False), "simulated": figures(simulated=True) if any_simulated else None}


def _figure(summary: dict[str, Any], how: str, days: float | None) -> Row:
    if how == "daily":
        passed = summary["n"] - round(summary["sum"] or 0)
        return {"value": passed / days if days else None, "n": passed, "unknown": 0}
    spread = {"p90": summary["p90"]} if how == "median" else {}
    return {"value": summary[how], "n": summary["n"], "unknown": summary["unknown"], **spread}
