"""A band's charts. Points are reduced to each pixel column's extremes, so no spike is lost and the size is bounded."""

from collections.abc import Sequence
from math import floor, log10

import numpy as np

from bobsled.analysis.bands.evaluation import Evaluation, moment
from bobsled.analysis.bands.track import Floats, Integers, Track, level
from bobsled.analysis.plotting import BLUE, GREY, INK, ORANGE, WIDTH, Canvas, Chart, Scale, markup_safe, page
from bobsled.contracts.bands import TIERS

_LEFT, _RIGHT, _TOP, _BOTTOM = 72, WIDTH - 16, 56, 260
_RED = "#b3261e"
_LISTED = 200
Span = tuple[int, int, int]
"""An incident's start and end in microseconds, and its tier's place in `TIERS`."""
_STYLE = """body{font:14px system-ui,sans-serif;max-width:760px;margin:2em auto;padding:0 1em;color:#1d232b}
svg{max-width:100%;height:auto}td,th{text-align:left;padding:2px 16px 2px 0}"""


def _when(microseconds: int) -> str:
    return f"{moment(microseconds):%Y-%m-%d %H:%M:%S}"


def charts(
    result: Evaluation, title: str, since: int | None = None, recorded: Sequence[Span] | None = None
) -> list[Chart]:
    """The values first, then each other statistic that the rule watches. `since` is in microseconds.

    With `recorded`, those incidents are marked, and not the ones that a replay would open.
    """
    found = result.breaches
    spans = (found.start, found.end, found.tier) if recorded is None else np.array(recorded, np.int64).reshape(-1, 3).T
    first = 0 if since is None else int(np.searchsorted(result.times, since))
    if first == len(result.times):
        return []
    tracks = result.tracks
    if not tracks or tracks[0].name != "value":
        tracks = [Track("value", result.values, *[level(None, result.values)] * 3), *tracks]
    drawable = (track for track in tracks if not np.isnan(track.statistic[first:]).all())
    return [_Plot(result, track, first).chart(f"{title}: {track.name}", *spans) for track in drawable]


