"""95% intervals for rates and for differences of paired rates, and Holm's correction."""

from collections.abc import Sequence
from math import sqrt

Z = 1.959963984540054
Interval = tuple[float, float]


def wilson(successes: float, n: int) -> Interval:
    rate = successes / n
    centre, half = successes + Z**2 / 2, Z * sqrt(max(n * rate * (1 - rate), 0) + Z**2 / 4)
    return min(max((centre - half) / (n + Z**2), 0), rate), max(min((centre + half) / (n + Z**2), 1), rate)


def wald(only_a: int, only_b: int, n: int) -> Interval:
    diff, half = (only_a - only_b) / n, Z * sqrt(only_a + only_b - (only_a - only_b) ** 2 / n) / n
    return diff - half, diff + half


def newcombe(both: int, only_a: int, only_b: int, neither: int) -> Interval:
    """Newcombe's method 10 (1998): two Wilson intervals, joined by a continuity-corrected correlation."""
    n = both + only_a + only_b + neither
    a, b = both + only_a, both + only_b
    agreement = float(both * neither - only_a * only_b)
    corrected = max(agreement - n / 2, 0) if agreement > 0 else agreement
    phi = corrected / sqrt(margins) if (margins := a * (n - a) * b * (n - b)) else 0
    (a_low, a_high), (b_low, b_high) = wilson(a, n), wilson(b, n)

    def joined(x: float, y: float) -> float:
        return sqrt(max(x * x - 2 * phi * x * y + y * y, 0))

    diff = (a - b) / n
    return diff - joined(a / n - a_low, b_high - b / n), diff + joined(a_high - a / n, b / n - b_low)


def tango(wins: float, losses: float, n: int) -> Interval:
    """Tango's score interval (1998). It keeps its coverage when few tasks, or none, tell two arms apart."""
    return _tango_low(wins, losses, n), -_tango_low(losses, wins, n)


def _tango_low(wins: float, losses: float, n: int) -> float:
    low, high = -1.0, (wins - losses) / n
    for _ in range(40):
        gap = (low + high) / 2
        b = (2 * n - wins + losses) * gap - wins - losses
        losing = (sqrt(max(b * b + 8 * n * losses * gap * (1 - gap), 0)) - b) / (4 * n)
        rejected = wins - losses - n * gap > Z * sqrt(max(n * (2 * losing + gap * (1 - gap)), 0))
        low, high = (gap, high) if rejected else (low, gap)
    return low


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(p_values[index] * (len(p_values) - rank), 1.0))
    return adjusted
