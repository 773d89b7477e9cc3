"""The table and its guards, with no git, ledger or clock."""

from typing import get_args

import pytest

from bobsled.contracts import events as ev
from bobsled.contracts.evidence import Binding
from bobsled.contracts.names import ENDED, State
from bobsled.errors import Refusal
from bobsled.workflow import table
from bobsled.workflow.due import RunDeploy, due
from bobsled.workflow.gates import Approve, Submit
from bobsled.workflow.landing import EndLanding
from bobsled.workflow.releases import EndDeploy, EndMonitoring, MayDeploy
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt
from tests.workflow.stepping import BINDING, LANDING, MAINTENANCE, PERSON, RELEASE, Run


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
        assert (run.do(EndMonitoring(MAINTENANCE)).change.state, run.change.maintenance) == ("completed", MAINTENANCE)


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


def test_nothing_is_deployed_over_a_later_commit():
    run = Run().to_pr_gate().do(Approve()).do(LANDING).do(EndLanding(landed=True)).do(Submit()).do(Approve())
    with pytest.raises(Refusal, match="A later commit"):
        run.do(MayDeploy(), release=RELEASE.but(commits=()))
