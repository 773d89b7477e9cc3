"""Who runs next. A run takes its place, its share of the budgets and its exclusive resources all at once, or waits."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bobsled.contracts.config import Budgets, Config
from bobsled.contracts.environments import Demand


@dataclass(frozen=True, eq=False)
class Claim:
    owner: str
    """The change, or other job, that it is for. Owners take turns."""
    repository_id: str
    demand: Demand
    budgets: Budgets


def claim_for(owner: str, repository_id: str, config: Config, environment: str | None = None, places: int = 0) -> Claim:
    """`places` is how many runs at once a person asked for, if more than `max_parallel`."""
    budgets = config.budgets.but(max_parallel=max(places, config.budgets.max_parallel))
    return Claim(owner, repository_id, config.environment(environment).demand(config.resources), budgets)


def claim_on_resources(owner: str, config: Config) -> Claim:
    """For a command that a person waits on: the default environment's exclusive resources, and no run's place."""
    return Claim(owner, owner, config.environment().demand(config.resources), Budgets(max_parallel=sys.maxsize))


class Capacity:
    """Budgets are each repository's own; the names of exclusive resources are the whole machine's."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[Claim] = []
        self._held: list[Claim] = []

    @contextmanager
    def hold(self, claim: Claim) -> Iterator[bool]:
        """Yields whether that took a wait."""
        with self._changed:
            self._waiting.append(claim)
            self._admit()
            waited = claim not in self._held
            self._changed.wait_for(lambda: claim in self._held)
        try:
            yield waited
        finally:
            self.release(claim)

    def release(self, claim: Claim) -> None:
        """Harmless when repeated, so a run that comes back late frees nothing that another holds by then."""
        with self._changed:
            if claim in self._held:
                self._held.remove(claim)
                # Its owner's other runs go to the back, so that changes alternate.
                self._waiting.sort(key=lambda other: other.owner == claim.owner)
                self._admit()

    def _admit(self) -> None:
        while claim := self._next():
            self._waiting.remove(claim)
            self._held.append(claim)
        self._changed.notify_all()

    def _next(self) -> Claim | None:
        """The owner with the fewest runs goes first. What a claim waits for is kept from those behind it."""
        taken = {name for held in self._held for name in held.demand.exclusive}
        full: set[str] = set()
        for claim in sorted(self._waiting, key=lambda claim: sum(held.owner == claim.owner for held in self._held)):
            if taken.isdisjoint(claim.demand.exclusive) and claim.repository_id not in full:
                if self._fits(claim):
                    return claim
                full.add(claim.repository_id)
            taken |= claim.demand.exclusive
        return None

    def _fits(self, claim: Claim) -> bool:
        budgets = claim.budgets
        demands = [each.demand for each in (*self._held, claim) if each.repository_id == claim.repository_id]
        return len(demands) == 1 or (
            len(demands) <= budgets.max_parallel
            and round(sum(demand.cpu for demand in demands), 6) <= (budgets.cpu or float("inf"))
            and sum(demand.memory_mb for demand in demands) <= (budgets.memory_mb or float("inf"))
        )
