"""An agent's attempt: journalled before it runs, judged when it ends."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.attempts import FailureKind
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Attempt
from bobsled.contracts.names import AgentRole, BlockReason, ReviewRole
from bobsled.contracts.outputs import Disposition, Output, Question
from bobsled.workflow import guards
from bobsled.workflow.decision import Decision
from bobsled.workflow.due import RunAgent, due
from bobsled.workflow.independence import breaches, rule_for
from bobsled.workflow.reviews import block_on_independence, record_review
from bobsled.workflow.rework import go_back, record_artifact, record_new_artifact
from bobsled.workflow.routing import PROVIDERS, families_of
from bobsled.workflow.scope import owned_paths, trespasses

_BLOCK_REASONS: dict[FailureKind, BlockReason] = {
    "environment": "environment",
    "setup": "environment",
    "login": "login",
    "quota": "quota",
    "overload": "quota",
    "timeout": "timeout",
    "idle": "timeout",
    "cancelled": "interrupted",
    "interrupted": "interrupted",
}


def review_role(role: AgentRole) -> ReviewRole | None:
    return role if role in ("routine_review", "security_review") else None


@dataclass(frozen=True)
class StartAttempt:
    attempt: Attempt

    def apply(self, d: Decision) -> None:
        change, attempt, config = d.change, self.attempt, d.facts.config
        work = due(change)
        if not isinstance(work, RunAgent) or (work.role, work.task_id) != (attempt.role, attempt.task_id):
            raise d.wrong_state(attempt.role)
        d.require(guards.earlier_gates_passed)
        limit = change.budget_usd or config.budgets.change_usd
        if (spent := change.cost_usd or 0) >= limit:
            remedy = f"Raise it with `bobsled resume {change.id} --budget-usd AMOUNT`."
            d.block("budget", f"The change has cost ${spent:.2f}, and its budget is ${limit:.2f}. {remedy}")
            return
        if role := review_role(attempt.role):
            d.require(guards.evidence_current)
            families = families_of((attempt.model,), attempt.endpoint_family, config)
            requested = attempt.as_author().but(models=(attempt.model,), families=families)
            if problems := breaches(rule_for(role, config), change.authors, requested):
                block_on_independence(d, role, problems)
                return
        d.emit(ev.AttemptStarted(attempt=attempt), task_id=attempt.task_id, attempt_id=attempt.id)
        d.move_task(attempt.task_id, state="running")


@dataclass(frozen=True)
class FinishAttempt:
    attempt: Attempt
    """As it was started, with what the run reported filled in."""
    output: Output | None
    drafts: tuple[Draft, ...] = ()
    """The artifacts in its output; for a build, the plan as it asks to amend it."""
    paths: tuple[str, ...] = ()
    """Every path in which its work differs from the target."""
    problems: tuple[str, ...] = ()

    def apply(self, d: Decision) -> None:
        known = d.change.attempt(self.attempt.id)
        if known.ended_at:
            return
        holds_lease = known.outcome == "running"
        attempt = self._identified(d, holds_lease)
        d.emit(ev.AttemptFinished(attempt=attempt), task_id=attempt.task_id, attempt_id=attempt.id)
        if not holds_lease:
            return
        if attempt.work:
            d.add_author(attempt.as_author())
        d.move_task(attempt.task_id, state="pending", work=attempt.work or attempt.source)
        name = d.change.id
        if attempt.failure:
            reason = _BLOCK_REASONS.get(attempt.failure.kind, "runner_output")
            kept = " Its edits are kept." if attempt.work else ""
            what = f"{attempt.role} ({attempt.runner}/{attempt.model}): {attempt.failure.message}"
            d.block(reason, f"{what}{kept}\nSee `bobsled logs {name}`; to try again, run `bobsled resume {name}`.")
        elif isinstance(self.output, Question):
            d.block("question", f"{self.output.question}\nAnswer with `bobsled resume {name} --comment TEXT`.")
        elif isinstance(self.output, Disposition) and (role := review_role(attempt.role)):
            record_review(d, role, attempt.as_author(), self.output, attempt)
        elif attempt.role == "build":
            self._judge_build(d, attempt)
        else:
            for draft in self.drafts:
                record_new_artifact(d, draft, attempt.id)

    def _identified(self, d: Decision, holds_lease: bool) -> Attempt:
        attempt = self.attempt
        families = families_of(attempt.resolved_models, attempt.endpoint_family, d.facts.config)
        family = families[0] if families else None
        if not holds_lease:
            outcome = "cancelled"
        elif attempt.failure:
            outcome = "interrupted" if _BLOCK_REASONS.get(attempt.failure.kind) == "interrupted" else "failed"
        else:
            outcome = "question" if isinstance(self.output, Question) else "succeeded"
        return attempt.but(
            ended_at=d.facts.at,
            outcome=outcome,
            resolved_model=next(iter(attempt.resolved_models), None),
            families=families,
            family=family,
            provider=PROVIDERS.get(family or ""),
        )

    def _judge_build(self, d: Decision, attempt: Attempt) -> None:
        if self.drafts:
            amended = self.drafts[0]
            go_back(d, "needs_paths", "planning")
            record_artifact(d, amended, attempt.id)
            for spec in amended.tasks:
                d.move_task(spec.id, spec=spec)
            return
        problems = (*self.problems, *trespasses(self.paths, owned_paths(d.change), d.facts.config).values())
        d.move_task(attempt.task_id, state="refused" if problems else "built", problems=problems)


@dataclass(frozen=True)
class Integrate:
    """A task's accepted work is on the branch, or conflicts with what a person put there."""

    task_id: str
    conflicts: tuple[str, ...] = ()

    def apply(self, d: Decision) -> None:
        if self.conflicts:
            d.move_task(self.task_id, state="pending")
        else:
            d.move_task(self.task_id, state="done", work=None)
