"""Every invariant can fail: the workflow is given a fault that is in no guard, and the witness must name it."""

from types import SimpleNamespace

import pytest

from bobsled.contracts.events import RiskRaised
from bobsled.contracts.releases import Release
from bobsled.workflow import agents, building, due, gates, reviews, rework, tasks, verification
from tests.model.machine import Workflow

_finish, _next, _carry, _reopened = agents.FinishAttempt.apply, due._next, reviews.carry_reviews, rework.reopened
_send_back, _seats = rework.go_back, gates.seats_of


def _late_work_adds_an_author(command, d):
    _finish(command, d)
    d.add_author(command.attempt.as_author())


def _rework_lowers_risk(d, *given, **more):
    _send_back(d, *given, **more)
    d.emit(RiskRaised(risk="low", paths=()))


FAULTS = {
    "approval": (gates, "seats_of", lambda *given: _seats(*given)[:1], "a seat empty"),
    "dependent review": (reviews, "breaches", lambda *_: (), "no independent"),
    "review carried": (verification, "carry_reviews", lambda d, old, _: _carry(d, old, frozenset()), "no independent"),
    "digest": (gates, "digest", lambda _: "0" * 64, "valid twice"),
    "deploy": (Release, "covers", lambda *_: True, "it deployed"),
    "rounds": (rework, "go_back", lambda *given, **_: _send_back(*given), "^rework is past its bound"),
    "rounds of a task": (building, "guards", SimpleNamespace(round_limit=lambda *_: 99), "a task's rework"),
    "risk": (rework, "go_back", _rework_lowers_risk, "risk fell"),
    "overlap": (tasks, "overlap", lambda *_: False, "tasks overlap"),
    "late result": (agents.FinishAttempt, "apply", _late_work_adds_an_author, "a late result"),
    "stuck": (due, "_next", lambda change: None if _next(change) == "land" else _next(change), "nobody can move"),
    "replay": (rework, "reopened", lambda *given: [t.but(needs=[]) for t in _reopened(*given)], "replay differs"),
}


def _explore():
    for seed in range(100):
        machine = Workflow()
        machine.begin(seed=seed, origin="intent", lands_on="local", risk="routine")
        machine.many_moves(seed=seed, moves=1000, trouble=0.2)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(("owner", "name", "faulty", "complaint"), FAULTS.values(), ids=FAULTS)
def test_the_witness_names_a_planted_fault(monkeypatch, owner, name, faulty, complaint):
    monkeypatch.setattr(owner, name, faulty)
    with pytest.raises(AssertionError, match=complaint):
        _explore()
