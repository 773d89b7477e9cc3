"""What a run is likely to cost, and what it could show, before anything is spent."""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from statistics import NormalDist, fmean

from bobsled.contracts.attempts import Usage
from bobsled.contracts.config import Price
from bobsled.contracts.models import estimate
from bobsled.contracts.names import AgentRole

DISAGREEMENT = 0.25
"""The share of tasks that two pairs are assumed to split on."""
_POWER, _ALPHA = 0.8, 0.05
_BUILDING = Usage(input_tokens=1_000_000, cache_read_tokens=850_000, output_tokens=15_000)
_READING = Usage(input_tokens=250_000, cache_read_tokens=180_000, output_tokens=5_000)


def detectable_gap(tasks: int, arms: int) -> float | None:
    """The gap in success rate that a paired test finds four times in five. None if even a clean sweep would not do."""
    alpha = _ALPHA / max(1, arms * (arms - 1) // 2)
    if 2 * 0.5**tasks > alpha:
        return None
    significant, powerful = NormalDist().inv_cdf(1 - alpha / 2), NormalDist().inv_cdf(_POWER)

    def is_found(gap: float) -> bool:
        split = max(DISAGREEMENT, gap)
        # McNemar's power, less the half task that the exact test gives up.
        return gap * sqrt(tasks) - 1 / sqrt(tasks) >= significant * sqrt(split) + powerful * sqrt(split - gap**2)

    return next((points / 100 for points in range(1, 100) if is_found(points / 100)), 1.0)


def in_words(gap: float | None, tasks: int) -> str:
    count = f"{tasks} task{'s' * (tasks != 1)}"
    if gap is None:
        return f"{count} cannot show any difference between pairs, however large."
    return (
        f"{count} can detect a gap of about {ceil(round(gap * 100, 6))} points four times in five, if pairs split on "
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
