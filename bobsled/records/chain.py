"""One change's chain, link by link. The workflow's own guards decide; this gives them what the repository shows."""

from collections.abc import Iterator
from dataclasses import dataclass

from bobsled.contracts.base import digest, digest_bytes
from bobsled.contracts.change import ARTIFACTS, Change
from bobsled.contracts.evidence import Candidate, Review
from bobsled.contracts.gates import Approval, Seat
from bobsled.contracts.identity import Author
from bobsled.contracts.names import POLICY_DIR
from bobsled.contracts.paths import matches
from bobsled.git.mirror import Difference
from bobsled.records.governing import Governing
from bobsled.records.reading import Break, Recorded
from bobsled.workflow import guards, table
from bobsled.workflow.gates import seats_of
from bobsled.workflow.independence import breaches, rule_for
from bobsled.workflow.scope import risky_paths
from bobsled.workflow.verification import required_checks

_LINKS = {
    guards.earlier_gates_passed: "approval", guards.pr_approved: "approval", guards.in_scope: "scope",
    guards.reviewed: "review", guards.no_open_findings: "review",
}  # fmt: skip


@dataclass(frozen=True)
class Arrival:
    """What git says came onto the target, or would."""

    base: str
    content: str
    difference: Difference
    policy: Governing
    pending: bool = False
    """The pr approval is still to come, or is on a branch that is not here."""
    unapproved: bool = False
    """A sole maintainer merged it."""
    rebased: bool = False
    """A merge queue has put it on a later commit than the one that it was verified on."""
    remerged: bool = False
    """That commit had changed one of its files, and what arrived is git's clean merge of the two."""


def chain(recorded: Recorded, arrival: Arrival) -> Iterator[Break]:
    change = recorded.change
    yield from artifacts_approved(recorded)
    for approval in change.approvals:
        yield from digest_holds(recorded, approval)
    if (candidate := change.current_candidate) is None:
        yield Break("content", "The records hold no verified candidate.")
        return
    yield from _what_arrived(change, candidate, arrival)
    yield from _receipts_bound(change, candidate, arrival.policy)
    yield from _reviews(change, candidate, arrival.policy)
    for approval in _standing(change, "pr"):
        yield from _pr_terms(recorded, approval)
    as_it_was = change.but(candidate=_required(change, candidate, arrival), passed=_passed(change))
    facts = arrival.policy.facts(binding=candidate.binding)
    for guard in table.EVIDENCE if arrival.pending or arrival.unapproved else table.LANDING:
        if objection := guard(as_it_was, facts):
            yield Break(_LINKS.get(guard, "receipt"), objection)


def _standing(change: Change, gate: str) -> list[Approval]:
    return [approval for approval in change.approvals if approval.seat.gate == gate and not approval.stale]


def _passed(change: Change) -> tuple[str, ...]:
    """The gates whose every seat has an approval, whatever the index claims."""
    fresh, filled = change.but(passed=()), {approval.seat for approval in change.approvals if not approval.stale}
    seats: tuple[Seat, ...] = (*seats_of(fresh, "plan"), *seats_of(fresh, "pr"))
    return tuple({seat.gate for seat in seats} - {seat.gate for seat in seats if seat not in filled})


def artifacts_approved(recorded: Recorded) -> Iterator[Break]:
    change = recorded.change
    texts = {name: digest_bytes(data) for name in ARTIFACTS if (data := recorded.files.get(f"{name}.md")) is not None}
    for artifact in change.artifacts:
        if texts.get(artifact.name) != artifact.digest:
            yield Break("artifact", f"{artifact.name}.md is not the text that its provenance describes.")
    plan = recorded.written.get(("provenance", "plan"))
    tasks = digest(plan.record.get("tasks", ()) if plan else ())
    for approval in (approval for approval in change.approvals if not approval.stale):
        gate, terms = approval.seat.gate, approval.terms
        # One quick approval covers later artifacts too, and outlives an edit of those.
        for name in ARTIFACTS[: ARTIFACTS.index(gate) + 1] if gate in ARTIFACTS else ARTIFACTS:
            if terms.artifacts.get(name) != texts.get(name):
                yield Break("artifact", f"{name}.md is not the text that the {gate} approval {approval.id} is for.")
        if gate in ("plan", "pr") and terms.tasks != tasks:
            yield Break("artifact", f"The plan's tasks are not those that the {gate} approval {approval.id} is for.")


