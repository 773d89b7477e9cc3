"""What a change is judged on: its candidate, receipts, reviews and waivers."""

from typing import Literal

from pydantic import AwareDatetime

from bobsled.contracts.base import Record
from bobsled.contracts.environments import Label
from bobsled.contracts.identity import Author, Person
from bobsled.contracts.names import ArtifactName, ReviewRole, Severity, Verdict
from bobsled.contracts.outputs import Criterion


class LedgerHead(Record):
    """A position in one ledger. Committed records carry one, so a cut tail shows from the repository too."""

    id: str
    seq: int
    digest: str


class Binding(Record):
    """All that evidence depends on. If one field differs from the present, the evidence is stale."""

    content: str
    base: str
    policy: str
    recipe: str
    environment: str
    version: str


class RequiredCheck(Record):
    name: str
    argv: tuple[str, ...]
    retries: int
    applies: bool


class Candidate(Record):
    """The merge of a change's branch with the target's head."""

    id: str
    commit: str
    head: str | None = None
    """The branch's commit, when the merge was not put on the branch."""
    binding: Binding
    patch: str
    """Identifies the diff by its files' contents before and after, whatever the base."""
    paths: tuple[str, ...]
    checks: tuple[RequiredCheck, ...]
    rules: tuple[str, ...] = ()
    """The policies whose rules were put to it."""
    wants_assessment: bool = False
    dependencies: tuple[str, ...] = ()
    """The packages that it adds, or moves to another version."""
    binary_paths: tuple[str, ...] = ()
    """Files that changed, and whose content no diff shows."""
    execution: str
    labels: dict[str, Label] = {}
    stale: bool = False


Subject = Literal["candidate", "target", "task", "unfixed"]
ReceiptOutcome = Literal["passed", "failed", "timed_out", "setup_failed", "unavailable", "skipped", "carried"]


class Receipt(Record):
    id: str
    kind: Literal["check", "policy", "review", "deploy"]
    name: str
    subject: Subject
    """`task` is one task's own work. `target` and `unfixed` lack the work, and tell whether a failure is its fault."""
    outcome: ReceiptOutcome
    argv: tuple[str, ...] = ()
    workspace: str | None = None
    commit: str
    binding: Binding
    candidate_id: str | None = None
    task_id: str | None = None
    attempt_id: str | None = None
    started_at: AwareDatetime
    ended_at: AwareDatetime
    exit_code: int | None = None
    output_digest: str | None = None
    flaky: bool = False
    refused_hosts: tuple[str, ...] = ()
    emulated: tuple[str, ...] = ()
    """The services, such as `aws`, that the check met only an imitation of."""
    simulated: bool = False
    ledger: LedgerHead
    stale: bool = False

    @property
    def ran_on(self) -> str:
        of_task = {"task": f"task {self.task_id}", "unfixed": f"the branch without task {self.task_id}"}
        return of_task.get(self.subject, "the bare target" if self.subject == "target" else "the candidate")


class Review(Record):
    id: str
    role: ReviewRole
    reviewer: Author
    attempt_id: str | None
    verdict: Verdict
    summary: str
    candidate_id: str
    patch: str
    inputs: dict[ArtifactName, str]
    independent: bool
    """Known to differ from every author, whether or not a rule demanded it."""
    counts: bool
    """False when it broke an independence rule or gave no decision. Its findings stand all the same."""
    simulated: bool
    ledger: LedgerHead
    stale: bool = False


class Finding(Record):
    id: str
    review_id: str
    role: ReviewRole
    attempt_id: str | None
    patch: str
    severity: Severity
    message: str
    path: str | None = None
    line: int | None = None
    resolved_by: str | None = None

    def __str__(self) -> str:
        place = f" {self.path}{f':{self.line}' if self.line else ''}" if self.path else ""
        return f"{self.id} [{self.severity}]{place}: {self.message}"


class Assessment(Record):
    """The `verify` role's advice on which acceptance criteria the receipts prove. It decides nothing."""

    patch: str
    attempt_id: str | None
    criteria: tuple[Criterion, ...] = ()
    problem: str | None = None


WaiverKind = Literal["check", "policy", "finding", "commit"]


class Waiver(Record):
    id: str
    kind: WaiverKind
    name: str
    patch: str
    reason: str
    person: Person
    at: AwareDatetime
    ledger: LedgerHead
