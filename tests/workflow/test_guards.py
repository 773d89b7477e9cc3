"""Each guard, in each place that it stands: a change that would pass is spoiled in one way, and must be refused."""

from dataclasses import replace
from functools import cache

import pytest

from bobsled.contracts.change import Block, Landing
from bobsled.contracts.effects import Outer
from bobsled.contracts.evidence import Finding
from bobsled.contracts.gates import Artifact, Draft
from bobsled.contracts.identity import Person
from bobsled.contracts.outputs import Disposition
from bobsled.contracts.releases import Shipped
from bobsled.contracts.tasks import Task, TaskSpec
from bobsled.errors import Refusal
from bobsled.workflow import table
from bobsled.workflow.agents import StartAttempt
from bobsled.workflow.creation import Create, create
from bobsled.workflow.decision import Decision, decide
from bobsled.workflow.gates import Approve, Look, Reject
from bobsled.workflow.outer import ApprovedOnGitHub
from bobsled.workflow.releases import MayDeploy, Override
from bobsled.workflow.reviews import PersonReviews
from bobsled.workflow.rework import EditArtifact, Rework
from tests.support.histories import attempt
from tests.workflow.stepping import BINDING, HEAD, LANDING, MAINTENANCE, NOW, RELEASE, Run

SPEC = TaskSpec(id="all", title="All", owned_paths=("a.py",), acceptance=("It works.",))
LANDED = Landing(commit="m", base="b", done=True)
FINDING = Finding(
    id="f1", review_id="v1", role="routine_review", attempt_id=None, patch="patch", severity="critical", message="No."
)
STRAY = RELEASE.but(commits=(Shipped(commit="5" * 40, title="By hand", standing="ungoverned"),))
OUTSIDER = Person(name="Other", email="other@example.com")
ROLES = {"code_owner": ("operator@example.com",)}


@cache
def flawless():
    """No real change is in every state at once, but this one has what each guard asks for."""
    run = Run().to_pr_gate()
    gate, change = run.change.gate, run.do(Approve()).change
    gate = gate.but(terms=gate.terms.but(release=RELEASE))
    (approval,) = change.approvals
    release = approval.but(seat=approval.seat.but(gate="release"), terms=gate.terms)
    plan = Artifact(
        name="plan", digest="d", tasks=(SPEC,), attempt_id=None, person=None, inputs={}, at=NOW, ledger=HEAD, commit="h"
    )
    change = change.but(
        origin="intent",
        gate=gate,
        passed=("intent", "spec", "plan", "pr", "release"),
        approvals=(approval, release),
        artifacts=(plan,),
        tasks=(Task(spec=SPEC, state="done"),),
        receipts=(*change.receipts, run.receipt("deploy", "passed")),
        maintenance=MAINTENANCE,
        blocked=Block(reason="quota", message="Wait.", accounts=("codex",)),
    )
    return change, replace(run.facts, digest=gate.digest, config=run.facts.config.but(deploy=None, roles=ROLES))


def _without(records, **alike):
    return tuple(r for r in records if any(getattr(r, key) != value for key, value in alike.items()))


