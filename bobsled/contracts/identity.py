"""Who did something: a person, or a runner and model."""

from typing import Literal

from pydantic import AwareDatetime

from bobsled.contracts.attempts import Failure
from bobsled.contracts.base import Record
from bobsled.contracts.names import AgentRole, ArtifactName, Profile, State


class Person(Record):
    name: str
    email: str
    os_user: str | None = None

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


class Attempt(Record):
    """One run of one agent."""

    id: str
    role: AgentRole
    stage: State
    run: int
    task_id: str | None
    profile: Profile
    execution: str
    runner: str
    harness: str
    model: str
    simulated: bool
    endpoint_family: str | None
    """The one family that the runner could reach, when it talks to a vendor's own endpoint."""
    site: str
    """The name of its folder. An attempt that continues a session shares that session's folder."""
    source: str
    """The commit it started from."""
    base: str
    """The target's commit at the time."""
    policy: str
    policy_source: Literal["target", "working_copy"]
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
    transcript: str | None = None
    raw_log: str | None = None
    work: str | None = None
    """The commit that saved its edits."""
    summary: str | None = None
    workspace_kept: bool = False
    """Its edits could not be saved to a commit, so its folder is not cleared away."""

    def as_author(self) -> Author:
        return Author(
            kind="agent", runner=self.runner, harness=self.harness, models=self.resolved_models, families=self.families
        )
