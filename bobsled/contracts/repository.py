"""A registered repository, and what its operator has trusted."""

from typing import Literal

from bobsled.contracts.base import Record
from bobsled.contracts.gates import Seat
from bobsled.contracts.github import GitHubSettings
from bobsled.contracts.identity import Person
from bobsled.contracts.names import GateRole


class Trust(Record):
    values: dict[str, str]
    """The digest of each privileged key's expanded value. The values may be secret, so they are not kept."""
    roles: dict[GateRole, tuple[str, ...]]
    """Kept whole, so that gates stay held while the config is broken."""
    policy: str
    """The digest of the policy snapshot that was in view."""
    target: str
    """The branch that changes land on, and whose policy counts."""
    landing: Literal["local", "github"] = "local"
    github: GitHubSettings = GitHubSettings()
    """Kept whole, since the config that says where the target is has to be fetched from there."""
    owners: dict[str, tuple[str, ...]] = {}
    """Of each policy that has any."""
    person: Person

    def holders(self, seat: Seat) -> tuple[str, ...]:
        return self.owners.get(seat.policy or "") or self.roles.get(seat.role, ())


class Repository(Record):
    id: str
    path: str
    default_branch: str
    trust: Trust | None = None
    removed: bool = False
