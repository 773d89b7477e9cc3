"""A policy case: a made-up change, and what a config must say to it."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from bobsled.contracts.config import Pair
from bobsled.contracts.names import GateRole, Risk
from bobsled.contracts.paths import RelativePath
from bobsled.contracts.settings import Patterns, Setting
from bobsled.contracts.tasks import Text
from bobsled.errors import InvalidInput


def _written(value: object) -> object:
    try:
        return Pair.written(value) if isinstance(value, str) else value
    except InvalidInput as problem:
        raise ValueError(problem.message.removesuffix(".")) from None


WrittenPair = Annotated[Pair, BeforeValidator(_written)]


class FileEdit(Setting):
    before: str | None = None
    after: str | None = None


class PolicyCase(Setting):
    name: Text
    edits: dict[RelativePath, FileEdit] = {}
    owned_paths: Patterns = ()
    """Default: the edited paths."""
    risk: Risk = "routine"
    author: WrittenPair | None = None
    reviewer: WrittenPair | None = None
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
