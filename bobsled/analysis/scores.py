"""A suite's results as matrices of arms by tasks. Repeats of a task are averaged here, once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bobsled.analysis.arms import KEYS, MEASURES, Arm
from bobsled.analysis.paired import Floats

Json = dict[str, Any]
COST_COVERAGE = 0.95
_QUALIFIERS = ("role", "benchmark_version", "variant", "prompt")


@dataclass(frozen=True)
class Scores:
    """Each matrix has a row for each arm and a column for each task, with NaN for what is unknown."""

    arms: list[Arm]
    labels: list[str]
    tasks: list[str]
    means: dict[str, Floats]
    runs: list[Json]
    """Each arm's results, as a list for each of `arms.COLUMNS`."""

    @classmethod
    def of(cls, groups: Iterable[Json]) -> Self:
        """A group has an arm's `KEYS`, and its results as lists."""
        runs = sorted(groups, key=lambda group: [(group[key] is None, group[key]) for key in KEYS])
        arms = [Arm(*(group[key] for key in KEYS)) for group in runs]
        tasks = sorted(set().union(*(group["task"] for group in runs)))
        place = {task: column for column, task in enumerate(tasks)}
        columns = [np.array([place[task] for task in group["task"]]) for group in runs]
        means = {
            name: np.array([_means(group[name], own, len(tasks)) for group, own in zip(runs, columns, strict=True)])
            for name in MEASURES
        }
        return cls(arms, _labels(arms), tasks, means, runs)

    @property
    def resolved(self) -> Floats:
        return self.means["resolved"]

    @property
    def cost(self) -> Floats:
        return self.means["cost_usd"]

    def ran(self, index: int) -> int:
        """How many tasks the arm has a result for."""
        return int((~np.isnan(self.resolved[index])).sum())

    def identity(self, index: int) -> Json:
        return vars(self.arms[index]) | {"pair": self.arms[index].pair, "label": self.labels[index]}

    def evidence(self, among: Sequence[int]) -> list[int]:
        """The arms that a conclusion may rest on: the live ones, unless all are simulated."""
        return [index for index in among if not self.arms[index].simulated] or list(among)


def _means(results: list[float | None], columns: NDArray[np.int64], size: int) -> Floats:
    means = np.full(size, np.nan)
    # Most suites lack several of the measures altogether.
    if results.count(None) < len(results):
        values = np.array(results, float)
        known = ~np.isnan(values)
        counts = np.bincount(columns[known], minlength=size)
        np.divide(np.bincount(columns[known], values[known], size), counts, out=means, where=counts > 0)
    return means


def known_mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _labels(arms: list[Arm]) -> list[str]:
    """The pair, then whatever conditions differ within the suite."""
    varying = [name for name in _QUALIFIERS if len({getattr(arm, name) for arm in arms}) > 1]
    named = [(arm.pair, *filter(None, (getattr(arm, name) for name in varying))) for arm in arms]
    wordings = defaultdict(set)
    for name, arm in zip(named, arms, strict=True):
        wordings[name, arm.simulated].add(arm.prompt_digest)
    labels = []
    for name, arm in zip(named, arms, strict=True):
        pair, *conditions = name
        if arm.prompt_digest and len(wordings[name, arm.simulated]) > 1:
            conditions.append(f"instructions {arm.prompt_digest[:8]}")
        labels.append(pair + f" ({', '.join(conditions)})" * bool(conditions) + " [simulated]" * arm.simulated)
    return labels
