"""What a run is likely to cost, and what it could show, before anything is spent."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from math import exp, lgamma, log, sqrt
from statistics import fmean

from bobsled.contracts.attempts import Usage
from bobsled.contracts.config import Price
from bobsled.contracts.models import estimate
from bobsled.contracts.names import AgentRole

DISAGREEMENT = 0.25
"""The share of tasks that two pairs are assumed to split on."""
_POWER, _ALPHA = 0.8, 0.05
_MOST_EXACT = 400
_BUILDING = Usage(input_tokens=1_000_000, cache_read_tokens=850_000, output_tokens=15_000)
_READING = Usage(input_tokens=250_000, cache_read_tokens=180_000, output_tokens=5_000)


@cache
def detectable_gap(tasks: int, arms: int) -> float | None:
    """The gap in success rate that the exact McNemar test finds four times in five. None if no gap would do."""
    if tasks > _MOST_EXACT:
        return max(0.01, round((detectable_gap(_MOST_EXACT, arms) or 1) * sqrt(_MOST_EXACT / tasks), 2))
    alpha = _ALPHA / max(1, arms * (arms - 1) // 2)
    points = bisect_left(range(1, 101), _POWER, key=lambda point: _power(point / 100, tasks, alpha)) + 1
    return points / 100 if points <= 100 else None


def _power(gap: float, tasks: int, alpha: float) -> float:
    split = max(DISAGREEMENT, gap)
    power = 0.0
    for disputed, chance in enumerate(_binomial(tasks, split)):
        if chance > 1e-6:
            significant = bisect_right(list(accumulate(_binomial(disputed, 0.5))), alpha / 2)
            power += chance * sum(_binomial(disputed, (split - gap) / 2 / split)[:significant])
    return power


def _binomial(n: int, p: float) -> list[float]:
    """Written out because every estimate would otherwise load scipy into the control plane."""
    if p in (0, 1):
        return [float(k == n * p) for k in range(n + 1)]
    ways = (lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) for k in range(n + 1))
    return [exp(logged + k * log(p) + (n - k) * log(1 - p)) for k, logged in enumerate(ways)]


def in_words(gap: float | None, tasks: int) -> str:
    count = f"{tasks} task{'s' * (tasks != 1)}"
    if gap is None:
        return f"{count} cannot show any difference between pairs, however large."
    return (
        f"{count} can detect a gap of about {gap * 100:.0f} points four times in five, if pairs split on "
        f"{max(gap, DISAGREEMENT):.0%} of tasks. Repeats are not more tasks."
    )


def cost_of_one(
    role: AgentRole, model: str, seen: Sequence[float], prices: Mapping[str, Price]
) -> tuple[float | None, str]:
    """The likely cost of one try, and what that rests on."""
    if seen:
        return fmean(seen), f"the mean of {len(seen)} earlier"
    usage = _BUILDING if role == "build" else _READING
    if (cost := estimate(model, usage, prices)) is None:
        return None, "no list price and no earlier run"
    return cost, f"a guess: list prices for {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
