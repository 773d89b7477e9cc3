"""Opening a gate, and a person's decision at it."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.base import Record, digest
from bobsled.contracts.change import ARTIFACTS, Change, Feedback
from bobsled.contracts.gates import Approval, Gate, GateTerms, Seat, Sighting
from bobsled.contracts.identity import Author, Person
from bobsled.contracts.names import GateName, GateRole
from bobsled.contracts.outputs import Disposition
from bobsled.contracts.releases import Release
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow import guards, table
from bobsled.workflow.decision import Decision
from bobsled.workflow.reviews import record_review
from bobsled.workflow.routing import problem_with_tasks

_ROLES: dict[GateName, GateRole] = {
    "intent": "product_owner",
    "spec": "product_owner",
    "plan": "engineer",
    "pr": "code_owner",
    "release": "release_manager",
}


def role_for(gate: GateName, change: Change) -> GateRole:
    return "technical_lead" if gate == "plan" and change.risk == "high" else _ROLES[gate]


def lasting(record: Record) -> dict[str, object]:
    """A record as it is committed and hashed: without the fields that change as it is superseded."""
    return record.model_dump(mode="json", exclude={"stale", "candidate_id"})


def seats_of(change: Change, name: GateName) -> tuple[Seat, ...]:
    if name not in ARTIFACTS:
        return (Seat(gate=name, role=role_for(name, change)),)
    seats = []
    for covered in ARTIFACTS[: ARTIFACTS.index(name) + 1]:
        if covered not in change.passed and (artifact := change.artifact(covered)):
            policies = dict.fromkeys(concern.policy for concern in artifact.concerns if concern.policy)
            seats += [Seat(gate=covered, role=role_for(covered, change), policy=p) for p in (None, *policies)]
    return tuple(seats)


def _terms(change: Change, name: GateName, opened_by: str, release: Release | None) -> GateTerms:
    plan = change.artifact("plan")
    terms = GateTerms(
        change_id=change.id,
        gate=name,
        commit=change.landing.commit if change.landing else change.head,
        risk=change.risk,
        artifacts=change.inputs,
        tasks=digest(plan.tasks if plan else ()),
        approvals=tuple(digest(lasting(a)) for a in change.approvals if a.seat.gate in change.passed and not a.stale),
        opened_by=opened_by,
        release=release if name == "release" else None,
    )
    if name in ARTIFACTS or (candidate := change.current_candidate) is None:
        return terms
    return terms.but(
        binding=candidate.binding,
        patch=candidate.patch,
        receipts=tuple(digest(lasting(receipt)) for receipt in change.receipts if not receipt.stale),
        reviews=tuple(digest(lasting(review)) for review in change.reviews if not review.stale),
        waivers=tuple(digest(lasting(waiver)) for waiver in change.waivers),
    )


@dataclass(frozen=True)
class Submit:
    """The stage's work is committed: put it before the people who hold its gate."""

    def apply(self, d: Decision) -> None:
        if d.change.state == "ready_to_deploy" and d.facts.config.deploy is None:
            d.move("no_deploy")
            return
        if d.change.state in table.DRAFTS:
            d.require_due("submit", "submit")
        quick = d.change.state == "draft_intent" and d.change.quick
        if (quick or d.change.state == "planning") and (problem := problem_with_tasks(d.change, d.facts.config)):
            d.block("config", problem)
            return
        d.move("submit_quick" if quick else "submit")
        change, name = d.change, table.GATE_OF[d.change.state]
        if name in change.passed:
            return
        terms = _terms(change, name, d.next_event_id, d.facts.release)
        gate = Gate(
            name=name,
            role=role_for(name, change),
            digest=digest(terms),
            terms=terms,
            seats=seats_of(change, name),
            opened_at=d.facts.at,
        )
        d.emit(ev.GateOpened(gate=gate))


@dataclass(frozen=True)
class Look:
    digest: str

    def apply(self, d: Decision) -> None:
        gate, person = d.change.gate, d.person
        known = any((seen.digest, seen.person.email) == (self.digest, person.email) for seen in d.change.looks)
        if gate and gate.digest == self.digest and not known:
            d.emit(ev.GateSeen(sighting=Sighting(person=person, digest=gate.digest, terms=gate.terms, at=d.facts.at)))


@dataclass(frozen=True)
class Approve:
    queue: bool = False
    comment: str = ""
    signature: str | None = None

    def apply(self, d: Decision) -> None:
        d.require(guards.decided_here, *table.DECISION)
        gate = d.change.gate
        assert gate
        if self.queue and gate.name != "pr":
            raise InvalidInput("invalid_input", f"--queue is for the pr gate; this is the {gate.name} gate. Drop it.")
        if gate.name == "pr":
            d.require(guards.below_high_risk if self.queue else guards.evidence_current)
        waiting = guards.open_seats(d.change)
        mine = [seat for seat in waiting if guards.holds(seat, d.facts)]
        if not mine:
            raise Refusal("role", f"You have approved. The gate waits for {guards.describe_seats(waiting, d.facts)}.")
        for seat in mine:
            record_approval(d, gate, seat, d.person, self.comment, queued=self.queue, signature=self.signature)
        if not guards.open_seats(d.change):
            pass_gate(d, gate, d.person, self.comment)


def record_approval(
    d: Decision,
    gate: Gate,
    seat: Seat,
    person: Person,
    comment: str,
    *,
    queued: bool = False,
    signature: str | None = None,
) -> None:
    approval = Approval(
        id=f"a{len(d.change.approvals) + 1}",
        seat=seat,
        digest=gate.digest,
        terms=gate.terms,
        person=person,
        comment=comment,
        queued=queued,
        signature=signature,
        at=d.facts.at,
        ledger=d.facts.ledger,
    )
    d.emit(ev.ApprovalRecorded(approval=approval))


def pass_gate(d: Decision, gate: Gate, person: Person, comment: str) -> None:
    if gate.name != "pr":
        d.move("approve")
    elif d.change.origin == "config":
        verdict = Disposition(verdict="approve", summary=comment or "Read at the pr gate.", findings=())
        record_review(d, "routine_review", Author(kind="person", person=person), verdict, None)
    d.emit(ev.GatePassed(gates=tuple(dict.fromkeys(seat.gate for seat in gate.seats))))


@dataclass(frozen=True)
class Reject:
    reason: str

    def apply(self, d: Decision) -> None:
        if d.change.gate is None:
            d.require(guards.digest_current)
        d.move("reject")
        reason = Feedback(stage=d.change.stage, kind="comment", text=self.reason, person=d.person)
        d.emit(ev.FeedbackGiven(feedback=reason))
