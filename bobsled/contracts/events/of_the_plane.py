"""The events that no change is folded from: effects, grants, repositories, runners, evals, metrics and the ledger."""

from bobsled.contracts.effects import Effect, Grant
from bobsled.contracts.environments import EnvironmentTrial
from bobsled.contracts.events.envelope import Journalled, Payload
from bobsled.contracts.evidence import LedgerHead, Receipt
from bobsled.contracts.identity import Pause
from bobsled.contracts.incidents import Incident
from bobsled.contracts.metrics import GitHubSync, PointFile
from bobsled.contracts.repository import Repository
from bobsled.contracts.runners import CaseResult, Trial
from bobsled.contracts.suites import EvalAttempt, Progress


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
