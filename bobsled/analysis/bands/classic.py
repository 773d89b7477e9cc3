"""Fixed limits, and the control charts of the NIST/SEMATECH e-Handbook, section 6.3.2."""

from math import sqrt

import numpy as np

from bobsled.analysis.bands.track import Floats, Track, level
from bobsled.contracts.bands import Band

_MOVING_RANGE_PER_SIGMA = 1.128
# So many of the last so many points lie beyond so many sigmas, on one side.
_RUNS = ((2, 3, 2), (4, 5, 1), (8, 8, 0))


def center_and_sigma(values: Floats, band: Band) -> tuple[float, float]:
    baseline, center, sigma = values[: band.baseline], band.center, band.sigma
    if center is None:
        # Summed as differences, the mean of a constant is exactly that constant.
        center = float(baseline[0] + np.mean(baseline - baseline[0]))
    if sigma is None:
        sigma = float(np.mean(abs(np.diff(baseline)))) / _MOVING_RANGE_PER_SIGMA
    return center, sigma


def _around(name: str, statistic: Floats, center: float, width: float) -> Track:
    return Track(name, statistic, *(level(center + side * width, statistic) for side in (0, -1, 1)))


def fixed(values: Floats, band: Band) -> list[Track]:
    return [Track("value", values, level(None, values), level(band.min, values), level(band.max, values))]


def three_sigma(values: Floats, band: Band) -> list[Track]:
    center, sigma = center_and_sigma(values, band)
    return [_around("value", values, center, 3 * sigma)]


def runs(values: Floats, band: Band) -> Floats:
    """1 where a point completes one of the Western Electric runs, else 0."""
    center, sigma = center_and_sigma(values, band)
    found = np.zeros(len(values), bool)
    for sign in {"above": (1,), "below": (-1,), "both": (1, -1)}[band.direction]:
        distance = sign * (values - center)
        for needed, among, sigmas in _RUNS:
            beyond = distance > sigmas * sigma
            count = beyond.astype(np.int8)
            for back in range(1, among):
                count[back:] += beyond[:-back]
            found |= beyond & (count >= needed)
    return found.astype(np.float64)


def _after_baseline(statistic: Floats, band: Band) -> Floats:
    return np.concatenate((np.full(band.points_to_learn, np.nan), statistic))


def ewma(values: Floats, band: Band) -> list[Track]:
    center, sigma = center_and_sigma(values, band)
    average = band.weight * (values[band.points_to_learn :] - center)
    # Each pass doubles how far back the sums reach, until what is left has no weight.
    reach, decay = 1, 1 - band.weight
    while reach < len(average) and decay > 1e-18:
        average[reach:] += decay * average[:-reach]
        reach, decay = 2 * reach, decay * decay
    width = 3 * sigma * sqrt(band.weight / (2 - band.weight))
    return [_around("weighted average", _after_baseline(center + average, band), center, width)]


def cusum(values: Floats, band: Band) -> list[Track]:
    """The lower sum is charted downwards."""
    center, sigma = center_and_sigma(values, band)
    tracks = []
    for name, sign in (("upper sum", 1), ("lower sum", -1)):
        walk = np.cumsum(sign * (values[band.points_to_learn :] - center) - band.slack * sigma)
        # A sum that never goes below zero is the walk's height above its lowest point so far.
        height = walk - np.minimum(np.minimum.accumulate(walk), 0)
        # With no spread, any sum is a breach, and the center is the only measure of how strong.
        unit = 1 if sigma else abs(center) or 1
        tracks.append(_around(name, _after_baseline(sign * height / unit, band), 0, band.threshold * sigma))
    return tracks
