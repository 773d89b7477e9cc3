"""From a series and a band to signals and incidents, for a replay and for a live monitor alike.

Each point is judged by the points before it. So with the same first point, and later ones only added at the end,
another call gives the same signals and the same incident starts; only the last incident can grow.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bobsled.analysis.bands import classic
from bobsled.analysis.bands.envelope import envelope
from bobsled.analysis.bands.track import Floats, Integers, Track, level
from bobsled.contracts.bands import TIERS, Band, Tier

Status = Literal["no_data", "stale", "learning", "breached", "shifted", "healthy"]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE = 60 * 10**6
_SHIFTED_FOR = timedelta(days=1)
_CLASSIC = {
    "fixed": classic.fixed,
    "3sigma": classic.three_sigma,
    "western-electric": classic.three_sigma,
    "ewma": classic.ewma,
    "cusum": classic.cusum,
}


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


def microseconds(when: datetime) -> int:
    return (when - _EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True)
class Breach:
    """An incident, as far as the data tells it."""

    start: datetime
    end: datetime
    """Its last signal, plus the cool-down."""
    tier: Tier
    """The highest that it has reached. It never falls."""
    strength: float
    signals: int
    rows: range
    """From its first signal to its last."""
    is_open: bool
    """Only a point within the limits, at or after `end`, closes it. Silence does not."""
    over_budget: bool
    """It would have gone beyond `log`, but the day's incidents were used up."""


@dataclass(frozen=True)
class Breaches:
    """Incidents as columns, since a replay can have a hundred thousand."""

    first: Integers
    last: Integers
    start: Integers
    end: Integers
    tier: Integers
    strength: Floats
    signals: Integers
    over_budget: Integers


