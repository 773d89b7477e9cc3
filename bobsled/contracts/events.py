"""Every event that the ledger holds. A type's name is permanent; a changed shape takes a new `version`."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from bobsled.contracts.attempts import Action
from bobsled.contracts.base import Record
from bobsled.contracts.change import Birth, Block, Feedback, GuardResult, Landing
from bobsled.contracts.effects import Effect, Grant, Outer
from bobsled.contracts.environments import EnvironmentTrial
from bobsled.contracts.evidence import Assessment, Candidate, Finding, LedgerHead, Receipt, Review, Waiver
from bobsled.contracts.gates import Approval, Artifact, Gate, Sighting
from bobsled.contracts.identity import Attempt, Author, Pause
from bobsled.contracts.incidents import Incident, Maintenance
from bobsled.contracts.metrics import GitHubSync, PointFile
from bobsled.contracts.names import ArtifactName, GateName, Risk, State
from bobsled.contracts.repository import Repository
from bobsled.contracts.runners import CaseResult, Trial
from bobsled.contracts.suites import EvalAttempt, Progress
from bobsled.contracts.tasks import Task

SYSTEM = "bobsled"


class Payload(Record):
    type: ClassVar[str]
    version: ClassVar[int] = 1


class Journalled(Payload):
    """Carries a whole record. `Store.entries` keeps the latest one of each type for each key."""

    @property
    def key(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Event:
    id: str
    """Also the idempotency key: appending the same id again stores nothing."""
    actor: str
    at: datetime
    payload: Payload
    change_id: str | None = None
    run: int | None = None
    task_id: str | None = None
    attempt_id: str | None = None


class ChangeCreated(Payload):
    type = "change.created"
    birth: Birth
    state: State
    quick: bool
    head: str


class Transitioned(Payload):
    type = "change.transitioned"
    source: State
    target: State
    trigger: str
    guards: tuple[GuardResult, ...]


class Blocked(Payload):
    type = "change.blocked"
    block: Block


class BlockDeferred(Payload):
    type = "change.block_deferred"
    block: Block


class WaitEnded(Payload):
    type = "change.wait_ended"


class SentBack(Payload):
    type = "change.sent_back"
    uses_round: bool


class LimitRaised(Payload):
    type = "change.limit_raised"
    rounds: int = 0
    limits: dict[str, float] = {}


class RiskRaised(Payload):
    type = "change.risk_raised"
    risk: Risk
    paths: tuple[str, ...]


class FixClaimed(Payload):
    type = "change.fix_claimed"
    checks: tuple[str, ...]


class FeedbackGiven(Payload):
    type = "feedback.given"
    feedback: Feedback


class BranchMoved(Payload):
    type = "branch.moved"
    head: str
    records: str | None = None


class AuthorAdded(Payload):
    type = "author.added"
    author: Author


class ArtifactRecorded(Payload):
    type = "artifact.recorded"
    artifact: Artifact


class ArtifactsVoided(Payload):
    type = "artifacts.voided"
    names: tuple[ArtifactName, ...]


class GateOpened(Payload):
    type = "gate.opened"
    gate: Gate


class GateSeen(Payload):
    type = "gate.seen"
    sighting: Sighting


class ApprovalRecorded(Payload):
    type = "approval.recorded"
    approval: Approval


class GatePassed(Payload):
    type = "gate.passed"
    gates: tuple[GateName, ...]


class ApprovalsVoided(Payload):
    type = "approvals.voided"
    gates: tuple[GateName, ...]


class TasksPlanned(Payload):
    type = "tasks.planned"
    tasks: tuple[Task, ...]


class TaskMoved(Payload):
    type = "task.moved"
    task: Task


class AttemptStarted(Payload):
    type = "attempt.started"
    attempt: Attempt


class AttemptRevoked(Payload):
    type = "attempt.revoked"
    attempt_id: str


class AttemptFinished(Payload):
    type = "attempt.finished"
    attempt: Attempt


class ActionRecorded(Payload):
    type = "action.recorded"
    action: Action
    objection: str | None


class AssessmentRecorded(Payload):
    type = "assessment.recorded"
    assessment: Assessment


class CandidatePrepared(Payload):
    type = "candidate.prepared"
    candidate: Candidate


class EvidenceVoided(Payload):
    type = "evidence.voided"
    cause: str


class ReceiptRecorded(Payload):
    type = "receipt.recorded"
    receipt: Receipt


class ReviewRecorded(Payload):
    type = "review.recorded"
    review: Review
    findings: tuple[Finding, ...]
    resolves: tuple[str, ...]


class ReviewCarried(Payload):
    type = "review.carried"
    review_id: str
    candidate_id: str


class WaiverRecorded(Payload):
    type = "waiver.recorded"
    waiver: Waiver


class LandingStarted(Payload):
    type = "landing.started"
    landing: Landing
    guards: tuple[GuardResult, ...]


class LandingEnded(Payload):
    type = "landing.ended"
    landed: bool


class MaintenanceRecorded(Payload):
    type = "maintenance.recorded"
    maintenance: Maintenance


class OuterMoved(Payload):
    type = "github.moved"
    outer: Outer


class HeadReleased(Payload):
    type = "github.head_released"


class EffectMoved(Journalled):
    type = "effect.moved"
    effect: Effect

    @property
    def key(self) -> str:
        return self.effect.id


class GrantMoved(Journalled):
    type = "grant.moved"
    grant: Grant

    @property
    def key(self) -> str:
        return f"{self.grant.repository_id} {self.grant.name}"


class RepositoryAdded(Payload):
    type = "repository.added"
    repository: Repository


class RepositoryTrusted(Payload):
    type = "repository.trusted"
    repository: Repository


class RepositoryRemoved(Payload):
    type = "repository.removed"
    repository: Repository


class CommitChecked(Payload):
    type = "commit.checked"
    repository_id: str
    receipt: Receipt


class RunnerPaused(Payload):
    type = "runner.paused"
    pause: Pause


class RunnerReleased(Payload):
    type = "runner.released"
    account: str


class RunnerTrialled(Payload):
    type = "runner.trialled"
    account: str
    trial: Trial
    transcript: str


class EnvironmentTrialled(Journalled):
    type = "environment.trialled"
    trial: EnvironmentTrial

    @property
    def key(self) -> str:
        """A simulated trial neither counts nor replaces one that does."""
        return self.trial.settings + " simulated" * self.trial.simulated


class AdaptersEvaluated(Payload):
    type = "adapters.evaluated"
    runner_version: str | None
    results: tuple[CaseResult, ...]


class ResultsRecorded(Payload):
    type = "eval.results_recorded"
    suite: str
    file: str
    rows: int


class SuiteSaved(Payload):
    type = "eval.suite_saved"
    suite: str
    role: str
    repository_id: str
    tasks: int
    file: str


class EvalRunMoved(Payload):
    type = "eval.run_moved"
    progress: Progress


class EvalAttemptMoved(Payload):
    type = "eval.attempt_moved"
    attempt: EvalAttempt


class IncidentMoved(Journalled):
    type = "incident.moved"
    incident: Incident

    @property
    def key(self) -> str:
        return self.incident.id


class MetricsRecorded(Payload):
    type = "metrics.recorded"
    batch: PointFile


class GitHubSynced(Journalled):
    type = "metrics.github_synced"
    sync: GitHubSync

    @property
    def key(self) -> str:
        return self.sync.repository_id


class FileRetained(Payload):
    type = "file.retained"
    digest: str
    size: int


class LossRecorded(Payload):
    type = "ledger.loss_recorded"
    reason: str
    expected: LedgerHead | None
    files: tuple[str, ...]


PAYLOADS: dict[tuple[str, int], type[Payload]] = {
    (kind.type, kind.version): kind
    for kind in (*Payload.__subclasses__(), *Journalled.__subclasses__())
    if kind is not Journalled
}
