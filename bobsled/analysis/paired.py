"""The difference between two arms on the tasks that they share."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from bobsled.analysis.intervals import Z, newcombe, tango

Floats = NDArray[np.float64]
_FEW_DISAGREEMENTS = 30
_POWER = 0.8


@dataclass(frozen=True)
class Paired:
    n: int
    diff: float
    ci_low: float
    ci_high: float
    p_value: float


def paired(a: Mapping[str, float], b: Mapping[str, float]) -> Paired | None:
    """`a` minus `b`, each giving a task's mean score. None if they share no task."""
    shared = sorted(a.keys() & b.keys())
    return difference(*(np.array([arm[task] for task in shared], dtype=float) for arm in (a, b))) if shared else None


def is_binary(*scores: Floats) -> bool:
    return all((score == np.rint(score)).all() for score in scores)


def difference(a: Floats, b: Floats) -> Paired:
    """Exact McNemar with Newcombe's interval for single outcomes; a paired t-test for averaged repeats."""
    from scipy.special import bdtr, stdtr, stdtrit  # The control plane imports this module, and seldom calls it.

    gaps, n = a - b, len(a)
    diff, wins, losses = float(gaps.mean()), int((gaps > 1e-12).sum()), int((gaps < -1e-12).sum())
    p_value = min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1.0)
    low = high = diff
    if is_binary(a, b):
        both = int(a @ b)
        low, high = newcombe(both, wins, losses, n - both - wins - losses)
    elif np.ptp(gaps) > 1e-12:
        error = float(gaps.std(ddof=1)) / sqrt(n)
        half = float(stdtrit(n - 1, 0.975)) * error
        low, high, p_value = diff - half, diff + half, 2 * float(stdtr(n - 1, -abs(diff) / error))
    # Both intervals shrink too far when the arms seldom disagree, which is just when a promotion leans on them.
    if wins + losses < _FEW_DISAGREEMENTS:
        wide = tango(float(gaps.clip(min=0).sum()), -float(gaps.clip(max=0).sum()), n)
        low, high = min(low, wide[0]), max(high, wide[1])
    # This share of tasks could go wholly the other way without one of them having been drawn.
    unseen = Z**2 / (n + Z**2)
    low, high = min(low, diff - unseen * (1 + diff)), max(high, diff + unseen * (1 - diff))
    return Paired(n, diff, max(low, -1.0), min(high, 1.0), p_value)


def tasks_to_tell(a: Floats, b: Floats, gap: float, alpha: float) -> int:
    """How many tasks in all would show a true gap of this size four times in five."""
    # One win and one loss are added, so that a few tasks with no disagreement do not promise a cheap answer.
    spread = float(((a - b) ** 2).sum() + 2) / (len(a) + 2)
    quantile = NormalDist().inv_cdf
    return ceil(
        (quantile(1 - alpha / 2) * sqrt(spread) + quantile(_POWER) * sqrt(max(spread - gap**2, 0))) ** 2 / gap**2
    )
