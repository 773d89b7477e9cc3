"""The table and its guards, with no git, ledger or clock."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce
from typing import get_args

import pytest

from bobsled.contracts import events as ev
from bobsled.contracts.change import Birth, Landing
from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Binding, LedgerHead, Receipt
from bobsled.contracts.identity import Author, Person
from bobsled.contracts.incidents import Maintenance
from bobsled.contracts.names import ENDED, State
from bobsled.contracts.outputs import Disposition
from bobsled.contracts.releases import Invocation, Release
from bobsled.errors import Refusal
from bobsled.workflow import table
from bobsled.workflow.creation import Create, create
from bobsled.workflow.decision import decide
from bobsled.workflow.due import RunDeploy, due
from bobsled.workflow.evolve import evolve
from bobsled.workflow.gates import Approve, Submit
from bobsled.workflow.guards import Facts
from bobsled.workflow.holds import Block
from bobsled.workflow.landing import EndLanding, StartLanding
from bobsled.workflow.releases import EndDeploy, EndMonitoring
from bobsled.workflow.reviews import PersonReviews
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt

NOW = datetime(2027, 1, 2, tzinfo=UTC)
PERSON = Person(name="Operator", email="operator@example.com")
HEAD = LedgerHead(id="l", seq=0, digest="0")
BINDING = Binding(content="c", base="b", policy="p", recipe="r", environment="e", version="v")
SETTINGS = {"checks": {"test": "true"}, "deploy": {"runbook": "ship"}, "runbooks": {"ship": {"command": "ship"}}}
LANDING = StartLanding(Landing(commit="m", base="b"))
RELEASE = Release(
    invocation=Invocation(runbook="ship", digest="d", command=("true",), arguments=(), commit="m", target="production"),
    deployed=None,
    commits=(),
    monitor_minutes=30,
)


class Run:
    """A change that came as a branch, stepped by hand."""

    def __init__(self):
        self.facts = Facts("0", NOW, HEAD, Config.model_validate(SETTINGS), PERSON, binding=BINDING, release=RELEASE)
        names = dict.fromkeys(
            ("id", "title", "repository_id", "repository", "target", "branch", "base", "execution"), "x"
        )
        birth = Birth(**names, origin="branch", declared_risk="routine", creator=PERSON)
        self.events = create(Create(birth, "h", authors=(Author(kind="unknown"),)), self.facts).events

    @property
    def change(self):
        return reduce(evolve, self.events, None)

    def do(self, command, **facts):
        digest = self.change.gate.digest if self.change.gate else None
        given = replace(self.facts, **{"id": str(len(self.events)), "digest": digest} | facts)
        self.events += decide(self.change, command, given)
        return self

    def receipt(self, kind, outcome):
        fixed = {"id": "", "name": "test", "subject": "candidate", "commit": "h", "binding": BINDING, "ledger": HEAD}
        times = {"started_at": NOW, "ended_at": NOW}
        return Receipt(**fixed, **times, kind=kind, outcome=outcome, candidate_id=self.change.candidate.id)

    def to_pr_gate(self):
        self.do(ProposeCandidate("h", "patch", ("a.py",), frozenset()))
        self.do(RecordReceipt(self.receipt("check", "passed"))).do(Conclude()).do(Block("independence", "Unknown."))
        return self.do(PersonReviews(Disposition(verdict="approve", summary="Fine.", findings=()))).do(Submit())


def test_every_state_is_reachable_and_no_ended_state_is_left():
    assert {target for row in table.TRANSITIONS for target in row.targets} == set(get_args(State))
    assert not any(source in ENDED for row in table.TRANSITIONS for source in row.sources)


@pytest.mark.parametrize(("outcome", "state"), [("passed", "monitoring"), ("failed", "failed")])
def test_release_deploy_and_monitoring(outcome, state):
    run = Run().to_pr_gate().do(Approve()).do(LANDING).do(EndLanding(landed=True)).do(Submit())
    assert (run.change.gate.role, run.change.gate.terms.commit) == ("release_manager", "m")
    assert due(run.do(Approve()).change) == [RunDeploy()]
    assert run.do(EndDeploy(run.receipt("deploy", outcome))).change.state == state
    if outcome == "passed":
        seen = Maintenance(outcome="unknown", summary="", commit="m", target="production", started_at=NOW, ended_at=NOW)
        assert (run.do(EndMonitoring(seen)).change.state, run.change.maintenance) == ("completed", seen)


def test_a_transition_records_its_guards_actor_and_trigger():
    event = [event for event in Run().to_pr_gate().events if isinstance(event.payload, ev.Transitioned)][-1]
    assert (event.actor, event.payload.trigger) == (str(PERSON), "submit")
    assert [result.guard for result in event.payload.guards] == [guard.__name__ for guard in table.EVIDENCE]


def test_only_a_person_approves_and_only_an_approval_lands():
    run = Run().to_pr_gate()
    with pytest.raises(Refusal, match="Only a person"):
        run.do(Approve(), person=None)
    with pytest.raises(Refusal, match="no approval"):
        run.do(LANDING)


@pytest.mark.parametrize("field", [*Binding.model_fields, None])
def test_nothing_lands_if_one_binding_differs_or_cannot_be_known(field):
    run = Run().to_pr_gate().do(Approve())
    with pytest.raises(Refusal, match="not for the present candidate"):
        run.do(LANDING, binding=BINDING.but(**{field: "other"}) if field else None)


def test_a_candidate_with_no_receipt_is_not_verified_and_a_late_receipt_does_not_count():
    run = Run().do(ProposeCandidate("h", "patch", ("a.py",), frozenset()))
    run.do(RecordReceipt(run.receipt("check", "passed").but(candidate_id="an earlier one")))
    with pytest.raises(Refusal, match="No passing receipt"):
        run.do(Conclude())
