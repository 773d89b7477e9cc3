"""The binomial and Student's t distributions. Importing scipy for them would take longer than a whole comparison."""

from functools import cache
from math import comb, exp, lgamma, log, log1p, pi, sqrt

from bobsled.analysis.intervals import Z

_PRECISION = 1e-14
_MOST_STEPS = 10_000


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value, if wins and losses are equally likely."""
    n, k = wins + losses, min(wins, losses)
    total, ways = 0, comb(n, k)
    # Terms only shrink, so the sum stops once they are too small for a float to show.
    while ways > total >> 64:
        total, ways, k = total + ways, ways * k // (n - k + 1), k - 1
    return min(2 * total / (1 << n), 1.0)


def t_test(t: float, df: int) -> float:
    """The two-sided p-value, which is the regularized incomplete beta function at df / (df + t²)."""
    if (square := t * t) < _PRECISION**2:
        return 1.0
    a, b, x, rest = df / 2, 0.5, df / (df + square), square / (df + square)
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) - a * log1p(square / df) + b * log(rest))
    # The fraction converges quickly only on this side; the other is its mirror image.
    if x < (a + 1) / (a + b + 2):
        return front / (a * _continued_fraction(a, b, x))
    return 1 - front / (b * _continued_fraction(b, a, rest))


def _continued_fraction(a: float, b: float, x: float) -> float:
    """The incomplete beta function's 1 + d₁ / (1 + d₂ / (1 + …)), by Lentz's method."""
    value, above, below = 1.0, 1.0, 0.0
    for step in range(1, _MOST_STEPS):
        m = step // 2
        d = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x / ((a + step - 1) * (a + step))
        above, below = 1 + d / above, 1 / (1 + d * below)
        value *= above * below
        if step % 2 and abs(above * below - 1) < _PRECISION:
            break
    return value


@cache
def t_critical(df: int) -> float:
    """The half-width of a 95% interval, in standard errors. Newton's method climbs to it from the normal's."""
    t, peak = Z, exp(lgamma((df + 1) / 2) - lgamma(df / 2)) / sqrt(df * pi)
    for _ in range(_MOST_STEPS):
        step = (t_test(t, df) - 0.05) / (2 * peak * exp(-(df + 1) / 2 * log1p(t * t / df)))
        t += step
        if abs(step) < 1e-9:
            break
    return t
