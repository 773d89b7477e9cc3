"""Who did something: a person, or a runner and model."""

from collections.abc import Sequence
from datetime import UTC
from typing import Literal

from pydantic import AwareDatetime

from bobsled.contracts.attempts import Failure
from bobsled.contracts.base import Record
from bobsled.contracts.budgets import Allowance, Spend
from bobsled.contracts.config import Pair
from bobsled.contracts.environments import Label
from bobsled.contracts.names import AgentRole, ArtifactName, Profile, State


class Person(Record):
    name: str
    email: str
    os_user: str | None = None
    github: str | None = None
    """Their login, when they acted on GitHub."""

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>" if self.email else self.name


class Author(Record):
    """A contributor to a diff, or its reviewer, as independence sees them."""

    kind: Literal["person", "agent", "unknown"]
    person: Person | None = None
    runner: str | None = None
    harness: str | None = None
    """The program behind the runner: two names for one CLI are one harness."""
    models: tuple[str, ...] = ()
    families: tuple[str, ...] | None = None
    """None when any of its models is of unknown family."""

    def __str__(self) -> str:
        if self.kind == "agent":
            return f"{self.runner}/{'+'.join(self.models) or 'unreported model'}"
        return str(self.person or "an undeclared author")


class Routing(Record):
    """Why a pair was chosen."""

    by: Literal["route", "task", "escalation", "fallback"]
    source: str
    passed_over: tuple[str, ...] = ()
    """The pairs that came before it, each with why it was not used."""


class Pause(Record):
    """A runner, or one overloaded model of it, is not used for any change until its provider will serve again."""

    account: str
    """For an overload it ends in `/MODEL`."""
    runner: str
    until: AwareDatetime
    reported: bool
    """Whether the provider gave the time. Otherwise it is when Bobsled tries again."""
    cause: str

    def __str__(self) -> str:
        when = f"{self.until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        return f"paused until {'its reset at' if self.reported else 'the next try at'} {when}. {self.cause}"


class Attempt(Record):
    """One run of one agent."""

    id: str
    role: AgentRole
    stage: State
    run: int
    task_id: str | None
    profile: Profile
    execution: str
    labels: dict[str, Label] = {}
    runner: str
    harness: str
    model: str
    routing: Routing
    auth: Literal["key", "login", "none"]
    allowances: tuple[Allowance, ...] = ()
    simulated: bool
    endpoint_family: str | None
    """The one family that the runner could reach, when it talks to a vendor's own endpoint."""
    site: str
    """The name of its folder. An attempt that continues a session shares that session's folder."""
    source: str
    """The commit it started from."""
    base: str
    """The target's commit at the time."""
    patch: str | None = None
    """The patch that it was asked about."""
    conflicts: tuple[str, ...] = ()
    """The files whose merge conflict it was given to resolve."""
    policy: str
    policy_source: Literal["target", "working_copy"]
    policies: tuple[str, ...] = ()
    """The names of those that were in its prompt."""
    prompt: str
    inputs: dict[ArtifactName, str]
    started_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    outcome: Literal["running", "succeeded", "question", "failed", "cancelled", "interrupted"] = "running"
    failure: Failure | None = None
    session_id: str | None = None
    resolved_model: str | None = None
    resolved_models: tuple[str, ...] = ()
    model_source: str = "unreported"
    provider: str | None = None
    family: str | None = None
    families: tuple[str, ...] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False
    refused_hosts: tuple[str, ...] = ()
    actions: int = 0
    actions_denied: int = 0
    transcript: str | None = None
    raw_log: str | None = None
    work: str | None = None
    """The commit that saved its edits."""
    summary: str | None = None
    workspace_kept: bool = False
    """Its edits could not be saved to a commit, so its folder is not cleared away."""

    @property
    def pair(self) -> Pair:
        """As it was asked for."""
        return Pair(runner=self.runner, model=self.model)

    @property
    def spend(self) -> Spend:
        # After a crash `ended_at` is when it was collected, which may be days later.
        allowed = min((allowance.left for allowance in self.allowances if allowance.unit == "minutes"), default=0)
        minutes = ((self.ended_at or self.started_at) - self.started_at).total_seconds() / 60
        return Spend(
            usd=0 if self.auth == "login" else self.cost_usd or 0,
            tokens=(self.input_tokens or 0) + (self.output_tokens or 0),
            minutes=max(0, min(minutes, allowed)),
        )

    @property
    def was_turned_away(self) -> bool:
        """Its provider would not serve it for now, which is no fault of the change's."""
        return self.failure is not None and self.failure.kind in ("quota", "overload")

    def as_author(self) -> Author:
        return Author(
            kind="agent", runner=self.runner, harness=self.harness, models=self.resolved_models, families=self.families
        )


def open_sessions(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Each task's last attempt, with its session's id, if a question or its provider cut that session short."""
    lines = ([attempt for attempt in attempts if attempt.task_id == task] for task in {a.task_id for a in attempts})
    return [session for line in lines if (session := _open_session(line))]


def _open_session(attempts: Sequence[Attempt]) -> Attempt | None:
    last = attempts[-1]
    turns = [attempt for attempt in attempts if attempt.site == last.site]
    # A session that was never served holds nothing, and its CLI may not have saved it.
    interrupted = last.was_turned_away and (len(turns) > 1 or bool(last.output_tokens))
    session_id = next((turn.session_id for turn in reversed(turns) if turn.session_id), None)
    return last.but(session_id=session_id) if session_id and (last.outcome == "question" or interrupted) else None
