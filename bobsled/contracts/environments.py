"""Where work runs, what it may use, and the services that its tests need."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import model_validator

from bobsled.contracts.base import Record
from bobsled.contracts.names import AgentRole
from bobsled.contracts.settings import Amount, Count, Setting, Texts


class Resource(Setting):
    kind: str


class Demand(Record):
    """What one run takes of the machine while it lasts."""

    cpu: float
    memory_mb: int
    exclusive: frozenset[str]


class Environment(Setting):
    workspace: Literal["worktree", "clone"] = "worktree"
    execution: Literal["sandbox", "native", "docker", "sbx", "openhands"] = "sandbox"
    allow_native: bool = False
    readable: Texts = ()
    allow_hosts: Texts = ()
    stage_hosts: dict[AgentRole | Literal["setup", "checks"], Texts] = {}
    """More hosts, each for one role's tools, for set-up or for checks."""
    cpu: Amount = 1
    memory_mb: Count = 2048
    exclusive_resources: Texts = ()
    test_resources: Texts = ()

    @model_validator(mode="after")
    def _native_is_asked_for(self) -> Self:
        if self.execution == "native" and not self.allow_native:
            raise ValueError("`native` runs agents and checks with no isolation; add `allow_native: true` to accept it")
        return self

    def demand(self, resources: Mapping[str, Resource]) -> Demand:
        return Demand(cpu=self.cpu, memory_mb=self.memory_mb, exclusive=frozenset(self.exclusive_resources))
