"""A change, as the fold of its events."""

from typing import Literal

from pydantic import AwareDatetime

from bobsled.contracts.base import Record
from bobsled.contracts.budgets import Allowance
from bobsled.contracts.effects import Outer
from bobsled.contracts.evidence import Assessment, Candidate, Finding, Receipt, Review, Waiver
from bobsled.contracts.gates import Approval, Artifact, Gate, Sighting
from bobsled.contracts.identity import Attempt, Author, Person
from bobsled.contracts.incidents import Maintenance
from bobsled.contracts.names import ENDED, ArtifactName, BlockReason, GateName, Origin, Risk, State
from bobsled.contracts.tasks import Task

ARTIFACTS: tuple[ArtifactName, ...] = ("intent", "spec", "plan")


class Block(Record):
    reason: BlockReason
    message: str
    task_id: str | None = None
    budget: Allowance | None = None
    until: AwareDatetime | None = None
    accounts: tuple[str, ...] = ()
    """The paused runners that it waits for. It goes on by itself once one of them is free."""

    @property
    def cause(self) -> str:
        """The message without its last line, when that only says which command to type."""
        cause, _, last = self.message.rpartition("\n")
        return cause if cause and "`bobsled resume " in last else self.message


class Feedback(Record):
    """Something that the next attempt of a stage must address."""

    stage: State
    kind: Literal["comment", "answer", "check", "policy", "findings", "scope", "conflict"]
    text: str
    task_id: str | None = None
    """Set when it is for one task alone."""
    log: str | None = None
    person: Person | None = None
    addressed: bool = False

    def is_for(self, stage: State | None, task_id: str | None) -> bool:
        return self.stage == stage and self.task_id in (None, task_id)


class GuardResult(Record):
    guard: str
    passed: bool


class Step(Record):
    source: State
    target: State
    trigger: str
    actor: str
    at: AwareDatetime
    attempts: int = 0
    """How many had been started by then. Times cannot say, because the clock can be set back."""


class Landing(Record):
    commit: str
    base: str
    done: bool = False
    merged_by: str | None = None
    """On GitHub, the login of a person who merged it before Bobsled did."""
    merger_email: str | None = None
    """The creator's, when that login is the one that opened the pull request for them. Roles name people by email."""
    unmet: tuple[str, ...] = ()
    """What did not hold when it was merged."""
    verified: Literal["exactly", "by_queue", "before_queue", "no"] = "exactly"
    """A merge queue may put it on a later base, where it runs Bobsled's checks itself or only its own."""


class Birth(Record):
    """What is fixed when a change is made."""

    id: str
    title: str
    repository_id: str
    repository: str
    origin: Origin
    target: str
    branch: str
    base: str
    """The target's commit that it forked from."""
    brought: tuple[str, ...] = ()
    """The paths of the diff that it came with."""
    declared_risk: Risk
    execution: str
    lands_on: Literal["local", "github"] = "local"
    creator: Person
    issue: int | None = None
    after: str | None = None
    """The change that must land before this one starts."""
    incident: str | None = None
    """The incident that proposed it."""


class Change(Birth):
    state: State
    stage: State
    """The state, or while blocked or ended, the state that it was in."""
    risk: Risk
    quick: bool
    head: str
    """The last commit of its branch that Bobsled has accounted for."""
    created_at: AwareDatetime
    updated_at: AwareDatetime
    records: str | None = None
    """The digest of the set of records last committed."""
    risk_paths: tuple[str, ...] = ()
    """The paths that raised the risk above what was declared."""
    run: int = 1
    rounds_used: int = 0
    rounds_granted: int = 0
    limits: dict[str, float] = {}
    """Budgets that a person has set for this change."""
    fixes: tuple[str, ...] = ()
    """Checks that fail on the target and that this change is meant to mend."""
    refreshed: str | None = None
    """Why its evidence was last made again."""
    blocked: Block | None = None
    deferred: tuple[Block, ...] = ()
    """What other tasks ran into while it was blocked. Each is raised in its turn."""
    waits_for: str | None = None
    """`after`, until that has landed or a person has said to do without it."""
    gate: Gate | None = None
    passed: tuple[GateName, ...] = ()
    candidate: Candidate | None = None
    landing: Landing | None = None
    maintenance: Maintenance | None = None
    outer: Outer | None = None
    offered: bool = False
    """Its head is before people on GitHub, so it stays as it is, and records go to the records branch."""
    artifacts: tuple[Artifact, ...] = ()
    approvals: tuple[Approval, ...] = ()
    looks: tuple[Sighting, ...] = ()
    tasks: tuple[Task, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    authors: tuple[Author, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    reviews: tuple[Review, ...] = ()
    findings: tuple[Finding, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    assessments: tuple[Assessment, ...] = ()
    feedback: tuple[Feedback, ...] = ()
    steps: tuple[Step, ...] = ()

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def at_rest(self) -> bool:
        """Ended, with no attempt left to collect and nothing left to tell GitHub."""
        return self.ended and all(a.ended_at for a in self.attempts) and (self.outer is None or self.outer.wound_up)

    @property
    def landed(self) -> bool:
        return self.landing is not None and self.landing.done

    @property
    def simulated(self) -> bool:
        return any(attempt.simulated for attempt in self.attempts)

    @property
    def current_candidate(self) -> Candidate | None:
        return self.candidate if self.candidate and not self.candidate.stale else None

    @property
    def running(self) -> tuple[Attempt, ...]:
        return tuple(attempt for attempt in self.attempts if attempt.outcome == "running")

    @property
    def cost_usd(self) -> float | None:
        """The sum of the known costs; None when no attempt reported one."""
        known = [attempt.cost_usd for attempt in self.attempts if attempt.cost_usd is not None]
        return round(sum(known), 6) if known else None

    @property
    def inputs(self) -> dict[ArtifactName, str]:
        """The digest of each current artifact."""
        return {artifact.name: artifact.digest for artifact in self.artifacts if not artifact.stale}

    @property
    def open_findings(self) -> tuple[Finding, ...]:
        """The findings that block: serious, and neither resolved nor waived."""
        waived = {waiver.name for waiver in self.waivers if waiver.kind == "finding"}
        patch = self.candidate.patch if self.candidate else None
        # Going back to the very patch that a finding was raised on reopens it.
        standing = (f for f in self.findings if f.resolved_by is None or f.patch == patch)
        return tuple(f for f in standing if f.severity != "minor" and f.id not in waived)

    def artifact(self, name: ArtifactName) -> Artifact | None:
        """The current version, if there is one."""
        latest = self.latest(name)
        return latest if latest and not latest.stale else None

    def latest(self, name: ArtifactName) -> Artifact | None:
        """The newest version, current or not."""
        return next((artifact for artifact in reversed(self.artifacts) if artifact.name == name), None)

    def attempt(self, attempt_id: str) -> Attempt:
        return next(attempt for attempt in self.attempts if attempt.id == attempt_id)
