"""Whose approval passes the gate, and what may be released."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from bobsled.contracts.change import Landing
from bobsled.contracts.github import Checks, OwnedPaths, Ownership, Verdict
from bobsled.engine.github.sighting import Opinions
from bobsled.engine.operations.publishing import release
from bobsled.errors import Refusal

UNOWNED = Ownership(owned=(), unowned=("a",))


def owned(*groups):
    paths = (
        OwnedPaths(paths=("a",), owners=(owner,), logins=logins, unresolved=(owner,) * (not logins))
        for owner, logins in groups
    )
    return Ownership(owned=tuple(paths), unowned=())


@pytest.mark.parametrize(
    ("ownership", "holders", "lack"),
    [
        (UNOWNED, (), ""),
        (UNOWNED, ("ann@example.com", "@ANN"), ""),
        (UNOWNED, ("@bob",), "from @bob"),
        (UNOWNED, ("ann@example.com",), "names no @login"),
        (owned(("@acme/core", ("ann",))), ("ann@example.com",), ""),
        (owned(("@ann", ("ann",)), ("@bob", ("bob",))), (), "from @bob"),
        (owned(("ann@example.com", ())), (), "merge it on GitHub"),
    ],
)
def test_an_approval_counts_if_it_covers_every_owner_and_the_role(ownership, holders, lack):
    verdict = Verdict(id=1, login="Ann", verdict="approved", commit="head", body="", url="", at=datetime.now(UTC))
    opinions = Opinions(None, (verdict,), (), Checks(commit="head", deciding=(), others=()), ownership)
    logins, said = opinions.approval(holders)
    assert logins == (() if lack else ("Ann",))
    assert lack in said


@pytest.mark.parametrize(("flaw", "said"), [({"verified": "no"}, "unverified"), ({"unmet": ("No approval.",)}, "met")])
def test_what_landed_unverified_or_unapproved_is_not_released(flaw, said):
    landing = Landing(commit="c", base="b", done=True, **flaw)
    change = SimpleNamespace(id="x", landing=landing, landed=True, lands_on="github", state="completed")
    engine = SimpleNamespace(store=SimpleNamespace(resolve=str, change=lambda _: change))
    with pytest.raises(Refusal, match=f"{said}, so it cannot be released"):
        release(engine, "x", {}, "v1")
