"""What the engine should do next for a change."""

from dataclasses import dataclass
from typing import Literal

from bobsled.contracts.change import Change
from bobsled.contracts.names import AgentRole, ArtifactName
from bobsled.workflow.standing import checks_with, needs_assessment, next_review, rules_with
from bobsled.workflow.table import DRAFTS
from bobsled.workflow.tasks import next_task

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
    subject: Literal["candidate", "target"]


Chore = Literal["submit", "integrate", "prepare", "conclude", "land", "deploy"]
Work = RunAgent | RunChecks | Chore


def due(change: Change) -> Work | None:
    """None while the change waits for a person or a running agent, or has ended."""
    if change.running:
        return None
    match change.state:
        case "draft_intent" if change.quick:
            return "submit" if change.artifact("plan") else RunAgent("implementation_plan", quick=True)
        case "draft_intent" | "designing" | "planning":
            name = DRAFTS[change.state]
            return "submit" if change.artifact(name) else RunAgent(DRAFTER[name])
        case "building":
            task = next_task(change.tasks)
            if task is None or task.state == "refused":
                return "conclude"
            return "integrate" if task.state == "built" else RunAgent("build", task.spec.id)
        case "verifying":
            return _verification(change)
        case "reviewing" if needs_assessment(change):
            return RunAgent("verify")
        case "reviewing":
            role = next_review(change)
            return RunAgent(role) if role else "conclude" if change.open_findings else "submit"
        case "awaiting_pr_approval" if "pr" in change.passed:
            return "land"
        case "ready_to_deploy":
            return "submit"
        case "deploying":
            return "deploy"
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
