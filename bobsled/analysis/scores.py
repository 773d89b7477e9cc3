"""A suite's results as matrices of arms by tasks. Repeats of a task are averaged here, once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np
import pandas

from bobsled.analysis.paired import Floats

Json = dict[str, Any]
COST_COVERAGE = 0.95
_QUALIFIERS = ("role", "benchmark_version", "variant", "prompt")
_MEASURES = ("resolved", "cost_usd", "seconds", "input_tokens", "output_tokens", "has_bug")


@dataclass(frozen=True)
class Arm:
    """A pair under one set of conditions. Results of different arms are never pooled."""

    runner: str
    model: str
    role: str
    benchmark_version: str | None
    variant: str | None
    prompt: str | None
    prompt_digest: str | None
    simulated: bool

    @property
    def pair(self) -> str:
        return f"{self.runner}/{self.model}"


@dataclass(frozen=True)
class Scores:
    """Each matrix has a row for each arm and a column for each task, with NaN for what is unknown."""

    arms: list[Arm]
    labels: list[str]
    tasks: list[str]
    means: dict[str, Floats]
    rows: list[pandas.DataFrame]

    @classmethod
    def of(cls, results: pandas.DataFrame) -> Self:
        keys = [field.name for field in fields(Arm)]
        groups = results.groupby(keys, dropna=False, sort=True).ngroup().to_numpy()
        rows = [part for _, part in results.groupby(groups)]
        firsts = results.iloc[np.unique(groups, return_index=True)[1]][keys].astype(object).to_numpy()
        arms = [Arm(*row) for row in np.where(pandas.isna(firsts), np.array(None), firsts)]
        columns, tasks = pandas.factorize(results["task"], sort=True)
        cells, shape = groups * len(tasks) + columns, (len(arms), len(tasks))
        means = {name: _means(results[name], cells, shape) for name in _MEASURES}
        return cls(arms, _labels(arms), list(tasks), means, rows)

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
        return asdict(self.arms[index]) | {"pair": self.arms[index].pair, "label": self.labels[index]}

    def evidence(self, among: Sequence[int]) -> list[int]:
        """The arms that a conclusion may rest on: the live ones, unless all are simulated."""
        return [index for index in among if not self.arms[index].simulated] or list(among)


def _means(column: "pandas.Series[Any]", cells: Any, shape: tuple[int, int]) -> Floats:
    values = column.astype("Float64").to_numpy(dtype=float, na_value=np.nan)
    known, size = ~np.isnan(values), shape[0] * shape[1]
    totals, counts = np.bincount(cells[known], values[known], size), np.bincount(cells[known], minlength=size)
    means: Floats = np.divide(totals, counts, out=np.full(size, np.nan), where=counts > 0)
    return means.reshape(shape)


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
