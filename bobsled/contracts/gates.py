"""What people decide on: artifacts, gates and approvals."""

from pydantic import AwareDatetime

from bobsled.contracts.base import Record
from bobsled.contracts.evidence import Binding, LedgerHead
from bobsled.contracts.identity import Person
from bobsled.contracts.names import ArtifactName, GateName, GateRole, Risk
from bobsled.contracts.outputs import Concern
from bobsled.contracts.releases import Release
from bobsled.contracts.tasks import TaskSpec


class Draft(Record):
    """The text of an artifact, by its digest, and what the workflow needs to know of it."""

    name: ArtifactName
    digest: str
    concerns: tuple[Concern, ...] = ()
    tasks: tuple[TaskSpec, ...] = ()


class Artifact(Draft):
    attempt_id: str | None
    person: Person | None
    inputs: dict[ArtifactName, str]
    at: AwareDatetime
    ledger: LedgerHead
    commit: str | None = None
    stale: bool = False


class Seat(Record):
    """One approval that a gate needs: a role's, or a policy owner's."""

    gate: GateName
    role: GateRole
    policy: str | None = None


class GateTerms(Record):
    """What a gate's digest is the digest of."""

    change_id: str
    gate: GateName
    commit: str
    risk: Risk
    artifacts: dict[ArtifactName, str]
    tasks: str
    approvals: tuple[str, ...]
    opened_by: str
    binding: Binding | None = None
    patch: str | None = None
    receipts: tuple[str, ...] = ()
    reviews: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()
    release: Release | None = None


class Gate(Record):
    name: GateName
    role: GateRole
    digest: str
    terms: GateTerms
    seats: tuple[Seat, ...]
    opened_at: AwareDatetime


class Sighting(Record):
    """A person had a gate before them. It lets the next look show what has changed."""

    person: Person
    digest: str
    terms: GateTerms
    at: AwareDatetime


class Approval(Record):
    id: str
    seat: Seat
    digest: str
    terms: GateTerms
    person: Person
    comment: str
    queued: bool
    """A decision on the patch: it stands while the target moves, as long as the review does."""
    signature: str | None = None
    at: AwareDatetime
    ledger: LedgerHead
    stale: bool = False
