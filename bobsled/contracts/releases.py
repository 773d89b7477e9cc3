"""Deploying a landed change: runbooks, and what a release manager decides on."""

from typing import Annotated, Literal

from pydantic import Field

from bobsled.contracts.additions import added
from bobsled.contracts.base import Record, digest
from bobsled.contracts.settings import Amount, Argv, Name, Rate, Setting, Texts, VariableNames, Words


class Deploy(Setting):
    runbook: Name
    """The runbook that an approval of the release runs."""
    arguments: Words = ()
    """Added to its command."""
    monitor_minutes: Annotated[Rate, Field(le=366 * 24 * 60)] = 30
    """How long the bands are watched before the change completes."""


class Runbook(Setting):
    command: Argv
    """Runs on a clean checkout of the approved commit, with no `setup` and no `env`."""
    credential_env: VariableNames = ()
    """The variables that it is given."""
    allow_hosts: Texts = ()
    """What it may reach: `host`, `host:port` or `*.suffix`."""
    environment: Name | None = None
    """The one whose execution and exclusive resources it has. It gets none of that one's hosts or test resources."""
    target: Name = "production"
    """What it acts on. One runbook runs at a time on each target of a repository."""
    timeout_minutes: Amount = 30
    """For the command, and again for `status`."""
    status: Argv | None = None
    """Exits 0 if a run that was cut off took effect, and 1 if it did not."""
    rollback: Name | None = None
    """The runbook that undoes this one. It acts on this one's target."""

    @property
    def words(self) -> tuple[str, ...]:
        return (*self.command, *(self.status or ()))


class Invocation(Record):
    """Exactly what an approval lets the broker run."""

    runbook: str
    digest: str
    """Of its settings, and of the files at `commit` that they name."""
    command: tuple[str, ...]
    arguments: tuple[str, ...]
    commit: str
    target: str
    execution: str = added("")
    credentials: tuple[str, ...] = added(())
    hosts: tuple[str, ...] = added(())
    """These three are in the digest too, and stand here to be read."""


class RunbookCall(Record):
    kind: Literal["runbook"] = "runbook"
    key: str
    invocation: Invocation
    purpose: Literal["release", "rollback", "remedy"]
    """A remedy, such as a restart, leaves what is deployed as it is."""
    replaces: str | None
    deploys: str | None
    """The commit that is live once it has succeeded, if that is known."""
    authority: str

    @property
    def id(self) -> str:
        return self.id_for(self.key)

    @staticmethod
    def id_for(key: str) -> str:
        return digest(["runbook", key])[:32]


CommitStanding = Literal["governed", "adopted", "rejected", "unverified", "ungoverned", "dropped"]
"""`dropped` is the deployed commit itself, when the target was rewritten and the release lacks it."""


class Shipped(Record):
    """One commit of the target that a release takes to production."""

    commit: str
    title: str
    standing: CommitStanding
    change_id: str | None = None
    rolled_back: bool = False
    """It was deployed before, and taken back. An approval from before that does not cover it."""

    @property
    def needs_override(self) -> bool:
        return self.standing not in ("governed", "adopted")


class Release(Record):
    invocation: Invocation
    deployed: str | None
    commits: tuple[Shipped, ...]
    """Newest first. There are none when a later commit is deployed."""
    monitor_minutes: float

    def covers(self, later: "Release") -> bool:
        """Whether approving this was also a decision on that: the same run, with nothing more in it."""
        return self.invocation == later.invocation and set(later.commits) <= set(self.commits)
