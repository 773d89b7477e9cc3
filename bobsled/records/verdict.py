"""What an audit makes of one change: its records as they arrived, and those that came after on its records branch."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bobsled.contracts.change import ARTIFACTS, Change
from bobsled.contracts.evidence import Waiver
from bobsled.contracts.gates import Approval, Seat
from bobsled.contracts.identity import Person
from bobsled.contracts.views import Row
from bobsled.git.history import Logged
from bobsled.records.authority import Authority, InForce, authority
from bobsled.records.chain import Arrival, chain, digest_holds
from bobsled.records.governing import Governing, Policies
from bobsled.records.reading import Break, Recorded, Unreadable, read_records
from bobsled.records.render import INDEX, RECORDS_BRANCHES, REVIEWS, folder_of
from bobsled.records.signatures import approval_statement
from bobsled.records.timeline import Timeline, changes_in
from bobsled.workflow.guards import holds

_MERGE_QUEUE = ("by_queue", "before_queue")
FETCH_RECORDS = f"git fetch origin '+refs/heads/{RECORDS_BRANCHES}*:refs/remotes/origin/{RECORDS_BRANCHES}*'"


@dataclass
class Verdict:
    id: str
    commit: str
    base: str | None
    title: str | None = None
    risk: str | None = None
    simulated: bool = False
    breaks: list[Break] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be checked, or held only for a reason that a reader should know."""
    approvals: list[Row] = field(default_factory=list)
    waivers: list[Row] = field(default_factory=list)


def _given_on_github(change: Change, person: Person) -> bool:
    return person.github is not None and change.lands_on == "github"


def _waiver_row(waiver: Waiver) -> Row:
    return waiver.model_dump(mode="json", exclude={"ledger", "patch"}) | {"person": str(waiver.person)}


class Judge:
    """`line` ends at the change's last commit or later; for a pending change, at the commit that it would land on."""

    def __init__(self, line: Timeline, policies: Policies, change_id: str, base: Logged | None, head: Logged) -> None:
        self._line, self._policies, self._base, self._head = line, policies, base, head
        self._policy = policies.at(base.id if base else None)
        self._verdict = Verdict(change_id, head.id, base.id if base else None)

    def verdict(self, *, pending: bool) -> Verdict:
        verdict = self._verdict
        try:
            self._judge(pending)
        except Unreadable as unreadable:
            verdict.breaks.append(unreadable.found)
        verdict.breaks = list(dict.fromkeys(verdict.breaks))
        return verdict

    def _judge(self, pending: bool) -> None:
        history, verdict = self._line.history, self._verdict
        difference = history.difference(self._base, self._head)
        others = (other for other in changes_in(difference) if other != verdict.id)
        verdict.breaks += (Break("records", f"It also changes the records of {other}.") for other in others)
        arrived = read_records(history.records(self._head.id, verdict.id))
        verdict.title, verdict.breaks = arrived.change.title, [*verdict.breaks, *arrived.breaks]
        if sum(path.startswith(f"{folder_of(verdict.id)}/") for path in difference.records) != len(arrived.files):
            verdict.breaks.append(Break("records", "Its folder holds something that is not a file."))
        if arrived.change.id != verdict.id:
            verdict.breaks.append(Break("records", f"Its folder holds the records of {arrived.change.id}."))
        later = None if pending else self._later(arrived)
        recorded = arrived
        if arrived.change.lands_on == "github" and not pending:
            verdict.breaks += self._github_landing(later)
            recorded = later or arrived
        change, base = recorded.change, verdict.base or ""
        # Without the record of its landing, which is a break already, judge what the pushed head can show.
        early = pending or (change.lands_on == "github" and change.landing is None)
        queued = change.lands_on == "github" and change.landing and change.landing.verified in _MERGE_QUEUE
        verified_on = change.candidate.binding.base if change.candidate else base
        position = self._line.position
        rebased = bool(early or queued) and position.get(verified_on, len(position)) < position.get(base, 0)
        content = history.content(self._head.id)
        verdict.breaks += chain(recorded, Arrival(base, content, difference, self._policy, early, rebased))
        for approval in change.approvals:
            if not approval.stale and approval.seat.gate != "release":
                self._decided(change, approval)
        self._set_aside(change)
        if later:
            self._released(later)
        verdict.risk, verdict.simulated = change.risk, change.simulated
        verdict.notes += self._unchecked(verified_on if rebased and (pending or queued) else None)

    def _unchecked(self, verified_on: str | None) -> Iterator[str]:
        if verified_on:
            yield f"The patch was verified on {verified_on[:12]}. No receipt here is for its merge with a later commit."
        if self._policy.digest is None:
            yield "The target had no config, so its checks are taken from the records, and its roles are not checked."
        if unknown := self._policy.unknown:
            yield f"Not checked against {', '.join(unknown)}, whose values the repository does not give."

    def _later(self, arrived: Recorded) -> Recorded | None:
        """The records branch repeats all that arrived, and may only add to it."""
        verdict, branch = self._verdict, f"{RECORDS_BRANCHES}{self._verdict.id}"
        if (tip := self._line.branches.get(verdict.id)) is None:
            return None
        try:
            later = read_records(self._line.history.records(tip, verdict.id))
        except Unreadable as unreadable:
            verdict.breaks.append(Break("records", f"On {branch}, {unreadable.found.message}"))
            return None
        verdict.breaks += (Break(link, f"On {branch}, {message}") for link, message in later.breaks)
        was, now = arrived.change, later.change
        # A finding's file gains the review that resolved it.
        lasting = (
            name for name in arrived.files if name not in (INDEX, REVIEWS) and not name.endswith("-finding.json")
        )
        altered = [name for name in lasting if later.files.get(name) != arrived.files[name]]
        findings = [finding.but(resolved_by=None) for finding in now.findings]
        altered += (f"the finding {f.id}" for f in was.findings if f.but(resolved_by=None) not in findings)
        altered += (f"its {k}" for k in ("id", "origin", "base", "authors") if getattr(was, k) != getattr(now, k))
        verdict.breaks += (Break("records", f"On {branch}, {what} is not as it landed.") for what in altered)
        return later

    def _github_landing(self, later: Recorded | None) -> Iterator[Break]:
        verdict, policy, landing = self._verdict, self._policy, later and later.change.landing
        # Only the base's word counts: the records say where a change began, and so could pick an older policy.
        unreadable = policy.digest is None or "landing" in policy.unknown
        if policy.config.landing != "github" and (policy.signers.keys or not unreadable):
            yield Break("landing", "It is recorded as landed on GitHub, and the target's config did not say so.")
        if not landing:
            branch = f"{RECORDS_BRANCHES}{verdict.id}"
            lack = "whose copy here does not record its landing" if verdict.id in self._line.branches else "not here"
            yield Break("missing_records", f"Its pr approval is kept on {branch}, {lack}. Run `{FETCH_RECORDS}`.")
            return
        if (landing.base, landing.commit) != (verdict.base, verdict.commit):
            yield Break("landing", f"It is recorded as having landed as {landing.commit[:12]}, on {landing.base[:12]}.")
        by = f" by {landing.merged_by}" * bool(landing.merged_by)
        yield from (Break("landing", f"It was merged{by} with this unmet: {unmet}") for unmet in landing.unmet)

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
        given += [(f"review {r.id}", r.reviewer.person, None) for r in change.reviews if r.reviewer.person]
        for what, person, policy in given:
            seat = Seat(gate="pr", role="code_owner", policy=policy)
            on_github = _given_on_github(change, person)
            if not on_github and not any(holds(seat, governing.facts(person)) for governing in in_force()):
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
