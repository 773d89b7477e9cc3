"""The default rule: a breach is well outside what the metric has done more than once, lately.

It assumes no distribution, so skew, regular spikes and daily cycles all fall inside the envelope. History is kept as
the extremes of blocks, an hour each, and a block's limits come only from the blocks before it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bobsled.analysis.bands.track import Floats, Integers, Track
from bobsled.contracts.bands import Band

_HOUR = 3600 * 10**6
_DAY = 24
_MEAN_OF = 12
_MEMORY = 8 * _DAY
# A little under a day, so that a nightly job counts though its hour wanders.
_APART = 20
_RECENT_RANK = 3
_GROWTH = 1.25


def envelope(times: Integers, values: Floats, band: Band) -> list[Track]:
    starts = _block_starts(times, band.baseline)
    sizes = np.diff(starts, append=len(values))
    center = _recent_median(np.add.reduceat(values, starts) / sizes)
    # Few points have shown little of the tails, and the first days have not shown the daily cycle twice.
    days = (times[starts] - times[0]) / (_DAY * _HOUR)
    margin = band.margin * (1 + 100 / np.maximum(starts, 1) + 2 * np.clip(3 - days, 0, 1))
    learning = int(np.searchsorted(starts, band.baseline))
    tracks = []
    for name, statistic in (("value", values), (f"mean of {_MEAN_OF}", _trailing_mean(values))):
        high = _usual_high(np.fmax.reduceat(statistic, starts), center, learning)
        low = -_usual_high(-np.fmin.reduceat(statistic, starts), -center, learning)
        limits = center.copy(), _lower_limit(low, center, margin), high + margin * (high - center)
        for limit in limits:
            limit[:learning] = np.nan
            if statistic is not values:
                limit[starts < 4 * _MEAN_OF] = np.nan
        tracks.append(Track(name, statistic, *(np.repeat(limit, sizes) for limit in limits)))
    return tracks


def _block_starts(times: Integers, baseline: int) -> Integers:
    """Hours with no point make no block. The first hours are cut finer, so that a new, fast metric soon has a past."""
    hours = (times - times[0]) // _HOUR
    early = (baseline * _GROWTH ** np.arange(-8, 40)).astype(np.int64)
    early = early[(early < np.searchsorted(hours, 4)) | (early == baseline)]
    later = np.flatnonzero(hours[1:] != hours[:-1]) + 1
    is_start = np.zeros(len(times), bool)
    is_start[0] = is_start[later] = is_start[early[early < len(times)]] = True
    return np.flatnonzero(is_start)


def _trailing_mean(values: Floats) -> Floats:
    means = np.full(len(values), np.nan)
    if len(values) >= _MEAN_OF:
        means[_MEAN_OF - 1 :] = np.einsum("ij->i", sliding_window_view(values, _MEAN_OF)) / _MEAN_OF
    return means


def _before(blocks: Floats, count: int, missing: float = -np.inf) -> Floats:
    """For each block, the `count` blocks before it."""
    return sliding_window_view(np.concatenate((np.full(count, missing), blocks[:-1])), count)


def _recent_median(means: Floats) -> Floats:
    known = np.minimum(np.arange(len(means)), _DAY)
    medians: Floats = np.sort(_before(means, _DAY, np.nan))[np.arange(len(means)), known // 2]
    return medians


def _ranked(windows: Floats, rank: int) -> Floats:
    """The `rank`-th highest of each row. Sorting the rows would take several times as long."""
    best = np.full((rank, len(windows)), -np.inf)
    for column in windows.T:
        for place in range(rank - 1, 0, -1):
            np.maximum(best[place], np.minimum(best[place - 1], column), out=best[place])
        np.maximum(best[0], column, out=best[0])
    found: Floats = best[-1]
    return found


def _highest(blocks: Floats, nearest: int, farthest: int) -> Floats:
    """For each block, the highest of those from `nearest` to `farthest` before it."""
    found: Floats = np.concatenate((np.full(nearest, -np.inf), blocks))[: len(blocks)]
    covered, count = 1, farthest - nearest + 1
    while step := min(covered, count - covered):
        found[step:] = np.fmax(found[step:], found[:-step])
        covered += step
    return found


def _reached_twice(highs: Floats) -> Floats:
    return _highest(np.minimum(highs, _highest(highs, _APART, _MEMORY)), 1, _MEMORY)


def _usual_high(highs: Floats, center: Floats, learning: int) -> Floats:
    """The highest level reached on two different days, or in several recent hours, or in the baseline."""
    highs = np.where(np.isnan(highs), -np.inf, highs)
    # Measured from the center of its day, a height also carries over to a metric that grows or has shifted.
    carried = center + _reached_twice(np.fmax(highs - center, -np.inf))
    usual: Floats = np.fmax.reduce(
        [center, _reached_twice(highs), carried, _ranked(_before(highs, _DAY), _RECENT_RANK)]
    )
    # The baseline is normal by definition, so once is enough, for as long as anything else is remembered.
    young = slice(learning, learning + _MEMORY)
    usual[young] = np.maximum(usual[young], highs[:learning].max())
    return usual


def _lower_limit(low: Floats, center: Floats, margin: Floats) -> Floats:
    """For a positive metric the margin is a ratio, so that a fall to zero is always beyond it."""
    positive = low > 0
    ratio = np.divide(low, center, out=np.ones_like(low), where=positive)
    return np.where(positive, low * ratio**margin, low - margin * (center - low))
