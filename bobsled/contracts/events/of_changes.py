"""The events that the workflow decides on. A change is their fold."""

from bobsled.contracts.attempts import Action
from bobsled.contracts.change import Birth, Block, Feedback, GuardResult, Landing
from bobsled.contracts.effects import Outer
from bobsled.contracts.events.envelope import Payload
from bobsled.contracts.evidence import Assessment, Candidate, Finding, Receipt, Review, Waiver
from bobsled.contracts.gates import Approval, Artifact, Gate, Sighting
from bobsled.contracts.identity import Attempt, Author
from bobsled.contracts.incidents import Maintenance
from bobsled.contracts.names import ArtifactName, GateName, Risk, State
from bobsled.contracts.tasks import Task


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
