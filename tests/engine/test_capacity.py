"""Who runs next."""

import threading
from contextlib import ExitStack

from bobsled.contracts.config import Budgets
from bobsled.contracts.environments import Demand
from bobsled.engine.capacity import Capacity, Claim
from tests.support.world import until


def claim(owner, *exclusive, repository="r", cores=1, memory=100, **budgets):
    demand = Demand(cpu=cores, memory_mb=memory, exclusive=frozenset(exclusive))
    return Claim(owner, repository, demand, Budgets(**budgets))


class Runs:
    """Claims that are held until they are ended."""

    def __init__(self):
        self.capacity, self.started, self._stack = Capacity(), [], ExitStack()

    def ask(self, *claims):
        for each in claims:
            threading.Thread(target=self._hold, args=(each,), daemon=True).start()
            until(lambda each=each: each in self.started or each in self.capacity._waiting)

    def _hold(self, each):
        self._stack.enter_context(self.capacity.hold(each))
        self.started.append(each)

    def end(self, each):
        self.capacity.release(each)
        until(lambda: all(held in self.started for held in self.capacity._held))


def test_a_change_with_many_tasks_takes_turns_with_the_others():
    runs, big = Runs(), [claim("big", max_parallel=2) for _ in range(5)]
    small = claim("small", max_parallel=2)
    runs.ask(*big, small)
    runs.end(big[0])
    assert runs.started == [big[0], big[1], small]


def test_resources_are_taken_all_or_none_across_repositories():
    runs = Runs()
    first, both = claim("a", "db"), claim("b", "db", "gpu", repository="other")
    behind, unrelated = claim("c", "gpu", repository="other"), claim("d", "printer", repository="other")
    runs.ask(first, both, behind, unrelated)
    assert runs.started == [first, unrelated]
    runs.end(first)
    runs.end(first)
    assert runs.started == [first, unrelated, both]
    runs.end(both)
    assert runs.started[-1] is behind


def test_cpu_and_memory_budgets_hold_back_runs_that_have_a_place():
    for budget in ({"cpu": 4}, {"memory_mb": 250}):
        runs, claims = Runs(), [claim(name, cores=2, max_parallel=8, **budget) for name in "abc"]
        runs.ask(*claims)
        assert runs.started == claims[:2]


def test_a_run_larger_than_the_budget_runs_alone():
    runs, large, small = Runs(), claim("a", memory=900, memory_mb=500), claim("b", memory_mb=500)
    runs.ask(large, small)
    assert runs.started == [large]
