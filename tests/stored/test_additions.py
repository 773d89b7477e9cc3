"""The rule for changing a stored record, and proof that breaking it is seen."""

from typing import Literal

import pytest
from pydantic import Field, PositiveInt, create_model

from bobsled.contracts.additions import added
from bobsled.contracts.base import Record, canonical_json, digest
from bobsled.workflow.gates import lasting
from tests.stored.shapes import shapes_of, strandings

FIELDS = {"name": (str, ...), "outcome": (Literal["passed", "failed"], ...)}
MORE = {"paths": (tuple[str, ...] | None, None), "round": (PositiveInt, added(1))}


def version(**changes):
    inner = create_model("Inner", __base__=Record, **{k: v for k, v in (FIELDS | changes).items() if v})
    return create_model("Outer", __base__=Record, parts=(tuple[inner, ...], ...))


def test_an_added_field_leaves_an_old_record_its_digest_and_counts_once_it_is_set():
    written = '{"parts":[{"name":"a","outcome":"passed"}]}'
    old = version().model_validate_json(written)
    careless, careful = version(tries=(int, 1)), version(tries=(int, added(1)))
    assert digest(careless.model_validate_json(written)) != digest(old)
    read = careful.model_validate_json(written)
    assert (read.parts[0].tries, canonical_json(read), lasting(read)) == (1, written, lasting(old))
    assert '"tries":2' in canonical_json(read.but(parts=(read.parts[0].but(tries=2),)))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"tries": (int, added(1))}, None),
        ({"outcome": (Literal["passed", "failed", "skipped"], ...)}, None),
        ({"tries": (int, 1)}, "needs `= added(DEFAULT)`"),
        ({"tries": (int, ...)}, "needs a default"),
        ({"name": None}, "Inner.name is gone"),
        ({"outcome": (Literal["passed"], ...)}, 'can no longer be "failed"'),
        ({"outcome": (str, ...)}, None),
        ({"name": (str | None, None)}, None),
        ({"round": (int, added(1))}, None),
        ({"name": (int, ...)}, "can no longer be string"),
        ({"name": (str, Field(max_length=9))}, "can no longer be string"),
        ({"paths": (tuple[int, ...] | None, None)}, "can no longer be array of string"),
        ({"round": (float, added(1))}, "can no longer be integer"),
        ({"round": (PositiveInt, added(2))}, "no longer has the default 1"),
        ({"paths": (tuple[str, ...] | None, ())}, "no longer has the default null"),
        ({"paths": (tuple[str, ...] | None, ...)}, "no longer has the default null"),
        ({"round": (PositiveInt, 1)}, "no longer written as it was"),
        ({"name": (str, added(""))}, "no longer written as it was"),
    ],
)
def test_a_change_that_would_strand_old_data_is_named(changes, complaint):
    later = [version(**MORE | changes)]
    found = list(strandings(shapes_of([version(**MORE)]), later, later))
    assert [complaint in each for each in found] == [True] if complaint else found == []
