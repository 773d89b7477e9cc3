"""Small suites, made in memory."""

from collections import defaultdict

import pandas

from bobsled.analysis.arms import COLUMNS, KEYS
from bobsled.analysis.scores import Scores
from bobsled.contracts.evals import EvalResult


def frame_of(results):
    return pandas.DataFrame([vars(result) for result in results])


def runs(pair, outcomes, **fields):
    """A result for each character: 1 is resolved, 0 is not, and a space is a task that was not run."""
    runner, model = pair.split("/", 1)
    shared = {"id": "", "suite": "s", "source": "import", "runner": runner, "model": model, **fields}
    return [EvalResult(**shared, task=f"t{n:03}", resolved=o == "1") for n, o in enumerate(outcomes) if o != " "]


def scores_of(*arms):
    groups = defaultdict(list)
    for result in (vars(result) for arm in arms for result in arm):
        groups[tuple(result[key] for key in KEYS)].append(result)
    return Scores.of(found[0] | {name: [one[name] for one in found] for name in COLUMNS} for found in groups.values())
