"""Dropping clear losers early, with a test that may be looked at after every task.

For each two arms a gambler bets, task by task, that the first beats the second. If it is really no better, the
gambler's wealth is a supermartingale that starts at 1, and so is any sum of such wealths, suitably scaled. Of K arms,
one is dropped when the wealth won against it reaches K / ALPHA. By Ville's inequality the best arm is then dropped with
a probability of at most ALPHA * (K - 1) / K, however often one looks. Among equal arms a winner needs K - 1 such
errors, so by Markov's inequality one is named with a probability of at most ALPHA. Tasks must come in random order.
"""

from collections.abc import Mapping, Sequence

import numpy as np

ALPHA = 0.05
# The best stake depends on the gap, which is unknown, so the wealth is spread over several.
_STAKES = np.array([0.3, 0.5, 0.7, 0.9])


class Race:
    def __init__(self, arms: Sequence[str], tasks: int) -> None:
        self._arms = list(arms)
        self._left = tasks
        self._log_wealth = np.zeros((len(arms), len(arms), len(_STAKES)))
        self._lead = np.zeros((len(arms), len(arms)))
        self._in = np.ones(len(arms), dtype=bool)

    def add(self, scores: Mapping[str, float]) -> None:
        """One task's score, from 0 to 1, for each arm still in. An arm with no result on it is left out."""
        self._left -= 1
        score = np.where(self._in, [scores.get(arm, np.nan) for arm in self._arms], np.nan)
        gap = np.nan_to_num(score[:, None] - score)
        self._lead += gap
        self._log_wealth += np.log1p(gap[..., None] * _STAKES)
        wealth = np.exp(np.minimum(self._log_wealth, 100)).mean(axis=2)
        np.fill_diagonal(wealth, 0)
        staying = self._in & (wealth.sum(axis=0) < len(self._arms) / ALPHA)
        if staying.any():
            self._in = staying

    @property
    def alive(self) -> list[str]:
        return [arm for arm, is_in in zip(self._arms, self._in, strict=True) if is_in]

    @property
    def winner(self) -> str | None:
        """The arm that outlasted every other. A race that runs out of tasks first has none."""
        return self.alive[0] if self._in.sum() == 1 < len(self._arms) else None

    @property
    def leader(self) -> str:
        """The arm that is ahead among those still in. It is the one to pick, but it is not shown to be the best."""
        return self.alive[int(self._lead[self._in][:, self._in].sum(axis=1).argmax())]

    @property
    def finished(self) -> bool:
        return self.winner is not None or self._left <= 0
