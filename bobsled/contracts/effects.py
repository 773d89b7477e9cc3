"""What Bobsled does to the world outside, and the grants that let it."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from bobsled.contracts.base import Record
from bobsled.contracts.github_mutations import Done, Mutation
from bobsled.contracts.github_protection import Protection
from bobsled.contracts.identity import Person
from bobsled.contracts.releases import Invocation, RunbookCall

EffectState = Literal["pending", "completed", "failed", "absent", "uncertain"]
"""`failed` ran and went wrong; `absent` is known not to have happened, so it may be tried again."""
Capability = Literal["push", "merge", "release", "runbook"]


class Effect(Record):
    repository_id: str
    change_id: str | None
    action: Annotated[Mutation | RunbookCall, Field(discriminator="kind")]
    state: EffectState = "pending"
    started_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    note: str = ""
    done: Done | None = None
    exit_code: int | None = None
    log: str | None = None
    resolved_by: Person | None = None
    simulated: bool = False
    position: int = 0
    """Where in the ledger it was begun. Times cannot order effects, because the clock can be set back."""

    @property
    def id(self) -> str:
        return self.action.id

    @property
    def is_open(self) -> bool:
        return self.state in ("pending", "uncertain")


class Grant(Record):
    """A person's leave to do one kind of thing. It lapses when anything that it is bound to changes."""

    repository_id: str
    capability: Capability
    policy: str
    recipe: str
    environment: str
    protection: Protection | None = None
    """What GitHub enforced when merging or releasing was granted."""
    invocation: Invocation | None = None
    """What a band may run."""
    person: Person
    at: AwareDatetime
    revoked: bool = False

    @property
    def name(self) -> str:
        return f"runbook {self.invocation.runbook}" if self.invocation else self.capability


class Outer(Record):
    """What a change has on GitHub."""

    issue: int | None = None
    pushed: str | None = None
    """Where its branch is there, as far as Bobsled knows."""
    number: int | None = None
    url: str | None = None
    open: bool = False
    described: str | None = None
    """The digest of the pull request's body."""
    waiting: str = ""
    """What stands between it and the target."""
    problem: str = ""
    """What Bobsled could not read or do there, when that does not block the change."""
    heard: tuple[str, ...] = ()
    """The comments that a builder has been given."""
    outdated: tuple[int, ...] = ()
    """The approvals that were given before its head was pushed. GitHub may come to name that head in them."""
    queue: Literal["checked", "advisory"] | None = None
    """Set once it has been put in a merge queue: whether that runs Bobsled's checks on what it merges."""
    reported: tuple[str, ...] = ()
    """The milestones that its issue has been told of."""
    records: str | None = None
    """The commit of its records branch that was last pushed."""
    wound_up: bool = False
    simulated: bool = False

    def shows(self, head: str) -> bool:
        """Whether people can see this commit in an open pull request."""
        return self.open and self.pushed == head
