"""What every rule produces: a statistic, and the limits that it must stay within."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# Differences this small, relative to the limit, come from rounding.
_ROUNDING = 1e-12
# Some exporters send the largest float for "unknown", and a record cannot hold infinity.
_STRONGEST = 1e12


@dataclass(frozen=True)
class Track:
    """Arrays have one entry for each point. NaN is a statistic or a limit that does not exist there."""

    name: str
    statistic: Floats
    center: Floats
    lower: Floats
    upper: Floats

    def strengths(self, direction: str) -> Floats:
        """0 within the limits. Beyond one, the distance from the center as a multiple of that limit's."""
        found = np.zeros(len(self.statistic))
        for side, limits, beyond in (("above", self.upper, np.greater), ("below", self.lower, np.less)):
            if direction in (side, "both"):
                rows = np.flatnonzero(beyond(self.statistic, limits))
                limit = limits[rows]
                excess, width, size = abs(self.statistic[rows] - limit), abs(limit - self.center[rows]), abs(limit)
                # A metric that never varied has no width. The least change must not count as infinitely strong.
                unit = np.where(width > size * _ROUNDING, width, np.where(size > 0, size, 1))
                found[rows] = np.where(excess > size * _ROUNDING, np.fmin(1 + excess / unit, _STRONGEST), 0)
        return found


def level(value: float | None, like: Floats) -> Floats:
    return np.broadcast_to(np.float64(np.nan if value is None else value), like.shape)
