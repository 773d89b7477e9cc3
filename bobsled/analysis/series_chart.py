"""A metric against time."""

from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bobsled.analysis.plotting import BLUE, GREY, WIDTH, Canvas, Chart, Scale

_LEFT, _RIGHT, _TOP, _BOTTOM = 76, WIDTH - 56, 44, 230
_MOST_DOTS = 120
# A line across a longer gap than this many usual ones would show data that is not there.
_GAP = 5


def series_chart(title: str, times: NDArray[np.int64], values: NDArray[np.float64]) -> Chart:
    """`times` are microseconds since 1970, oldest first."""
    canvas = Canvas(title, _BOTTOM + 44)
    if not len(times):
        canvas.text(WIDTH / 2, (_TOP + _BOTTOM) / 2, "No points", "middle", GREY)
        return canvas.chart()
    y = Scale([float(values.min()), float(values.max())], _BOTTOM, _TOP)
    canvas.y_axis(y, _LEFT, _RIGHT, lambda value: f"{value:,.6g}", "")
    span = int(times[-1] - times[0])
    for share in np.linspace(0, 1, 5) if span else (0.5,):
        moment = datetime.fromtimestamp((times[0] + share * span) / 1e6, UTC)
        form = "%d %b %Y" if span > 8 * 86400e6 else "%d %b %H:%M" if span > 600e6 else "%H:%M:%S"
        canvas.text(_LEFT + share * (_RIGHT - _LEFT), _BOTTOM + 14, moment.strftime(form), "middle")
    canvas.text((_LEFT + _RIGHT) / 2, _BOTTOM + 32, "UTC", "middle")
    xs = _LEFT + ((times - times[0]) / span if span else np.full(len(times), 0.5)) * (_RIGHT - _LEFT)
    if len(times) <= _MOST_DOTS:
        for x, value in zip(xs, values, strict=True):
            canvas.dot(x, y(value), BLUE, f"{value:,.6g}")
        return canvas.chart()
    steps = np.diff(xs)
    gaps = np.flatnonzero(steps > max(_GAP * float(np.median(steps)), 2)) + 1
    for start, end in pairwise([0, *gaps, len(xs)]):
        canvas.line([(x, y(value)) for x, value in _outline(xs[start:end], values[start:end])], BLUE, 1)
    return canvas.chart()


def _outline(xs: NDArray[np.float64], values: NDArray[np.float64]) -> list[tuple[float, float]]:
    """The lowest and the highest value of each pixel, so that no spike is thinned away."""
    pixels, starts = np.unique(xs.astype(int), return_index=True)
    ends = zip(pixels, np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts), strict=True)
    return [point for pixel, low, high in ends for point in ((pixel, low), (pixel + 0.9, high))]
