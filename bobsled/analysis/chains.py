"""Choosing an escalation chain on some tasks, and scoring it on others.

Figures are expected values. A step's failure reaches the next step unless the checks miss it, in which case it is
accepted and stays unresolved. Correct work is never rejected, and checking is free.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bobsled.analysis.paired import Floats

Chain = tuple[int, ...]
Mask = NDArray[np.bool_]
FOLDS = 5
_TOLERANCE = 1e-9


class Training:
    """What every chain of up to three arms, cheapest first, would have done on the training tasks."""

    def __init__(self, resolved: Floats, cost: Floats, training: Mask, may_follow: Mask, longest: int) -> None:
        known = ~np.isnan(cost)
        seen = known & training
        # With a handful of tasks, an arm's only known costs may be held out.
        basis = np.where(seen.any(axis=1, keepdims=True), seen, known)
        typical = np.where(basis, cost, 0).sum(axis=1) / basis.sum(axis=1)
        self._resolved, self._cost = resolved, np.where(known, cost, typical[:, None])
        self._order = np.argsort(typical, kind="stable")
        solved, spent = (matrix[self._order][:, training] for matrix in (self._resolved, self._cost))
        self._follows = np.triu(may_follow[np.ix_(self._order, self._order)], 1)
        # Entry [i, j, k] of the third total is what arm k adds on the tasks that i and j both failed.
        failed = 1 - solved
        reaches = [np.ones(solved.shape[1]), failed, failed[:, None] * failed][:longest]
        self._solved, self._spent = ([reach @ matrix.T for reach in reaches] for matrix in (solved, spent))
        self._best = int(np.lexsort((self._order, self._spent[0], -self._solved[0].round(9)))[0])

    @property
    def best_single(self) -> Chain:
        return (int(self._order[self._best]),)

    def cheapest_as_good(self, miss_rate: float) -> Chain:
        """The cheapest chain that resolves as many as the best single arm. Ties go to the shorter."""
        follows = self._follows
        allowed = (True, follows, follows[:, :, None] & follows[None] & follows[:, None, :])
        solved = spent = np.zeros(())
        chosen, lowest = self.best_single, np.inf
        for step, (more_solved, more_spent) in enumerate(zip(self._solved, self._spent, strict=True)):
            caught = (1 - miss_rate) ** step
            solved, spent = solved[..., None] + caught * more_solved, spent[..., None] + caught * more_spent
            price = np.where(allowed[step] & (solved >= self._solved[0][self._best] - _TOLERANCE), spent, np.inf)
            if price.min() < lowest - _TOLERANCE:
                places = np.unravel_index(price.argmin(), price.shape)
                chosen, lowest = tuple(int(self._order[place]) for place in places), price.min()
        return chosen

    def run(self, chain: Chain, miss_rate: float) -> tuple[Floats, Floats]:
        """For each task, the chance that the chain resolves it, and what it costs."""
        reach, resolved, cost = np.ones(self._cost.shape[1]), *np.zeros((2, self._cost.shape[1]))
        for arm in chain:
            resolved, cost = resolved + reach * self._resolved[arm], cost + reach * self._cost[arm]
            reach = reach * (1 - self._resolved[arm]) * (1 - miss_rate)
        return resolved, cost


@dataclass(frozen=True)
class HeldOut:
    choices: list[Chain]
    resolved: Floats
    cost: Floats


class CrossValidation:
    """A task's fold is its position modulo five. Each is scored by a choice made on the other four."""

    def __init__(self, resolved: Floats, cost: Floats, may_follow: Mask, longest: int) -> None:
        fold = np.arange(resolved.shape[1]) % FOLDS
        self._held = [fold == number for number in np.unique(fold)]
        self._folds = [Training(resolved, cost, ~held, may_follow, longest) for held in self._held]
        self.whole = Training(resolved, cost, fold >= 0, may_follow, longest)

    def best_single(self) -> HeldOut:
        return self.scored([fold.best_single for fold in self._folds], 0)

    def cascade(self, miss_rate: float) -> HeldOut:
        return self.scored([fold.cheapest_as_good(miss_rate) for fold in self._folds], miss_rate)

    def scored(self, choices: list[Chain], miss_rate: float) -> HeldOut:
        runs = zip(self._folds, self._held, choices, strict=True)
        resolved, cost = np.sum([np.array(fold.run(chain, miss_rate)) * held for fold, held, chain in runs], axis=0)
        return HeldOut(choices, resolved, cost)
