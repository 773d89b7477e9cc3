"""Each refusal that is raised inline, outside the table of guards. `mutate_guards.py` shows that none is missing."""

from dataclasses import replace

import pytest

from bobsled.contracts.attempts import Action
from bobsled.contracts.budgets import Allowance
from bobsled.contracts.change import Block
from bobsled.contracts.effects import Outer
from bobsled.contracts.gates import Draft
from bobsled.contracts.outputs import Disposition
from bobsled.contracts.tasks import Task
from bobsled.errors import BobsledError
from bobsled.workflow.agents import Assess, RecordAction, StartAttempt
from bobsled.workflow.building import Amend, Integrate
from bobsled.workflow.decision import Decision, decide
from bobsled.workflow.gates import Approve, Submit
from bobsled.workflow.holds import Cancel, Resume, Waive
from bobsled.workflow.landing import EndLanding
from bobsled.workflow.outer import ApprovedOnGitHub
from bobsled.workflow.releases import MayDeploy, Override
from bobsled.workflow.reviews import PersonReviews
from bobsled.workflow.rework import EditArtifact, Refresh, Rework, go_back, stage_named
from bobsled.workflow.routing import choose, require_known, route_for
from bobsled.workflow.verification import Conclude, ProposeCandidate, ReportConflict
from tests.support.histories import attempt
from tests.workflow.stepping import LANDING, RELEASE
from tests.workflow.test_guards import FINDING, LANDED, OUTSIDER, SPEC, at, flawless

PR = "awaiting_pr_approval"
PLAN = Draft(name="plan", digest="new", tasks=(SPEC,))
PROPOSAL = ProposeCandidate("h", "patch", ("a.py",), frozenset())
BUILD = attempt(1, "build", "codex", "gpt")
SPENT = Allowance(scope="change", unit="tokens", limit=10**12, left=0)
FINE = Disposition(verdict="approve", summary="Fine.", findings=())


def blocked(stage, reason="environment", **details):
    return {"state": "blocked", "stage": stage, "blocked": Block(reason=reason, message="Stuck.", **details)}


def cases():
    """A command, the state and the fields of a change, other facts, and words of the refusal."""
    gate = flawless()[0].gate
    undecided, signed = {"approvals": ()}, {"approvals": (flawless()[0].approvals[0],)}
    landed, with_finding = {"landing": LANDED}, {"findings": (FINDING,)}
    return [
        (Submit(), "planning", {"attempts": (BUILD.but(outcome="running"),)}, {}, "`submit` does not"),
        (Approve(queue=True), "awaiting_plan_approval", {"gate": gate.but(name="plan")} | undecided, {}, "--queue is"),
        (Approve(), PR, signed, {}, "You have approved"),
        (ApprovedOnGitHub("older", ("owner",)), PR, undecided | {"outer": Outer()}, {}, "`approve` does not"),
        (LANDING, "reviewing", {}, {}, "`land` does not"),
        (LANDING, PR, {"landing": LANDED.but(done=False)}, {}, "`land` does not"),
        (EndLanding(landed=False), "monitoring", landed, {}, "no later report"),
        (Cancel(), "completed", {}, {}, "`cancel` does not"),
        (Rework("Again."), PR, {"origin": "config"}, {}, "No agent works on a config change"),
        (Rework("Again.", "planning"), PR, {"origin": "branch"}, {}, "cannot go back to plan"),
        (EditArtifact(PLAN), "designing", {}, {}, "has no plan to edit"),
        (Refresh("Asked."), "blocked", blocked("building"), {}, "`verify` does not"),
        (StartAttempt(BUILD), PR, {}, {}, "`build` does not"),
        (RecordAction(BUILD.id, Action(tool="read"), None), "building", {"attempts": (BUILD,)}, {}, "been cancelled"),
        (Assess(None, problem="None."), PR, {}, {}, "`verify` does not"),
        (PersonReviews(FINE), "blocked", blocked("verifying"), {}, "`review` does not"),
        (ReportConflict(("a.py",)), "verifying", {}, {}, "`prepare` does not"),
        (PROPOSAL, "verifying", {}, {}, "`prepare` does not"),
        (PROPOSAL, "verifying", {"candidate": None}, {"binding": None}, "`prepare` does not"),
        (Conclude(), "planning", {}, {}, "`conclude` does not"),
        (Amend(PLAN, BUILD.id), "building", {"attempts": (BUILD,)}, {}, "`amend` does not"),
        (Integrate(SPEC.id), "building", {"tasks": (Task(spec=SPEC, state="refused"),)}, {}, "`integrate` does not"),
        (Resume(), "completed", {"blocked": None}, {}, "`resume` does not"),
        (Resume(), "blocked", blocked("building", "question"), {}, "waits for an answer"),
        (Resume(), "blocked", blocked("building", "budget", budget=SPENT), {}, "used all of change_tokens"),
        (Resume(fixes=("test",)), "blocked", blocked("reviewing"), {}, "are settled"),
        (Resume(fixes=("tset",)), "blocked", blocked("verifying"), {}, "no check named tset"),
        (Waive(FINDING.id, "Known."), "cancelled", with_finding, {}, "`waive` does not"),
        (Waive("f9", "Known."), "reviewing", with_finding, {}, "You can waive: finding:f1"),
        (Waive(FINDING.id, "Known."), "reviewing", with_finding, {"person": OUTSIDER}, "can waive that"),
        (Override("commits", "Known."), "awaiting_release_approval", landed, {}, "no commit that needs an override"),
        (MayDeploy(), "monitoring", landed, {}, "`deploy` does not"),
        (MayDeploy(), "deploying", landed, {"release": RELEASE.but(commits=())}, "A later commit is deployed"),
    ]


@pytest.mark.parametrize(
    ("command", "state", "fields", "other_facts", "words"),
    [pytest.param(*case, id=f"{type(case[0]).__name__}: {case[-1]}") for case in cases()],
)
def test_a_command_is_refused(command, state, fields, other_facts, words):
    change, facts = at(fields.get("stage", state))
    with pytest.raises(BobsledError, match=words):
        decide(change.but(**fields), command, replace(facts, **other_facts))


def test_going_back_never_goes_forward():
    change, facts = at("planning")
    with pytest.raises(BobsledError, match="`rework` does not"):
        go_back(Decision(change, facts), "rework", "building")


def test_nothing_runs_on_a_route_a_check_or_a_runner_that_the_config_lacks():
    change, facts = at("building")
    with pytest.raises(BobsledError, match="no entry for build"):
        route_for("build", facts.config.but(routes={}))
    with pytest.raises(BobsledError, match="names the check tset"):
        require_known(SPEC.but(checks=("tset",)), change, facts.config)
    routed = type(facts.config).model_validate({"routes": {"default": {"runner": "codex", "model": "gpt-5"}}})
    change = change.but(tasks=(Task(spec=SPEC.but(runner="other/model")),))
    with pytest.raises(BobsledError, match="no route in"):
        choose(change, "build", SPEC.id, routed, lambda *_: None)


def test_a_misspelt_stage_is_not_taken_for_the_usual_one():
    with pytest.raises(BobsledError, match="no stage 'paln'"):
        stage_named("paln")
