"""The transition table. No state changes except by one of these rows, and the docs' diagram is drawn from it."""

from dataclasses import dataclass
from typing import get_args

from bobsled.contracts.names import ENDED, ArtifactName, GateName, State
from bobsled.workflow import guards as g

PATH: tuple[State, ...] = tuple(state for state in get_args(State) if state not in (*ENDED, "blocked"))
"""The stages, in the order in which a change goes through them."""
GATE_OF: dict[State, GateName] = {
    "awaiting_intent_approval": "intent",
    "awaiting_spec_approval": "spec",
    "awaiting_plan_approval": "plan",
    "awaiting_pr_approval": "pr",
    "awaiting_release_approval": "release",
}
DRAFTED_IN: dict[ArtifactName, State] = {"intent": "draft_intent", "spec": "designing", "plan": "planning"}
DRAFTS: dict[State, ArtifactName] = {stage: name for name, stage in DRAFTED_IN.items()}

LIVE: tuple[State, ...] = (*PATH, "blocked")
UNLANDED: tuple[State, ...] = (*PATH[: PATH.index("ready_to_deploy")], "blocked")
ON_EVIDENCE: tuple[State, ...] = ("verifying", "reviewing", "awaiting_pr_approval")
UNDEPLOYED: tuple[State, ...] = ("awaiting_release_approval", "deploying")
WORK_STAGES: tuple[State, ...] = (*DRAFTS, "building")

DECISION = (g.by_person, g.digest_current, g.role_held)
EVIDENCE = (
    g.earlier_gates_passed,
    g.evidence_current,
    g.in_scope,
    g.rules_met,
    g.checks_passed,
    g.reviewed,
    g.no_open_findings,
)
LANDING = (*EVIDENCE, g.pr_approved)


@dataclass(frozen=True)
class Transition:
    trigger: str
    sources: tuple[State, ...]
    targets: tuple[State, ...]
    guards: tuple[g.Guard, ...] = ()


def _row(trigger: str, source: State, target: State, *guards: g.Guard) -> Transition:
    return Transition(trigger, (source,), (target,), guards)


TRANSITIONS = (
    _row("submit", "draft_intent", "awaiting_intent_approval", g.artifacts_committed),
    _row("submit_quick", "draft_intent", "awaiting_plan_approval", g.artifacts_committed, g.below_high_risk),
    _row("approve", "awaiting_intent_approval", "designing", *DECISION, g.seats_filled),
    _row("submit", "designing", "awaiting_spec_approval", g.earlier_gates_passed, g.artifacts_committed),
    _row("approve", "awaiting_spec_approval", "planning", *DECISION, g.seats_filled),
    _row("submit", "planning", "awaiting_plan_approval", g.earlier_gates_passed, g.artifacts_committed),
    _row("approve", "awaiting_plan_approval", "building", *DECISION, g.seats_filled),
    _row("built", "building", "verifying", g.earlier_gates_passed, g.tasks_done),
    _row("verified", "verifying", "reviewing", g.in_scope, g.rules_met, g.checks_passed),
    _row("submit", "reviewing", "awaiting_pr_approval", *EVIDENCE),
    _row("landed", "awaiting_pr_approval", "ready_to_deploy", g.pr_approved, g.landed),
    _row("no_deploy", "ready_to_deploy", "completed", g.landed, g.no_deploy),
    _row("submit", "ready_to_deploy", "awaiting_release_approval", g.landed, g.release_known),
    _row(
        "approve",
        "awaiting_release_approval",
        "deploying",
        *DECISION,
        g.release_current,
        g.overrides_recorded,
        g.seats_filled,
    ),
    _row("deployed", "deploying", "monitoring", g.deploy_passed),
    _row("deploy_failed", "deploying", "failed"),
    _row("monitored", "monitoring", "completed", g.deploy_passed, g.maintenance_recorded),
    Transition("release_changed", UNDEPLOYED, ("ready_to_deploy",), (g.landed,)),
    Transition("released_with_later", UNDEPLOYED, ("completed",), (g.landed,)),
    Transition("checks_failed", ("verifying", "awaiting_pr_approval"), ("building",), (g.rounds_left, g.not_landed)),
    _row("approval_withdrawn", "awaiting_pr_approval", "reviewing", g.not_landed),
    Transition("merged", UNLANDED, ("ready_to_deploy",), (g.landed,)),
    Transition("closed", UNLANDED, ("cancelled",), (g.not_landed,)),
    _row("policy_failed", "verifying", "building", g.rounds_left),
    _row("findings", "reviewing", "building", g.rounds_left),
    Transition("out_of_scope", ("building", "verifying"), ("building",), (g.rounds_left,)),
    _row("conflict", "verifying", "building"),
    _row("needs_paths", "building", "planning"),
    _row("risk_rose", "verifying", "planning"),
    Transition("refresh", (*ON_EVIDENCE, "blocked"), ("verifying",), (g.not_landed,)),
    Transition("rework", UNLANDED, WORK_STAGES, (g.by_person, g.not_landed)),
    Transition("edit", UNLANDED, tuple(DRAFTS), (g.not_landed,)),
    Transition("reject", tuple(GATE_OF), ("cancelled",), DECISION),
    Transition("block", PATH, ("blocked",)),
    Transition("resume", ("blocked",), PATH, (g.by_person,)),
    Transition("quota_reset", ("blocked",), PATH, (g.waits_for_quota,)),
    Transition("cancel", LIVE, ("cancelled",), (g.by_person,)),
)


def find(trigger: str, source: State, target: State | None) -> Transition | None:
    rows = (row for row in TRANSITIONS if row.trigger == trigger and source in row.sources)
    return next((row for row in rows if target is None or target in row.targets), None)


def is_past(stage: State, other: State) -> bool:
    return PATH.index(stage) > PATH.index(other)