class _Plot:
    def __init__(self, result: Evaluation, track: Track, first: int) -> None:
        self.result, self.track, self.first = result, track, first
        self.start, self.end = int(result.times[first]), int(result.times[-1])
        columns = self._x(result.times[first:]).astype(np.int64)
        self.starts = np.flatnonzero(np.diff(columns, prepend=-1))
        self.columns = columns[self.starts]
        self.low, self.high = self._extremes(track.statistic)
        sides = {"above": [track.upper], "below": [track.lower], "both": [track.lower, track.upper]}
        self.limits = [self._extremes(limit) for limit in sides[result.band.direction]]
        drawn = np.concatenate([self.low, self.high, *(side for limit in self.limits for side in limit)])
        self.y = Scale([float(np.nanmin(drawn)), float(np.nanmax(drawn))], _BOTTOM, _TOP)

    def _x(self, times: Integers) -> Floats:
        return _LEFT + np.clip((times - self.start) / max(self.end - self.start, 1), 0, 1) * (_RIGHT - _LEFT)

    def _extremes(self, series: Floats) -> tuple[Floats, Floats]:
        return np.fmin.reduceat(series[self.first :], self.starts), np.fmax.reduceat(series[self.first :], self.starts)

    def chart(self, title: str, starts: Integers, ends: Integers, tiers: Integers) -> Chart:
        canvas = Canvas(title, _BOTTOM + 52)
        self._axes(canvas)
        self._incidents(canvas, starts, ends, tiers)
        for limit in self.limits:
            self._trace(canvas, *limit, GREY)
        self._trace(canvas, self.low, self.high, BLUE)
        self._signals(canvas)
        for place, (words, colour) in enumerate((("— limits", GREY), ("● signals", _RED), ("▮ incidents", ORANGE))):
            canvas.text(_RIGHT - 230 + 78 * place, _TOP - 18, words, colour=colour)
        return canvas.chart()

    def _axes(self, canvas: Canvas) -> None:
        ticks = self.y.ticks
        digits = max(floor(log10(max(map(abs, ticks)))) - floor(log10(ticks[1] - ticks[0])) + 1, 5)
        canvas.y_axis(self.y, _LEFT, _RIGHT, lambda tick: f"{tick:.{digits}g}", "")
        for part, anchor in enumerate(("start", "middle", "middle", "end")):
            x = _LEFT + (_RIGHT - _LEFT) * part / 3
            canvas.line([(x, _BOTTOM), (x, _BOTTOM + 5)], INK, 1)
            canvas.text(x, _BOTTOM + 16, _when(self.start + (self.end - self.start) * part // 3), anchor)
        canvas.text((_LEFT + _RIGHT) / 2, _BOTTOM + 36, "UTC", "middle")

    def _trace(self, canvas: Canvas, low: Floats, high: Floats, colour: str) -> None:
        """The line breaks where data is missing."""
        known = np.flatnonzero(~np.isnan(low))
        steps = np.diff(self.columns[known])
        for run in np.split(known, np.flatnonzero(steps > 5 * np.median(steps)) + 1) if len(steps) else [known]:
            points = [(float(self.columns[n]), self.y(side[n])) for n in run for side in (low, high)]
            if points:
                canvas.line([*points, (points[-1][0] + 1, points[-1][1])], colour, 1)

    def _incidents(self, canvas: Canvas, starts: Integers, ends: Integers, tiers: Integers) -> None:
        """Incidents that start in one column share a mark."""
        shown = np.flatnonzero(ends >= self.start)
        lefts, rights = self._x(starts[shown]).astype(np.int64), self._x(ends[shown])
        for left, place, count in zip(*np.unique(lefts, return_index=True, return_counts=True), strict=True):
            n, right = shown[place], max(rights[place + count - 1], left + 2)
            hint = f"Incident from {_when(starts[n])}, {TIERS[int(tiers[n])]}"
            corners = [(left, _TOP), (right, _TOP), (right, _BOTTOM), (left, _BOTTOM)]
            canvas.area(corners, ORANGE, 0.25, hint + f", and {count - 1} more" * int(count > 1))

    def _signals(self, canvas: Canvas) -> None:
        """The strongest of every few columns. The values carry every signal, and a statistic only its own."""
        rows, strengths = self.result.signal_rows, self.result.signal_strengths
        if self.track.name != "value":
            strengths = self.track.strengths(self.result.band.direction)[rows]
        kept = np.flatnonzero((rows >= self.first) & (strengths > 0))
        xs = self._x(self.result.times[rows[kept]])
        for group in np.split(np.arange(len(kept)), np.flatnonzero(np.diff(xs // 3)) + 1) if len(kept) else ():
            best = group[strengths[kept[group]].argmax()]
            row, strength = rows[kept[best]], strengths[kept[best]]
            hint = f"{_when(self.result.times[row])}: {self.track.statistic[row]:g}, strength {strength:.2f}"
            canvas.dot(xs[best], self.y(self.track.statistic[row]), _RED, hint)


def _row(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{markup_safe(str(cell))}</{tag}>' for cell in cells)}</tr>"


def as_html(result: Evaluation, title: str) -> str:
    total, listed = len(result.breaches.start), result.incidents(_LISTED)
    counts = f"Points: {len(result.times):,}. Signals: {len(result.signal_rows):,}. Incidents: {total:,}."
    parts = [f"<h1>{markup_safe(title)}</h1><p>{counts}</p>", *(chart.svg for chart in charts(result, title))]
    if result.status() == "learning":
        parts.insert(1, f"<p>Nothing was judged: the first {result.band.points_to_learn:,} are the baseline.</p>")
    if listed:
        rows = [_row("th", ("Start (UTC)", "End, with cool-down", "Tier", "Strength", "Signals"))]
        for i in listed:
            rows.append(_row("td", (f"{i.start:%F %T}", f"{i.end:%F %T}", i.tier, f"{i.strength:.2f}", i.signals)))
        heading = "Incidents" if total == len(listed) else f"The last {_LISTED} incidents"
        parts.append(f"<h2>{heading}</h2><table>{''.join(rows)}</table>")
    return page(title, _STYLE, "\n".join(parts))
