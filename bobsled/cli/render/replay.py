"""What `bands replay` shows."""

from pathlib import Path

from bobsled.analysis.bands.evaluation import Evaluation, moment
from bobsled.cli.render.console import line, table, text

_LISTED = 30


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def replayed(result: Evaluation, plot: Path | None) -> None:
    span = " to ".join(f"{moment(result.times[row]):%F %T}" for row in (0, -1))
    learnt, total = result.band.points_to_learn, len(result.breaches.start)
    line(f"{_counted(len(result.times), 'point')}, {span} UTC.")
    if result.status() == "learning":
        line(text(f"Nothing was judged: the first {learnt:,} points are the baseline. Lower --baseline.", "yellow"))
    else:
        found = f"{_counted(len(result.signal_rows), 'signal')} and {_counted(total, 'incident')}"
        line(f"Rule {result.band.rule}", f", after a baseline of {learnt:,}" * bool(learnt), f": {found}.")
    if total:
        line(f"\nThe last {_LISTED}; --json lists them all." * (total > _LISTED))
        rows = (
            (
                f"{incident.start:%F %T}",
                f"{incident.end:%F %T}" + " (still open)" * incident.is_open,
                incident.tier + " (over budget)" * incident.over_budget,
                f"{incident.strength:.2f}",
                f"{incident.signals:,}",
            )
            for incident in result.incidents(_LISTED)
        )
        table(("Start", "End, with cool-down", "Tier", "Strength", "Signals"), rows)
    if plot:
        line(f"\nPlot: {plot}")
