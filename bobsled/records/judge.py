"""Judges one change by its records as they arrived, and those that came after on its records branch."""

from collections.abc import Iterator
from dataclasses import replace

from bobsled.contracts.change import Change
from bobsled.git.history import Logged
from bobsled.records.afterwards import records_afterwards
from bobsled.records.chain import Arrival, chain, some
from bobsled.records.deciders import Deciders
from bobsled.records.governing import Policies
from bobsled.records.reading import Break, Recorded, Unreadable, read_records
from bobsled.records.remerging import is_clean_merge
from bobsled.records.render import RECORDS_BRANCHES, folder_of
from bobsled.records.sole_maintainer import merged_by_sole_maintainer
from bobsled.records.timeline import Timeline, changes_in
from bobsled.records.verdict import Verdict

_MERGE_QUEUE = {
    "by_queue": "The records say that the queue ran `bobsled check` there; no receipt here is for that merge.",
    "before_queue": "Bobsled's checks did not run there, so no receipt is for that merge.",
}
FETCH_RECORDS = f"git fetch origin '+refs/heads/{RECORDS_BRANCHES}*:refs/remotes/origin/{RECORDS_BRANCHES}*'"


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
        later, faults = records_afterwards(self._line, verdict.id, arrived)
        if pending and not (later and self._verified_since(arrived.change, later.change)):
            later, faults = None, []
        verdict.breaks += faults
        recorded = later if later and (pending or arrived.change.lands_on == "github") else arrived
        if arrived.change.lands_on == "github" and not pending:
            verdict.breaks += self._github_landing(later)
        elif not pending and self._head.parents[:1] not in ((), (verdict.base,)):
            verdict.breaks.append(Break("landing", "It is recorded as landed locally, and came as several commits."))
        change = recorded.change
        verdict.breaks += chain(recorded, self._arrival(change, pending))
        verdict.breaks += self._replayed(change)
        Deciders(self._line, self._policies, verdict).check(change, None if pending else later)
        verdict.risk, verdict.simulated = change.risk, change.simulated
        verdict.notes += self._unchecked()

    def _verified_since(self, pushed: Change, later: Change) -> bool:
        """When the target moves, a pull request's head stays, and the new evidence goes to the records branch."""
        if not (pushed.candidate and later.current_candidate):
            return False
        bases = (pushed.candidate.binding.base, later.current_candidate.binding.base, self._verdict.base or "")
        was, now, base = (self._line.position.get(commit, -1) for commit in bases)
        return 0 <= was < now <= base

    def _arrival(self, change: Change, pending: bool) -> Arrival:
        line, verdict, candidate, base = self._line, self._verdict, change.candidate, self._verdict.base or ""
        landing = change.landing if change.lands_on == "github" and not pending else None
        # Without the record of its landing, which is a break already, judge what the pushed head can show.
        early = pending or (change.lands_on == "github" and landing is None)
        difference, content = line.history.difference(self._base, self._head), line.history.content(self._head.id)
        arrival = Arrival(base, content, difference, self._policy, early, bool(verdict.merged_without_approval_by))
        if candidate is None:
            return arrival
        binding, queue = candidate.binding, landing and _MERGE_QUEUE.get(landing.verified)
        if not early:
            verdict.verified = "exactly" if (binding.base, binding.content) == (base, content) else "no"
        if not (early or queue) or line.position.get(binding.base, len(line.commits)) >= line.position.get(base, 0):
            return arrival
        same = difference.patch == candidate.patch
        remerged = not same and is_clean_merge(line, verdict.id, binding, base, self._head)
        if (pending or queue) and (same or remerged):
            verdict.verified = landing.verified if landing else None
            where = f"A merge queue put it on {base[:12]}. {queue}" if queue else "No receipt here is for a later base."
            verdict.notes.append(f"It was verified on {binding.base[:12]}. {where}")
        if remerged:
            moved = line.history.difference(
                line.commits[line.position[binding.base]], line.commits[line.position[base]]
            )
            shared = some(sorted(set(moved.content) & set(candidate.paths)))
            verdict.notes.append(
                f"The target had changed {shared} too. This is git's clean merge, which nobody reviewed."
            )
        return replace(arrival, rebased=True, remerged=remerged)

    def _replayed(self, change: Change) -> Iterator[Break]:
        """A decision on a patch outlives its base, and must not outlive a revert."""
        standing = (a.terms.binding for a in change.approvals if a.seat.gate == "pr" and not a.stale)
        for binding in filter(None, (*standing, change.candidate.binding if change.candidate else None)):
            if self._line.touches_records(self._verdict.id, binding.base, self._verdict.base or ""):
                yield Break("approval", "It had already landed once, on the strength of these same records.")

    def _unchecked(self) -> Iterator[str]:
        if self._policy.digest is None:
            yield "The target had no config, so its checks are taken from the records, and its roles are not checked."
        if unknown := self._policy.unknown:
            yield f"Not checked against {', '.join(unknown)}, whose values the repository does not give."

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
        elif merged_by_sole_maintainer(landing, self._line.history, policy):
            verdict.merged_without_approval_by = landing.merged_by
            return
        by = f" by {landing.merged_by}" * bool(landing.merged_by)
        yield from (Break("landing", f"It was merged{by} with this unmet: {unmet}") for unmet in landing.unmet)