# For each refusal's code: what to replace in the change, and in the facts.
FLAWS = {
    "by_person": lambda c, f: ({}, {"person": None}),
    "stale_digest": lambda c, f: ({}, {"digest": "0" * 64}),
    "role": lambda c, f: ({}, {"person": OUTSIDER}),
    "decided_here": lambda c, f: ({"lands_on": "github"}, {}),
    "seats_filled": lambda c, f: ({"approvals": ()}, {}),
    "artifacts_committed": lambda c, f: ({"artifacts": (c.artifacts[0].but(commit=None),)}, {}),
    "earlier_gates_passed": lambda c, f: ({"passed": c.passed[1:]}, {}),
    "below_high_risk": lambda c, f: ({"risk": "high"}, {}),
    "tasks_done": lambda c, f: ({"tasks": (Task(spec=SPEC, state="built"),)}, {}),
    "in_scope": lambda c, f: ({"candidate": c.candidate.but(paths=("a.py", "b.py"))}, {}),
    "rules_met": lambda c, f: ({"candidate": c.candidate.but(rules=("secrets",))}, {}),
    "checks_passed": lambda c, f: ({"receipts": _without(c.receipts, kind="check")}, {}),
    "evidence_current": lambda c, f: ({}, {"binding": BINDING.but(base="later")}),
    "reviewed": lambda c, f: ({"reviews": tuple(review.but(counts=False) for review in c.reviews)}, {}),
    "no_open_findings": lambda c, f: ({"findings": (FINDING,)}, {}),
    "pr_approved": lambda c, f: ({"approvals": c.approvals[1:]}, {}),
    "rounds_left": lambda c, f: ({"rounds_used": 2}, {}),
    "waits_for_quota": lambda c, f: ({"blocked": Block(reason="budget", message="Used.")}, {}),
    "not_landed": lambda c, f: ({"landing": LANDED.but(done=False)}, {}),
    "landed": lambda c, f: ({"landing": LANDED.but(done=False)}, {}),
    "no_deploy": lambda c, f: ({}, {"config": Run().facts.config}),
    "release_known": lambda c, f: ({}, {"release": None}),
    "release_current": lambda c, f: ({}, {"release": RELEASE.but(deployed="later")}),
    "overrides_recorded": lambda c, f: (
        {"gate": c.gate.but(terms=c.gate.terms.but(release=STRAY))},
        {"release": STRAY},
    ),
    "release_approved": lambda c, f: ({}, {"release": RELEASE.but(invocation=RELEASE.invocation.but(digest="new"))}),
    "deploy_passed": lambda c, f: ({"receipts": _without(c.receipts, kind="deploy")}, {}),
    "maintenance_recorded": lambda c, f: ({"maintenance": None}, {}),
}
DECISION = "by_person stale_digest role"
EVIDENCE = "earlier_gates_passed evidence_current in_scope rules_met checks_passed reviewed no_open_findings"
# Written out, so that taking a guard from the table fails here.
ROWS = {
    ("submit", "draft_intent"): "artifacts_committed",
    ("submit_quick", "draft_intent"): "artifacts_committed below_high_risk",
    ("approve", "awaiting_intent_approval"): f"{DECISION} seats_filled",
    ("submit", "designing"): "earlier_gates_passed artifacts_committed",
    ("approve", "awaiting_spec_approval"): f"{DECISION} seats_filled",
    ("submit", "planning"): "earlier_gates_passed artifacts_committed",
    ("approve", "awaiting_plan_approval"): f"{DECISION} seats_filled",
    ("built", "building"): "earlier_gates_passed tasks_done",
    ("verified", "verifying"): "in_scope rules_met checks_passed",
    ("submit", "reviewing"): EVIDENCE,
    ("landed", "awaiting_pr_approval"): "pr_approved landed",
    ("no_deploy", "ready_to_deploy"): "landed no_deploy",
    ("submit", "ready_to_deploy"): "landed release_known",
    ("approve", "awaiting_release_approval"): f"{DECISION} release_current overrides_recorded seats_filled",
    ("deployed", "deploying"): "deploy_passed",
    ("monitored", "monitoring"): "deploy_passed maintenance_recorded",
    ("release_changed", "deploying"): "landed",
    ("released_with_later", "deploying"): "landed",
    ("checks_failed", "awaiting_pr_approval"): "rounds_left not_landed",
    ("approval_withdrawn", "awaiting_pr_approval"): "not_landed",
    ("merged", "reviewing"): "landed",
    ("closed", "awaiting_pr_approval"): "not_landed",
    ("policy_failed", "verifying"): "rounds_left",
    ("findings", "reviewing"): "rounds_left",
    ("out_of_scope", "building"): "rounds_left",
    ("refresh", "awaiting_pr_approval"): "not_landed",
    ("rework", "awaiting_pr_approval"): "by_person not_landed",
    ("edit", "awaiting_pr_approval"): "not_landed",
    ("reject", "awaiting_pr_approval"): DECISION,
    ("resume", "blocked"): "by_person",
    ("quota_reset", "blocked"): "waits_for_quota",
    ("cancel", "building"): "by_person",
}


