"""What the engine should do next for a change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Subject
from bobsled.contracts.names import AgentRole, ArtifactName
from bobsled.contracts.tasks import Task
from bobsled.workflow.standing import checks_with, needs_assessment, next_review, rules_with
from bobsled.workflow.table import DRAFTS, UNDEPLOYED
from bobsled.workflow.task_standing import standing_of
from bobsled.workflow.tasks import in_hand

DRAFTER: dict[ArtifactName, AgentRole] = {
    "intent": "capture_intent",
    "spec": "design_spec",
    "plan": "implementation_plan",
}


@dataclass(frozen=True)
class RunAgent:
    role: AgentRole
    task_id: str | None = None
    quick: bool = False


@dataclass(frozen=True)
class RunChecks:
    subject: Subject
    task_id: str | None = None


@dataclass(frozen=True)
class RunDeploy:
    task_id: None = None


Chore = Literal["submit", "integrate", "amend", "prepare", "conclude", "land"]
Slow = RunAgent | RunChecks | RunDeploy
Work = Slow | Chore

Look = Literal["bands", "quota", "landing", "predecessor", "branch", "release"]
LOOKS: dict[Look, Callable[[Change], object]] = {
    "bands": lambda change: change.state == "monitoring",
    "quota": lambda change: change.blocked and change.blocked.accounts,
    # Even once it has ended: it may have been cancelled in the middle of landing.
    "landing": lambda change: change.landing and not (change.landed or change.blocked),
    "predecessor": lambda change: change.waits_for and not (change.blocked or change.ended),
    "branch": lambda change: not (change.landing or change.ended),
    "release": lambda change: change.state in UNDEPLOYED,
}
"""What outside a change may have moved it, and when. Each is looked at before any work, in this order."""


def due(change: Change) -> list[Work]:
    """All that may be done at once, chores first. Nothing while it waits for a person or an agent, or has ended."""
    if change.waits_for:
        return []
    if change.state == "building":
        return sorted(_building(change), key=lambda work: not isinstance(work, str))
    work = None if change.running else _next(change)
    return [work] if work else []


def _building(change: Change) -> list[Work]:
    tasks = in_hand(change.tasks)
    if change.deferred or not tasks:
        return ["conclude"]
    works = [work for task in tasks if (work := step_of(change, task))]
    if any(task.state == "asking" for task in tasks):
        # Builders at work finish first: reopening the plan would cut them off.
        return [work for work in works if not isinstance(work, RunAgent)] or ([] if change.running else ["amend"])
    return works


def step_of(change: Change, task: Task) -> Work | None:
    match task.state:
        case "pending":
            return RunAgent("build", task.spec.id)
        case "refused":
            return "conclude"
        case "built":
            steps: dict[str, Work] = {
                "to_run": RunChecks("task", task.spec.id),
                "to_run_unfixed": RunChecks("unfixed", task.spec.id),
                "accepted": "integrate",
            }
            return steps.get(standing_of(change, task).status, "conclude")
    return None


def _next(change: Change) -> Work | None:
    match change.state:
        case "draft_intent" if change.quick:
            return "submit" if change.artifact("plan") else RunAgent("implementation_plan", quick=True)
        case "draft_intent" | "designing" | "planning":
            name = DRAFTS[change.state]
            return "submit" if change.artifact(name) else RunAgent(DRAFTER[name])
        case "verifying":
            return _verification(change)
        case "reviewing" if needs_assessment(change):
            return RunAgent("verify")
        case "reviewing":
            role = next_review(change)
            return RunAgent(role) if role else "conclude" if change.open_findings else "submit"
        case "awaiting_pr_approval" if "pr" in change.passed and change.lands_on == "local":
            return "land"
        case "ready_to_deploy":
            return "submit"
        case "deploying":
            return RunDeploy()
    return None


def _verification(change: Change) -> Work:
    if change.current_candidate is None:
        return "prepare"
    if rules_with(change, "failed"):
        return "conclude"
    if checks_with(change, "to_run"):
        return RunChecks("candidate")
    if checks_with(change, "to_run_on_target"):
        return RunChecks("target")
    return "conclude"