def digest_holds(recorded: Recorded, approval: Approval) -> Iterator[Break]:
    terms, what = approval.terms, f"The {approval.seat.gate} approval {approval.id}"
    if digest(recorded.written["approval", approval.id].record["terms"]) != approval.digest:
        yield Break("approval", f"{what} has terms that do not hash to its gate's digest.")
    gates = {terms.gate, approval.seat.gate}
    if terms.change_id != recorded.change.id or not (len(gates) == 1 or gates <= set(ARTIFACTS)):
        yield Break("approval", f"{what} was given at the {terms.gate} gate of {terms.change_id}.")
    covered = {"approval": terms.approvals, "receipt": terms.receipts, "review": terms.reviews, "waiver": terms.waivers}
    for kind, digests in covered.items():
        if digests and not set(digests) <= {recorded.digest_of(*key) for key in recorded.written if key[0] == kind}:
            yield Break(
                kind, f"{what} covers {'an' if kind == 'approval' else 'a'} {kind} that was altered or removed."
            )


def _pr_terms(recorded: Recorded, approval: Approval) -> Iterator[Break]:
    """Nothing may count that the code owner was not shown, but for what a moved target makes necessary."""
    change, terms = recorded.change, approval.terms
    exact = not approval.queued
    # A config change's review is the pr approval itself, so it comes after the gate's digest.
    relied_on = [
        *(("approval", a.id, terms.approvals) for gate in ARTIFACTS for a in _standing(change, gate)),
        *(("review", r.id, terms.reviews) for r in change.reviews if not r.stale and change.origin != "config"),
        *(("waiver", waiver.id, terms.waivers) for waiver in change.waivers if exact and waiver.kind != "commit"),
    ]
    for kind, record_id, covered in relied_on:
        if recorded.digest_of(kind, record_id) not in covered:
            yield Break(kind, f"The pr approval {approval.id} does not cover the {kind} {record_id}.")
    for receipt in (r for r in change.receipts if exact and r.kind in ("check", "policy")):
        if (recorded.digest_of("receipt", receipt.id) in terms.receipts) == receipt.stale:
            how = "covers the superseded" if receipt.stale else "does not cover the"
            yield Break("receipt", f"The pr approval {approval.id} {how} receipt {receipt.id}.")
    if terms.risk != change.risk:
        yield Break("risk", f"It was approved at {terms.risk} risk, and its records say {change.risk}.")
    if approval.queued and change.risk == "high":
        yield Break("risk", f"The pr approval {approval.id} is queued, which high risk forbids.")
    if terms.binding and change.candidate and terms.binding.policy != change.candidate.binding.policy:
        yield Break("policy", f"The pr approval {approval.id} was given under another policy.")


def _what_arrived(change: Change, candidate: Candidate, arrival: Arrival) -> Iterator[Break]:
    binding, policy, paths = candidate.binding, arrival.policy, arrival.difference.content
    verb = "would land" if arrival.pending else "landed"
    if arrival.difference.patch != candidate.patch and not arrival.remerged:
        extra = sorted(set(paths) ^ set(candidate.paths))
        where = f"They differ in {some(extra)}" if extra else f"Both touch {some(paths)}"
        yield Break("content", f"The patch that {verb} is not the one that was verified and reviewed. {where}.")
    if binding.base != arrival.base and not arrival.rebased:
        yield Break("base", f"It was verified on {binding.base[:12]}, and {verb} on {arrival.base[:12] or 'nothing'}.")
    elif binding.content != arrival.content and not arrival.rebased:
        yield Break("content", f"The tree {binding.content[:12]} was verified, and {arrival.content[:12]} {verb}.")
    if policy.digest not in (None, binding.policy):
        yield Break("policy", "It was verified under another policy than the one that the target had.")
    if change.origin == "config":
        if code := [path for path in paths if not matches(path, [POLICY_DIR])]:
            yield Break("scope", f"It is recorded as a config change, which runs no checks, and touches {some(code)}.")
    elif policy.problem:
        yield Break("policy", f"The target's policy did not load, so nothing could be verified: {policy.problem}")
    if change.risk != "high" and (risky := risky_paths(paths, policy.config)):
        yield Break("risk", f"It is recorded at {change.risk} risk, and touches {some(risky)}, which makes it high.")