def at(state, **fields):
    change, facts = flawless()
    return change.but(**{"state": state, "stage": state} | fields), facts


def assert_only_the_flaw_is_refused(act, change, facts, flaw):
    act(change, facts)
    in_change, in_facts = FLAWS[flaw](change, facts)
    with pytest.raises(Refusal) as refusal:
        act(change.but(**in_change), replace(facts, **in_facts))
    assert refusal.value.code == flaw


@pytest.mark.parametrize(("trigger", "source", "flaw"), [(*row, flaw) for row in ROWS for flaw in ROWS[row].split()])
def test_a_transition_is_refused(trigger, source, flaw):
    change, facts = at(source, landing=LANDED if "landed" in ROWS[trigger, source].split() else None)
    assert_only_the_flaw_is_refused(lambda *given: Decision(*given).move(trigger), change, facts, flaw)


def commands():
    """Each command that has guards of its own, a change that it applies to, and the flaws that it refuses."""
    change, _ = flawless()
    at_gate = {"state": "awaiting_pr_approval", "stage": "awaiting_pr_approval"}
    undecided = at_gate | {"approvals": ()}
    to_review = {"state": "reviewing", "stage": "reviewing", "reviews": ()}
    released = {"state": "deploying", "stage": "deploying", "landing": LANDED}
    with_stray = {"gate": change.gate.but(terms=change.gate.terms.but(release=STRAY))}
    said = Disposition(verdict="approve", summary="Fine.", findings=())
    return [
        (Approve(), undecided, f"{DECISION} decided_here evidence_current"),
        (Approve(queue=True), undecided, "below_high_risk"),
        (ApprovedOnGitHub("h", ("owner",)), undecided | {"outer": Outer()}, "evidence_current"),
        (Look("digest"), at_gate, "by_person"),
        (Rework("Again."), at_gate, f"{DECISION} not_landed"),
        (LANDING, at_gate, f"{EVIDENCE} pr_approved"),
        (
            StartAttempt(attempt(1, "routine_review", "claude", "claude")),
            to_review,
            "earlier_gates_passed evidence_current",
        ),
        (PersonReviews(said), to_review | {"state": "blocked"}, "role evidence_current"),
        (MayDeploy(), released, "landed release_approved"),
        (
            Override("commits", "Known."),
            released | with_stray | {"state": "awaiting_release_approval"},
            "by_person role",
        ),
    ]


@pytest.mark.parametrize(
    ("command", "fields", "flaw"),
    [
        pytest.param(command, fields, flaw, id=f"{type(command).__name__}-{flaw}")
        for command, fields, flaws in commands()
        for flaw in flaws.split()
    ],
)
def test_a_command_is_refused(command, fields, flaw):
    change, facts = flawless()
    assert_only_the_flaw_is_refused(lambda c, f: decide(c, command, f), change.but(**fields), facts, flaw)


@pytest.mark.parametrize("command", [Rework("Again."), EditArtifact(Draft(name="plan", digest="new"))])
def test_going_back_after_landing_says_that_it_has_landed(command):
    change, facts = at("monitoring", landing=LANDED, gate=None)
    with pytest.raises(Refusal, match="has landed"):
        decide(change, command, facts)


def test_rejecting_with_no_gate_open_says_so():
    change, facts = at("building", gate=None)
    with pytest.raises(Refusal, match="No gate is open"):
        decide(change, Reject("No."), facts)


def test_an_outsider_is_told_whose_gate_it_is():
    change, facts = at("awaiting_pr_approval", approvals=())
    with pytest.raises(Refusal, match="This gate belongs to code_owner"):
        decide(change, Approve(), replace(facts, person=OUTSIDER))


def test_a_high_risk_change_cannot_be_quick():
    run = Run()
    birth = run.events[0].payload.birth.but(origin="intent", declared_risk="high")
    with pytest.raises(Refusal, match="high-risk"):
        create(Create(birth, "h", quick=True), run.facts)


def test_every_row_with_guards_is_listed_here():
    listed = [table.find(trigger, source, None) for trigger, source in ROWS]
    assert [row for row in table.TRANSITIONS if row.guards and row not in listed] == []
