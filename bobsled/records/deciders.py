"""The people behind a change's approvals, waivers and release: whether each held the seat, and signed."""

from collections.abc import Iterator

from bobsled.contracts.change import ARTIFACTS, Change
from bobsled.contracts.evidence import Waiver
from bobsled.contracts.gates import Approval, Seat
from bobsled.contracts.identity import Person
from bobsled.contracts.views import Row
from bobsled.records.authority import Authority, InForce, authority
from bobsled.records.chain import digest_holds
from bobsled.records.governing import Governing, Policies
from bobsled.records.reading import Break, Recorded
from bobsled.records.signatures import approval_statement
from bobsled.records.timeline import Timeline
from bobsled.records.verdict import Verdict
from bobsled.workflow.guards import holds


def _given_on_github(change: Change, person: Person) -> bool:
    return person.github is not None and change.lands_on == "github"


def _waiver_row(waiver: Waiver) -> Row:
    return waiver.model_dump(mode="json", exclude={"ledger", "patch"}) | {"person": str(waiver.person)}


class Deciders:
    """Adds what it finds to the verdict."""

    def __init__(self, line: Timeline, policies: Policies, verdict: Verdict) -> None:
        self._line, self._policies, self._verdict = line, policies, verdict
        self._policy = policies.at(verdict.base)

    def check(self, change: Change, later: Recorded | None) -> None:
        for approval in change.approvals:
            if not approval.stale and approval.seat.gate != "release":
                self._decided(change, approval)
        self._set_aside(change)
        if later:
            self._released(later)

    def _in_flight(self, change: Change) -> InForce:
        """The policies that the target had from the change's start to its landing, newest first."""
        line = self._line
        last, first = line.position.get(self._verdict.base or ""), line.position.get(change.base)
        if last is None or first is None or first >= last:
            return lambda: [self._policy]
        return lambda: self._policies.along(line.ids(last, first))

    def _decided(self, change: Change, approval: Approval, in_force: InForce | None = None) -> None:
        verdict, gate = self._verdict, approval.seat.gate
        what = f"The {gate} approval {approval.id}"
        if gate == "pr" and _given_on_github(change, approval.person):
            # GitHub's code owners decide who may approve there, and GitHub signs no review.
            found = Authority("github")
        else:
            said = approval_statement(change.id, approval.digest, approval.person, approval.queued)
            in_force = in_force or (self._in_flight(change) if gate in ARTIFACTS else lambda: [self._policy])
            found = authority(what, approval.seat, said, approval.signature, approval.at, in_force)
        if gate in ARTIFACTS and not found.breaks and not holds(approval.seat, self._policy.facts(approval.person)):
            verdict.notes.append(f"{what} is by {approval.person}, who no longer held that seat when it landed.")
        if found.proof == "unsigned" and not found.breaks and self._policy.signers.keys:
            verdict.notes.append(f"{what} is unsigned. The target listed no signers for part of the change's life.")
        verdict.breaks += found.breaks
        person = f"@{approval.person.github}" if found.proof == "github" else str(approval.person)
        verdict.approvals.append({"id": approval.id, "gate": gate, "person": person, "proof": found.proof})

    def _set_aside(self, change: Change) -> None:
        """Waivers, and reviews given in an agent's place, are a code owner's or a policy owner's to give."""
        verdict, in_force = self._verdict, self._in_flight(change)
        waivers = [waiver for waiver in change.waivers if waiver.kind != "commit"]
        given = [(f"waiver {w.id}", w.person, w.name if w.kind == "policy" else None) for w in waivers]
        # The pr approval of a config change is also its review.
        approvers = [a.person for a in change.approvals if a.seat.gate == "pr" and _given_on_github(change, a.person)]
        reviewers = ((review.id, review.reviewer.person) for review in change.reviews)
        given += [(f"review {name}", person, None) for name, person in reviewers if person and person not in approvers]
        for what, person, policy in given:
            seat = Seat(gate="pr", role="code_owner", policy=policy)
            if not any(holds(seat, governing.facts(person)) for governing in in_force()):
                verdict.breaks.append(Break("role", f"The {what} is by {person}, who did not hold that seat."))
        verdict.waivers += map(_waiver_row, waivers)

    def _released(self, later: Recorded) -> None:
        verdict, change, line = self._verdict, later.change, self._line

        def since_landing() -> Iterator[Governing]:
            return self._policies.along(line.ids(line.position[verdict.commit], len(line.commits) - 1))

        releases = [approval for approval in change.approvals if approval.seat.gate == "release"]
        for approval in releases:
            verdict.breaks += digest_holds(later, approval)
            if approval.terms.commit != verdict.commit:
                verdict.breaks.append(Break("approval", f"The release approval {approval.id} is for another commit."))
            self._decided(change, approval, since_landing)
        for waiver in (waiver for waiver in change.waivers if waiver.kind == "commit"):
            verdict.waivers.append(_waiver_row(waiver))
            seat = Seat(gate="release", role="release_manager")
            if not any(holds(seat, policy.facts(waiver.person)) for policy in since_landing()):
                verdict.breaks.append(
                    Break("role", f"The waiver {waiver.id} is by {waiver.person}, no release manager.")
                )
        if not releases and any(receipt.kind == "deploy" for receipt in change.receipts):
            verdict.breaks.append(Break("approval", "It was deployed with no release approval."))