def some(paths: list[str] | tuple[str, ...]) -> str:
    return ", ".join(paths[:3]) + f" and {len(paths) - 3} more" * (len(paths) > 3) if paths else "nothing"


def _required(change: Change, candidate: Candidate, arrival: Arrival) -> Candidate:
    """The candidate with the paths that git shows, and the checks and rules that the base's policy asks for."""
    policy, paths = arrival.policy, arrival.difference.content
    if policy.digest is None or "checks" in policy.unknown:
        return candidate.but(paths=paths)
    as_recorded = {check.name: check for check in candidate.checks if f"checks.{check.name}" in policy.unknown}
    checks = tuple(as_recorded.get(c.name, c) for c in required_checks(policy.config, change.origin, paths))
    rules = tuple(name for name, file in policy.policies.items() if file.rule and change.origin != "config")
    return candidate.but(paths=paths, checks=checks, rules=rules)


def _receipts_bound(change: Change, candidate: Candidate, policy: Governing) -> Iterator[Break]:
    for receipt in (r for r in change.receipts if not r.stale and r.kind != "deploy"):
        what, check = f"The receipt {receipt.id} ({receipt.name})", policy.config.checks.get(receipt.name)
        if receipt.subject != "candidate":
            # The guards take no check of a task, of the bare target or of the unfixed code as the candidate's.
            if receipt.kind == "policy" and receipt.name in candidate.rules:
                yield Break("receipt", f"{what} is not of the candidate.")
        elif receipt.binding != candidate.binding:
            yield Break("receipt", f"{what} is bound to something other than the candidate.")
        elif receipt.kind == "check" and check and receipt.argv != check.run:
            yield Break("receipt", f"{what} ran another command than the target's config gives.")
        elif receipt.outcome == "passed" and receipt.exit_code:
            yield Break("receipt", f"{what} is recorded as passed, with exit status {receipt.exit_code}.")


def _reviews(change: Change, candidate: Candidate, policy: Governing) -> Iterator[Break]:
    reviews = {review.id: review for review in change.reviews}
    serious = [finding for finding in change.findings if finding.severity != "minor"]
    for finding in (finding for finding in serious if finding.resolved_by):
        later = reviews.get(finding.resolved_by or "")
        if not (later and later.counts and later.role == finding.role and later.patch != finding.patch):
            yield Break("review", f"No review of a changed patch resolved {finding.id}, though its record says so.")
    failed = {r.attempt_id for r in change.receipts if (r.kind, r.outcome) == ("review", "failed") and r.attempt_id}
    for review in (review for review in change.reviews if review.counts):
        objected = review.verdict != "approve" or review.attempt_id in failed
        if objected and all(finding.review_id != review.id for finding in serious):
            yield Break("review", f"The review {review.id} raised a blocking finding, which the records now lack.")
        if review.stale:
            continue
        if (review.patch, review.inputs) != (candidate.patch, change.inputs):
            yield Break("review", f"The review {review.id} is of another patch, or of other artifacts.")
        if not any((r.kind, r.name) == ("review", review.role) and not r.stale for r in change.receipts):
            yield Break("review", f"The review {review.id} has no receipt on the candidate.")
        yield from _independence(change, review, policy)


def _independence(change: Change, review: Review, policy: Governing) -> Iterator[Break]:
    if review.reviewer.person:
        return
    attempt = next((attempt for attempt in change.attempts if attempt.id == review.attempt_id), None)
    if attempt is None or attempt.as_author() != review.reviewer:
        yield Break("independence", f"No recorded attempt shows that {review.reviewer} gave the review {review.id}.")
        return
    # The attempts say who built it, whatever the index lists. A review carried past later work did not judge that.
    built = [a for a in change.attempts if a.work and a.outcome == "succeeded" and a.role == "build"]
    before: list[Author] = [a.as_author() for a in built if a.run <= attempt.run]
    after = [a.as_author() for a in built if a.run > attempt.run]
    authors = (*before, *(author for author in change.authors if author not in after))
    if "independence" not in policy.unknown and (
        found := breaches(rule_for(review.role, policy.config), authors, review.reviewer)
    ):
        yield Break("independence", f"The {review.role} {review.id} was not independent: {'; '.join(found)}.")
