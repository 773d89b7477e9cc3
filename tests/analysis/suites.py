"""Small suites, made in memory."""

import pandas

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
    return Scores.of(frame_of(result for arm in arms for result in arm))
