"""Stopping a change, and a person's ways to move it on."""

from dataclasses import dataclass, field

from bobsled.contracts import events as ev
from bobsled.contracts.budgets import Unit
from bobsled.contracts.change import Change, Feedback
from bobsled.contracts.evidence import WaiverKind
from bobsled.contracts.gates import Seat
from bobsled.contracts.identity import Pause
from bobsled.contracts.names import BlockReason
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow import guards, table
from bobsled.workflow.budgets import raise_limits
from bobsled.workflow.decision import Decision
from bobsled.workflow.releases import Override
from bobsled.workflow.rework import is_bundled, void_evidence
from bobsled.workflow.standing import checks_with, rules_with

_CHECK_AGAIN: tuple[BlockReason, ...] = ("target_broken", "check_unavailable", "environment")


@dataclass(frozen=True)
class Block:
    reason: BlockReason
    message: str
    task_id: str | None = None

    def apply(self, d: Decision) -> None:
        d.block(self.reason, self.message, task_id=self.task_id)


@dataclass(frozen=True)
class Expire:
    """A run has shown no sign of life for too long. Whatever it may yet report is refused."""

    attempt_id: str | None
    task_id: str | None
    minutes: float

    def apply(self, d: Decision) -> None:
        if self.attempt_id:
            if (attempt := d.change.attempt(self.attempt_id)).outcome != "running":
                return
            d.revoke(attempt)
        cause = f"A run gave no sign of life for {self.minutes:g} minutes (budgets.lease_minutes), and lost its lease."
        d.block("interrupted", f"{cause}\nTo try again, run `bobsled resume {d.change.id}`.", task_id=self.task_id)


@dataclass(frozen=True)
class Follow:
    """The change that this one was to start after has landed or ended."""

    predecessor: Change

    def apply(self, d: Decision) -> None:
        other = self.predecessor
        if d.change.waits_for != other.id:
            return
        if other.landed:
            d.emit(ev.WaitEnded())
        elif other.ended:
            remedy = f"To start without it, run `bobsled resume {d.change.id}`."
            d.block(
                "predecessor", f"It was to start after {other.id}, which is {other.state} and never landed.\n{remedy}"
            )


@dataclass(frozen=True)
class WaitForQuota:
    pauses: tuple[Pause, ...]
    passed_over: tuple[str, ...]

    def apply(self, d: Decision) -> None:
        promise = f"It goes on by itself; `bobsled resume {d.change.id}` tries now."
        accounts, until = tuple(pause.account for pause in self.pauses), min(pause.until for pause in self.pauses)
        d.block("quota", "\n".join((*self.passed_over, promise)), until=until, accounts=accounts)


@dataclass(frozen=True)
class QuotaReset:
    def apply(self, d: Decision) -> None:
        _unblock(d, "quota_reset")


@dataclass(frozen=True)
class Cancel:
    def apply(self, d: Decision) -> None:
        if d.change.state != "cancelled":
            d.move("cancel")


def _unblock(d: Decision, trigger: str = "resume") -> None:
    """Return to the stage. A gate that was open is submitted again, under a new digest."""
    change, stage = d.change, d.change.stage
    if stage in table.GATE_OF and table.GATE_OF[stage] not in change.passed:
        stage = "draft_intent" if is_bundled(change) else table.PATH[table.PATH.index(stage) - 1]
    d.move(trigger, stage)


@dataclass(frozen=True)
class Resume:
    comment: str = ""
    limits: dict[Unit, float] = field(default_factory=dict)
    fixes: tuple[str, ...] = ()

    def apply(self, d: Decision) -> None:
        change, block = d.change, d.change.blocked
        if change.ended or (block is None and (self.comment or self.limits or self.fixes)):
            raise d.wrong_state("resume")
        if block is None:
            return
        if block.reason == "question" and not self.comment.strip():
            raise InvalidInput("invalid_input", f"It waits for an answer: `bobsled resume {change.id} --comment TEXT`.")
        if self.fixes and table.is_past(change.stage, "verifying"):
            # A waived check would count as failed again, with nothing left to send the builder back.
            raise InvalidInput("invalid_input", f"The checks of {change.id} are settled. Leave out --fixes.")
        _unblock(d)
        raise_limits(d, self.limits, block.budget)
        if block.reason == "rework_limit":
            d.emit(ev.LimitRaised(rounds=1))
        if block.reason == "predecessor":
            d.emit(ev.WaitEnded())
        if self.comment:
            feedback = self._feedback(d, block.reason, block.cause).but(task_id=block.task_id)
            d.emit(ev.FeedbackGiven(feedback=feedback))
        if self.fixes:
            claim_fixes(d, self.fixes)
        elif change.stage == "verifying" and block.reason in _CHECK_AGAIN:
            void_evidence(d, "resumed")
        elif change.stage == "building" and block.reason in ("target_broken", "check_unavailable"):
            d.emit(ev.EvidenceVoided(cause="resumed"))

    def _feedback(self, d: Decision, reason: BlockReason, question: str) -> Feedback:
        stage = d.change.stage
        if reason == "question":
            text = f"Question: {question}\nAnswer: {self.comment}"
            return Feedback(stage=stage, kind="answer", text=text, person=d.person)
        stage = "building" if stage == "verifying" or reason == "rework_limit" else stage
        return Feedback(stage=stage, kind="comment", text=self.comment, person=d.person)


def claim_fixes(d: Decision, checks: tuple[str, ...]) -> None:
    d.facts.config.require_checks(checks)
    d.emit(ev.FixClaimed(checks=checks))


def waivable_in(change: Change) -> list[tuple[WaiverKind, str]]:
    if change.landing:
        return [("commit", commit) for commit in guards.commits_to_override(change)]
    return [
        *(("policy", name) for name in rules_with(change, "failed")),
        *(("check", name) for name in checks_with(change, "failed", "target_broken", "unavailable")),
        *(("finding", finding.id) for finding in change.open_findings),
    ]


@dataclass(frozen=True)
class Waive:
    """Set aside an open finding, a failing check or a broken rule, with a reason that stays on record."""

    what: str
    reason: str

    def apply(self, d: Decision) -> None:
        change = d.change
        if change.state == "awaiting_release_approval":
            Override(self.what, self.reason).apply(d)
            return
        if change.ended or change.landing or change.candidate is None:
            raise d.wrong_state("waive")
        waivable = waivable_in(change)
        chosen = next(((kind, name) for kind, name in waivable if self.what in (name, f"{kind}:{name}")), None)
        if chosen is None:
            choices = ", ".join(f"{kind}:{name}" for kind, name in waivable) or "nothing"
            message = f"{self.what} is no failing check, broken policy or open finding. You can waive: {choices}."
            raise InvalidInput("invalid_input", message)
        seat = Seat(gate="pr", role="code_owner", policy=chosen[1] if chosen[0] == "policy" else None)
        if not guards.holds(seat, d.facts):
            raise Refusal("role", f"Only {guards.describe_seats((seat,), d.facts)} can waive that. Ask them.")
        d.add_waiver(*chosen, self.reason)
        if change.blocked and change.blocked.reason in (*_CHECK_AGAIN, "rework_limit"):
            _unblock(d)
