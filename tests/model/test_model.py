"""The workflow against its invariants. A step is one command put to `decide`, whether it is accepted or refused."""

import os
from collections import Counter
from functools import cache
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from bobsled.workflow import table
from tests.model.machine import Workflow

SOAK = os.environ.get("BOBSLED_SOAK") == "1"
STEPS = 1_000_000 if SOAK else 50_000
AT_LEAST_PER_100_000_STEPS = {
    "landings": 400,
    "deploys": 200,
    "landings on a queued approval": 20,
    "unverified merges": 20,
    "parallel starts": 100,
    "regression tests proven": 50,
    "task repairs": 50,
    "late results": 500,
    "restarts": 100,
    "refused": 5000,
}
_SHRINK = [Phase.shrink] * (os.environ.get("BOBSLED_MODEL_SHRINK") != "0")
_BATCH = settings(
    max_examples=10, stateful_step_count=12, phases=[Phase.generate, *_SHRINK], report_multiple_bugs=False,
    deadline=None, database=None, suppress_health_check=list(HealthCheck),
)  # fmt: skip

pytestmark = pytest.mark.timeout(3600 if SOAK else 600)


@cache
def explore():
    counts, batches = Counter(), count()
    while counts["steps"] < STEPS:
        run_state_machine_as_test(seed(next(batches))(lambda: Workflow(counts)), settings=_BATCH)
    return counts


def taken(counts, row):
    made = (key for key in counts if key[:2] == ("transition", row.trigger))
    return sum(counts[key] for key in made if key[2] in row.sources and key[3] in row.targets)


def test_the_invariants_hold():
    counts = explore()
    print("", *(f"{number:>9,} {name}" for name, number in counts.most_common() if isinstance(name, str)), sep="\n")
    print(*(f"{counts[key]:>9,} {' '.join(key)}" for key in sorted(k for k in counts if len(k) == 2)), sep="\n")
    print(
        *(
            f"{taken(counts, row):>9,} {row.trigger} from {row.sources[0]}" + "..." * (len(row.sources) > 1)
            for row in table.TRANSITIONS
        ),
        sep="\n",
    )


def test_it_reaches_the_deep_states_and_takes_every_transition():
    counts = explore()
    rates = {name: counts[name] * 100_000 / counts["steps"] for name in AT_LEAST_PER_100_000_STEPS}
    assert not {name: rate for name, rate in rates.items() if rate < AT_LEAST_PER_100_000_STEPS[name]}
    assert not [(row.trigger, row.sources) for row in table.TRANSITIONS if not taken(counts, row)]
