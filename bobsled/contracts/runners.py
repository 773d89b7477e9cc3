"""What is known of a runner: its probe, its results in the adapter suite, and its trial."""

from typing import Literal

from pydantic import AwareDatetime

from bobsled.contracts.attempts import Usage
from bobsled.contracts.base import Record
from bobsled.contracts.names import Profile, RunnerKind


class Probe(Record):
    """Found out with no model call."""

    name: str
    kind: RunnerKind
    program: str | None = None
    version: str | None = None
    tested: bool | None = None
    """Whether the adapter was tested with this version. None for a `command` runner."""
    auth: Literal["key", "login", "none"]
    signed_in: bool | None = None
    """For a key, whether its variable is set. None when it cannot be told."""
    models: tuple[str, ...] = ()
    """Those that the CLI knows, which is not to say that the account may use them."""
    profiles: tuple[Profile, ...] = ()
    problem: str | None = None
    """Why it is not ready, and the remedy."""


class CaseResult(Record):
    runner: str
    case: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str = ""
    seconds: float


class Trial(Record):
    """One small real task."""

    runner: str
    version: str | None
    model: str
    profile: Profile
    resolved_models: tuple[str, ...]
    passed: bool
    detail: str
    simulated: bool
    usage: Usage
    cost_usd: float | None
    cost_estimated: bool
    started_at: AwareDatetime
    ended_at: AwareDatetime
