"""How much of a sweep runs: a seeded sample, or under BOBSLED_SOAK=1 the whole."""

import copy
import os
import random

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SOAK = os.environ.get("BOBSLED_SOAK") == "1"
GONE = object()
WILD = [
    *(GONE, None, True, False, 0, -1, 1.5, 1e308, 10**400, 2**63, float("inf"), float("nan")),
    *("", " ", "x", "0", "-rf", "\ud800", "\0", "\x1b[2J", "9" * 5000, "result"),
    *([], [None], [[]], ["x"], [{}], {}, {"type": "x"}, {"\ud800": {"type": None}}),
]
ANY_JSON = st.sampled_from(WILD) | st.recursive(
    st.sampled_from(WILD[1:]) | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


def fuzzed(in_ci, in_soak):
    examples = in_soak if SOAK else in_ci
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def sample(cases, in_ci):
    cases = list(cases)
    chosen = cases if SOAK else random.Random(0).sample(cases, min(in_ci, len(cases)))
    print(f"{len(chosen)} of {len(cases)} cases")
    return chosen


def places(value, place=()):
    """The path to everything inside a JSON value."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*place, key)
        yield from places(item, (*place, key))


def replaced(value, place, new):
    holder = whole = copy.deepcopy(value)
    for key in place[:-1]:
        holder = holder[key]
    if new is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = new
    return whole


@st.composite
def damaged(draw, value):
    """A JSON value with a few of its parts replaced or taken out."""
    for _ in range(draw(st.integers(1, 4))):
        if inside := list(places(value)):
            value = replaced(value, draw(st.sampled_from(inside)), draw(ANY_JSON))
    return value


@st.composite
def spliced(draw, data, pieces):
    """Bytes with a few stretches replaced, by noise or by pieces that mean something in their format."""
    for _ in range(draw(st.integers(1, 4))):
        start, length = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 0, 1, 1, 2, 7, 10**6]))
        data = data[:start] + draw(st.sampled_from(pieces) | st.binary(max_size=2)) + data[start + length :]
    return data


def in_chunks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]
