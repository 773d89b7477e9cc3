"""What a band's evaluation means now: for its last incident, for a new one, and for a deploy's window."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from bobsled.analysis.bands.evaluation import Breach, Evaluation, evaluate, microseconds, moment
from bobsled.analysis.bands.track import Floats, Integers
from bobsled.contracts.bands import TIERS, Band, Tier
from bobsled.contracts.incidents import Incident, Watched, WatchStatus

_BEFORE, _AT_EACH_END = 100, 100


def evaluate_until(
    times: Integers, values: Floats, band: Band, now: datetime, pace: timedelta = timedelta.max
) -> Evaluation:
    """A point dated in the future waits for its time."""
    count = np.searchsorted(times, microseconds(now), "right")
    waiting = moment(times[count]) if count < len(times) else None
    return replace(evaluate(times[:count], values[:count], band), pace=pace, next_point_at=waiting)


def breach_of(incident: Incident, result: Evaluation) -> Breach | None:
    """By overlap and not by start, since a late point or an edited rule can move a start."""
    found = result.incident_by(incident.last_signal_at + timedelta(minutes=result.band.cooldown_minutes))
    return found if found and found.end >= incident.opened_at else None


def new_breach(last: Incident | None, result: Evaluation, now: datetime) -> Breach | None:
    """Only the latest, and only while it is news, so that imported history opens nothing."""
    for latest in result.incidents(1):
        known = last and latest.start <= last.last_signal_at + timedelta(minutes=result.band.cooldown_minutes)
        if not known and now <= latest.end + result.longest_silence:
            return latest
    return None


def measures(result: Evaluation, breach: Breach) -> dict[str, object]:
    """The fields of an incident that its data decides."""
    return {
        "strength": breach.strength,
        "signals": breach.signals,
        "last_signal_at": moment(result.times[breach.rows[-1]]),
        "closed_at": None if breach.is_open else breach.end,
        # A good point inside the cool-down may be followed by another signal.
        "restored_at": None if breach.is_open else result.restored_at(breach),
    }


def highest(*tiers: Tier) -> Tier:
    return max(tiers, key=TIERS.index)


def calls_for_runbook(result: Evaluation) -> datetime | None:
    """The time of the latest point, if that itself reaches the `runbook` tier."""
    rows = result.signal_rows
    is_latest = len(rows) and rows[-1] == len(result.times) - 1
    reached = is_latest and "runbook" in result.band.tiers_reached(result.signal_strengths[-1])
    return moment(result.times[-1]) if reached else None


def excerpt(result: Evaluation, breach: Breach) -> bytes:
    """CSV: what came before the breach, how it began, and how it has gone on."""
    first, stop = breach.rows.start, min(breach.rows.stop + _AT_EACH_END // 2, len(result.times))
    rows = sorted({*range(max(first - _BEFORE, 0), min(first + _AT_EACH_END, stop)), *range(stop)[-_AT_EACH_END:]})
    return "".join(f"{','.join(cells)}\n" for cells in _table(result, rows)).encode()


def _table(result: Evaluation, rows: list[int]) -> Iterator[list[str]]:
    columns = {"value": result.values}
    for track in result.tracks:
        label = "" if track.name == "value" else f"{track.name} "
        columns |= {track.name: track.statistic, f"{label}lower": track.lower, f"{label}upper": track.upper}
    strengths = np.zeros(len(result.times))
    strengths[result.signal_rows] = result.signal_strengths
    columns["strength"] = strengths
    yield ["timestamp", *columns]
    for row in rows:
        numbers = ("" if np.isnan(column[row]) else f"{column[row]:.10g}" for column in columns.values())
        yield [moment(result.times[row]).isoformat(), *numbers]


def watched(name: str, result: Evaluation, start: datetime, end: datetime, *, incident_open: bool) -> Watched:
    """A band is healthy only if points were judged all through the window, and none was a signal."""
    band, edges = result.band, np.array([microseconds(start), microseconds(end)])
    first, stop = np.searchsorted(result.times, edges, "right")
    judged = result.times[max(first, band.points_to_learn) : stop]
    signals = int(np.diff(np.searchsorted(result.signal_rows, [first, stop]))[0])
    gap = timedelta(microseconds=int(np.diff(np.concatenate((edges[:1], judged, edges[1:]))).max()))
    findings: tuple[tuple[WatchStatus, bool], ...] = (
        ("breached", signals > 0),
        ("no_data", first >= stop),
        ("learning", not len(judged)),
        ("gaps", gap > result.longest_silence),
        ("recovering", incident_open or result.status() == "shifted"),
    )
    return Watched(
        band=name,
        metric=band.metric,
        rule=band.rule,
        status=next((status for status, holds in findings if holds), "healthy"),
        points=int(stop - first),
        signals=signals,
        longest_gap_seconds=gap.total_seconds(),
    )
