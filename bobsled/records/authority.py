"""Whether a person's decision came from someone who held the seat, and what proves that it was theirs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bobsled.contracts.gates import Seat
from bobsled.project.signers import SIGNERS_PATH
from bobsled.records.governing import Governing
from bobsled.records.reading import Break
from bobsled.records.signatures import Statement, verifies
from bobsled.workflow.guards import describe_seats, holds

Proof = Literal["signed", "unsigned", "github"]
InForce = Callable[[], Iterable[Governing]]
"""Each policy that the target had while the decision could have been made, the likeliest first."""


@dataclass(frozen=True)
class Authority:
    proof: Proof
    breaks: tuple[Break, ...] = ()


def authority(
    what: str, seat: Seat, said: Statement, signature: str | None, at: datetime, in_force: InForce
) -> Authority:
    person, breaks = said.person, []
    if not any(holds(seat, policy.facts(person)) for policy in in_force()):
        holders = describe_seats((seat,), next(iter(in_force())).facts())
        breaks.append(Break("role", f"{what} is by {person}, but that seat belongs to {holders}."))
    if signature and any(p.signers.keys and verifies(said, signature, p.signers, at) for p in in_force()):
        return Authority("signed", tuple(breaks))
    if all(policy.signers.keys for policy in in_force()):
        fault = f"is not signed by a key that {SIGNERS_PATH} gives to {person}"
        fault = fault if signature else f"is unsigned, though {SIGNERS_PATH} lists signers"
        breaks.append(Break("signature", f"{what} {fault}."))
    return Authority("unsigned", tuple(breaks))
