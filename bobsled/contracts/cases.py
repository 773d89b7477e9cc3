"""A policy case: a made-up change, and what a config must say to it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bobsled.contracts.names import GateRole, Risk
from bobsled.contracts.paths import RelativePath
from bobsled.contracts.settings import Patterns, Setting
from bobsled.contracts.tasks import Text

PairName = Annotated[str, Field(pattern=r"^[^/\s]+/\S+$")]


class FileEdit(Setting):
    before: str | None = None
    after: str | None = None


class PolicyCase(Setting):
    name: Text
    edits: dict[RelativePath, FileEdit] = {}
    owned_paths: Patterns = ()
    """Default: the edited paths."""
    risk: Risk = "routine"
    author: PairName | None = None
    reviewer: PairName | None = None
    approves: dict[GateRole, str] = {}
    """Who acts in a role, by e-mail address."""
    expect: Literal["allowed", "refused"] | None = None
    expect_risk: Risk | None = None

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.expect or self.expect_risk):
            raise ValueError("a case needs `expect` or `expect_risk`")
        if bool(self.author) != bool(self.reviewer):
            raise ValueError("`author` and `reviewer` go together")
        return self
