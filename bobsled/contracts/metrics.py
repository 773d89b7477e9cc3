"""Measurements, and where they come from."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from bobsled.contracts.base import Record
from bobsled.contracts.settings import Amount, Argv, Name, Setting, Texts, VariableNames

OWN_PREFIXES = ("bobsled.", "github.")
OnConflict = Literal["refuse", "keep", "replace"]


def _not_bobsleds(name: str) -> str:
    if name.lower().startswith(OWN_PREFIXES):
        raise ValueError(f"names that start with {' or '.join(OWN_PREFIXES)} are Bobsled's own; choose another")
    return name


MetricName = Annotated[Name, AfterValidator(_not_bobsleds)]


class MetricSource(Setting):
    command: Argv | None = None
    """Prints one number, and exits 0. Give this, or `prometheus` and `query`."""
    allow_hosts: Texts = ()
    """What the command may reach: `host`, `host:port` or `*.suffix`."""
    prometheus: Annotated[str, Field(pattern=r"^https?://[^\s?#]+$")] | None = None
    """A Prometheus server's address."""
    query: Annotated[str, Field(pattern=r"\S")] | None = None
    """An instant query that gives one number."""
    credential_env: VariableNames = ()
    """The command's variables. For Prometheus: a bearer token, or a user and a password."""
    every_seconds: Annotated[Amount, Field(ge=1)] = 60
    """The time between polls. The control plane looks at the clock every two seconds."""
    timeout_seconds: Amount = 30
    """The time limit of one poll."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.command is None) == (self.prometheus is None) or (self.prometheus is None) != (self.query is None):
            raise ValueError("give either `command: [program, ...]`, or `prometheus: URL` with a `query`")
        if self.prometheus and "@" in self.prometheus.split("/")[2]:
            raise ValueError("a login in the address would be committed; use `credential_env: [USER, PASSWORD]`")
        if self.prometheus and len(self.credential_env) > 2:
            raise ValueError("Prometheus takes `credential_env: TOKEN`, or `credential_env: [USER, PASSWORD]`")
        if self.prometheus and self.allow_hosts:
            raise ValueError("`allow_hosts` is for a command; a query reaches only its `prometheus` address")
        return self

    @property
    def kind(self) -> Literal["command", "prometheus"]:
        return "command" if self.command else "prometheus"


class PointFile(Record):
    """A retained Parquet file with the columns `metric`, `at` and `value`, holding only points that were new."""

    repository_id: str
    file: str
    points: int
    source: Literal["import", "poll"]
    replaces: bool = False
    """Whether its points take the place of those that their metric had at the same times."""


class GitHubSync(Record):
    """How far a repository's pull requests and Actions runs have been read."""

    repository_id: str
    github: str
    """OWNER/NAME."""
    since: AwareDatetime
    until: AwareDatetime | None
    """None while no sync has read everything back to `since`."""
    file: str | None
    """JSON Lines: the rows of `github_pulls` and `github_runs` that were new or had changed."""