@dataclass(frozen=True)
class Evaluation:
    """Times are microseconds since 1970, in order. A row is a position in them, and a tier one in `TIERS`."""

    band: Band
    times: Integers
    values: Floats
    tracks: list[Track]
    """What to chart. Empty while the baseline is incomplete."""
    signal_rows: Integers
    signal_strengths: Floats
    pace: timedelta = timedelta.max
    """The longest that its source should take between points, if that is known."""
    next_point_at: datetime | None = None
    """Of one that is dated in the future, and so not judged yet."""

    @cached_property
    def signal_tiers(self) -> Integers:
        tiers = np.zeros(len(self.signal_rows), np.int64)
        for rank, tier in enumerate(TIERS):
            if tier in self.band.tiers:
                tiers[self.signal_strengths >= self.band.tiers[tier]] = rank
        return tiers

    @cached_property
    def breaches(self) -> Breaches:
        rows, times, cooldown = self.signal_rows, self.times, round(self.band.cooldown_minutes * _MINUTE)
        opens, closes = np.ones(len(rows), bool), np.ones(len(rows), bool)
        opens[1:] = closes[:-1] = (np.diff(rows) > 1) & (times[rows[1:] - 1] >= times[rows[:-1]] + cooldown)
        firsts, first, last = np.flatnonzero(opens), rows[opens], rows[closes]
        tier = np.maximum.reduceat(self.signal_tiers, firsts)
        acting = np.flatnonzero(tier)
        days = times[first[acting]] // (24 * 60 * _MINUTE)
        over = acting[np.arange(len(days)) - np.searchsorted(days, days) >= self.band.budget.incidents_per_day]
        over_budget = np.zeros(len(firsts), np.int64)
        tier[over], over_budget[over] = 0, 1
        strength, signals = np.maximum.reduceat(self.signal_strengths, firsts), np.diff(firsts, append=len(rows))
        return Breaches(first, last, times[first], times[last] + cooldown, tier, strength, signals, over_budget)

    def incidents(self, latest: int | None = None) -> list[Breach]:
        """In order; with `latest`, only the last so many."""
        count = len(self.breaches.first)
        return [self._incident(n) for n in range(0 if latest is None else max(count - latest, 0), count)]

    def incident_by(self, when: datetime) -> Breach | None:
        """The last that had started by then."""
        count = int(np.searchsorted(self.breaches.start, microseconds(when), "right"))
        return self._incident(count - 1) if count else None

    def _incident(self, n: int) -> Breach:
        found = self.breaches
        return Breach(
            start=moment(found.start[n]),
            end=moment(found.end[n]),
            tier=TIERS[int(found.tier[n])],
            strength=float(found.strength[n]),
            signals=int(found.signals[n]),
            rows=range(found.first[n], found.last[n] + 1),
            is_open=bool(found.last[n] == len(self.times) - 1 or self.times[-1] < found.end[n]),
            over_budget=bool(found.over_budget[n]),
        )

    @np.errstate(over="ignore", invalid="ignore")
    def restored_at(self, incident: Breach) -> datetime | None:
        """When, after its last signal, the metric was first back within the limits that the incident began under.

        The default rule accepts a lasting shift as normal. That closes the incident, but restores nothing.
        """
        first, after = incident.rows.start, incident.rows.stop
        outside = np.zeros(len(self.times) - after, bool)
        for track in self.tracks:
            rest = track.statistic[after:]
            then = (level(limit[first], rest) for limit in (track.center, track.lower, track.upper))
            outside |= Track(track.name, rest, *then).strengths(self.band.direction) > 0
        return None if outside.all() else moment(self.times[after + int(outside.argmin())])

    def status(self, now: datetime | None = None) -> Status:
        """Only `healthy` is health. Without `now`, this is the status as of the last point."""
        if not len(self.times):
            return "no_data"
        # A point dated in the future would otherwise vouch for all the time until then.
        if now and abs(now - moment(self.times[-1])) > self.longest_silence:
            return "stale"
        if len(self.times) <= self.band.points_to_learn:
            return "learning"
        if any(incident.is_open for incident in self.incidents(1)):
            return "breached"
        # The default rule gets used to a lasting outage as it does to any shift.
        recent = (i for i in self.incidents(24) if moment(self.times[-1]) - i.end < _SHIFTED_FOR)
        return "shifted" if any(self.restored_at(incident) is None for incident in recent) else "healthy"

    @cached_property
    def longest_silence(self) -> timedelta:
        """Beyond it, data is missing."""
        if self.band.stale_minutes:
            return timedelta(minutes=self.band.stale_minutes)
        steps = np.diff(np.unique(self.times[-100:]))
        usual = float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0
        return max(5 * min(timedelta(microseconds=usual), self.pace), timedelta(minutes=1))


@np.errstate(over="ignore", invalid="ignore")
def evaluate(times: ArrayLike, values: ArrayLike, band: Band) -> Evaluation:
    """`times` are datetime64 in UTC, or microseconds since 1970, in any order. Points that share a time all count."""
    at, value = _in_order(times, values)
    strengths, tracks = np.zeros(len(value)), []
    if len(value) >= max(band.points_to_learn, 1):
        tracks = envelope(at, value, band) if band.rule == "default" else _CLASSIC[band.rule](value, band)
        if band.rule == "western-electric":
            strengths = classic.runs(value, band)
        for track in tracks:
            np.maximum(strengths, track.strengths(band.direction), out=strengths)
        strengths[: band.points_to_learn] = 0
    rows = np.flatnonzero(strengths > 0)
    return Evaluation(band, at, value, tracks, rows, strengths[rows])


def _in_order(times: ArrayLike, values: ArrayLike) -> tuple[Integers, Floats]:
    stamps, value = np.asarray(times), np.asarray(values, np.float64)
    at = (stamps.astype("datetime64[us]") if stamps.dtype.kind == "M" else stamps).astype(np.int64, copy=False)
    if not (known := np.isfinite(value)).all():
        at, value = at[known], value[known]
    if (at[1:] < at[:-1]).any():
        order = np.argsort(at, kind="stable")
        at, value = at[order], value[order]
    return at, value
