"""Numbers as every view spells them."""

from collections.abc import Sequence

SIMULATED = "These results are simulated: no model was called, and they say nothing about a real one."
ESTIMATED = "Costs marked ~ include estimates from tokens at list prices."
MIXED_VERSIONS = "Benchmark versions differ, so a difference across versions may come from the benchmark."


def percent(rate: float | None) -> str:
    return "unknown" if rate is None else f"{rate:.1%}"


def points(diff: float) -> str:
    return f"{round(diff * 100, 1) + 0:+.1f}"


def dollars(amount: float | None, *, estimated: bool = False) -> str:
    if amount is None:
        return "unknown"
    return "~" * estimated + (f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}")


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.4f}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
