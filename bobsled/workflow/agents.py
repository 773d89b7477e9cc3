"""An agent's attempt: journalled before it runs, judged when it ends."""

from dataclasses import dataclass, field
from datetime import datetime

from bobsled.contracts import events as ev
from bobsled.contracts.attempts import Action, FailureKind
from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Assessment
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Attempt
from bobsled.contracts.names import BlockReason
from bobsled.contracts.outputs import Build, Criteria, Criterion, Disposition, Output, Question
from bobsled.errors import Refusal
from bobsled.workflow import guards
from bobsled.workflow.budgets import block_on_budget, passed_by
from bobsled.workflow.building import Edits, judge_build
from bobsled.workflow.decision import Decision
from bobsled.workflow.due import RunAgent, due
from bobsled.workflow.families import PROVIDERS, families_of
from bobsled.workflow.independence import breaches, rule_for
from bobsled.workflow.reviews import block_on_independence, record_review
from bobsled.workflow.rework import record_new_artifact
from bobsled.workflow.routing import as_requested, review_role

_BLOCK_REASONS: dict[FailureKind, BlockReason] = {
    "environment": "environment",
    "setup": "environment",
    "budget": "budget",
    "timeout": "timeout",
    "idle": "timeout",
    "cancelled": "interrupted",
    "interrupted": "interrupted",
}


@dataclass(frozen=True)
class StartAttempt:
    attempt: Attempt

    def apply(self, d: Decision) -> None:
        change, attempt, config = d.change, self.attempt, d.facts.config
        wanted = ((work.role, work.task_id) for work in due(change) if isinstance(work, RunAgent))
        if (attempt.role, attempt.task_id) not in wanted:
            raise d.wrong_state(attempt.role)
        d.require(guards.earlier_gates_passed)
        if used := next((allowance for allowance in attempt.allowances if allowance.left <= 0), None):
            block_on_budget(d, used)
            return
        if role := review_role(attempt.role):
            d.require(guards.evidence_current)
            requested = as_requested(attempt.pair, config)
            if problems := breaches(rule_for(role, config), change.authors, requested):
                block_on_independence(d, role, problems)
                return
        d.emit(ev.AttemptStarted(attempt=attempt), task_id=attempt.task_id, attempt_id=attempt.id)
        d.move_task(attempt.task_id, state="running")


@dataclass(frozen=True)
class RecordAction:
    """A call to the broker, before it runs. An attempt that has lost its lease is allowed nothing."""

    attempt_id: str
    action: Action
    objection: str | None

    def apply(self, d: Decision) -> None:
        attempt = d.change.attempt(self.attempt_id)
        if attempt.outcome != "running" and self.objection is None:
            raise Refusal("wrong_state", "This attempt has been cancelled.")
        recorded = ev.ActionRecorded(action=self.action, objection=self.objection)
        d.emit(recorded, task_id=attempt.task_id, attempt_id=attempt.id)


@dataclass(frozen=True)
class Assess:
    """The `verify` role's advice, or why there is none. Neither holds a change up."""

    attempt_id: str | None
    criteria: tuple[Criterion, ...] = ()
    problem: str | None = None

    def apply(self, d: Decision) -> None:
        if self.attempt_id is None:
            d.require_due(RunAgent("verify"), "verify")
        candidate = d.change.current_candidate
        assert candidate
        passing = {r.id for r in d.change.receipts if r.kind == "check" and r.outcome == "passed" and not r.stale}
        criteria = tuple(c if c.receipt in passing else c.but(receipt=None, met=False) for c in self.criteria)
        assessment = Assessment(
            patch=candidate.patch, attempt_id=self.attempt_id, criteria=criteria, problem=self.problem
        )
        d.emit(ev.AssessmentRecorded(assessment=assessment), attempt_id=self.attempt_id)


@dataclass(frozen=True)
class FinishAttempt:
    attempt: Attempt
    """As it was started, with what the run reported filled in."""
    output: Output | None
    drafts: tuple[Draft, ...] = ()
    edits: Edits = field(default_factory=Edits)

    def apply(self, d: Decision) -> None:
        known = d.change.attempt(self.attempt.id)
        if known.ended_at:
            return
        holds_lease = known.outcome == "running"
        attempt = ended(self.attempt, self.output, d.facts.config, d.facts.at)
        outcome = attempt.outcome if holds_lease else "cancelled"
        attempt = attempt.but(outcome=outcome, actions=known.actions, actions_denied=known.actions_denied)
        d.emit(ev.AttemptFinished(attempt=attempt), task_id=attempt.task_id, attempt_id=attempt.id)
        if not holds_lease:
            return
        if attempt.work:
            d.add_author(attempt.as_author())
        d.move_task(attempt.task_id, state="pending", work=attempt.work or attempt.source)
        name, task_id = d.change.id, attempt.task_id
        if attempt.role == "verify" and not isinstance(self.output, Question):
            criteria = self.output.criteria if isinstance(self.output, Criteria) else ()
            Assess(attempt.id, criteria, attempt.failure.message if attempt.failure else None).apply(d)
        elif attempt.was_turned_away or (attempt.failure and attempt.failure.kind == "login"):
            # Its pair is passed over now, so choosing again finds a fallback, or else blocks.
            return
        elif attempt.failure and (used := passed_by(attempt)):
            block_on_budget(d, used, task_id, kept=attempt.work is not None)
        elif attempt.failure:
            reason = _BLOCK_REASONS.get(attempt.failure.kind, "runner_output")
            kept = " Its edits are kept." if attempt.work else ""
            of_task = f" of {task_id}" * (task_id is not None and len(d.change.tasks) > 1)
            what = f"{attempt.role}{of_task} ({attempt.pair}): {attempt.failure.message}"
            remedy = f"See `bobsled logs {name}`; to try again, run `bobsled resume {name}`."
            d.block(reason, f"{what}{kept}\n{remedy}", task_id=task_id)
        elif isinstance(self.output, Question):
            remedy = f"Answer with `bobsled resume {name} --comment TEXT`."
            d.block("question", f"{self.output.question}\n{remedy}", task_id=task_id)
        elif isinstance(self.output, Disposition) and (role := review_role(attempt.role)):
            record_review(d, role, attempt.as_author(), self.output, attempt)
        elif isinstance(self.output, Build):
            judge_build(d, attempt, self.output, self.edits)
        else:
            for draft in self.drafts:
                record_new_artifact(d, draft, attempt.id)
        if not (attempt.failure or d.change.blocked) and (used := passed_by(attempt)) and not used.shared:
            block_on_budget(d, used, task_id, kept=True)


def ended(attempt: Attempt, output: Output | None, config: Config, at: datetime) -> Attempt:
    """With its outcome, and with the family and provider of the models that served it."""
    families = families_of(attempt.resolved_models, attempt.endpoint_family, config)
    family = families[0] if families else None
    if attempt.failure:
        outcome = "interrupted" if _BLOCK_REASONS.get(attempt.failure.kind) == "interrupted" else "failed"
    else:
        outcome = "question" if isinstance(output, Question) else "succeeded"
    return attempt.but(
        ended_at=at,
        outcome=outcome,
        resolved_model=next(iter(attempt.resolved_models), None),
        families=families,
        family=family,
        provider=PROVIDERS.get(family or ""),
    )
