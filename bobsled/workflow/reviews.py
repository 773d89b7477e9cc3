"""Recording reviews: an agent's, a person's, and one carried over to a new candidate."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Candidate, Finding, Receipt, ReceiptOutcome, Review
from bobsled.contracts.identity import Attempt, Author
from bobsled.contracts.names import ReviewRole
from bobsled.contracts.outputs import Disposition, ReportedFinding
from bobsled.workflow import guards
from bobsled.workflow.decision import Decision
from bobsled.workflow.independence import breaches, is_independent, rule_for
from bobsled.workflow.standing import missing_reviews, required_reviews


def block_on_independence(d: Decision, role: ReviewRole, problems: tuple[str, ...]) -> None:
    change, stranger = d.change, Author(kind="agent", harness="", families=())
    if breaches(rule_for(role, d.facts.config), change.authors, stranger):
        remedy = "No other route would be, so"
    else:
        remedy = f"Change routes.{role} on {change.target} and run `bobsled resume {change.id}`, or"
    d.block(
        "independence",
        f"The {role} is not provably independent: {'; '.join(problems)}. "
        f"{remedy} review it yourself with `bobsled review {change.id}`.",
    )


def record_review(d: Decision, role: ReviewRole, reviewer: Author, said: Disposition, attempt: Attempt | None) -> None:
    change, candidate = d.change, d.change.current_candidate
    assert candidate
    problems = breaches(rule_for(role, d.facts.config), change.authors, reviewer) if attempt else ()
    reported = said.findings
    serious = any(finding.severity != "minor" for finding in reported)
    if said.verdict == "changes_requested" and not serious:
        # A request for changes must not pass because its findings were rated low.
        reported += (ReportedFinding(severity="important", message=said.summary.strip() or "Changes requested."),)
    undecided = said.verdict == "blocked" and not serious
    review = Review(
        id=f"v{len(change.reviews) + 1}",
        role=role,
        reviewer=reviewer,
        attempt_id=attempt.id if attempt else None,
        verdict=said.verdict,
        summary=said.summary,
        candidate_id=candidate.id,
        patch=candidate.patch,
        inputs=change.inputs,
        independent=is_independent(change.authors, reviewer),
        counts=not problems and not undecided,
        simulated=bool(attempt and attempt.simulated),
        ledger=d.facts.ledger,
    )
    origin = {"review_id": review.id, "role": role, "attempt_id": review.attempt_id, "patch": candidate.patch}
    findings = tuple(
        Finding.model_validate({"id": f"f{number}", **origin, **dict(finding)})
        for number, finding in enumerate(reported, len(change.findings) + 1)
    )
    shown = (finding for finding in change.open_findings if finding.role == role and finding.patch != candidate.patch)
    resolves = tuple(finding.id for finding in shown) if review.counts else ()
    d.emit(ev.ReviewRecorded(review=review, findings=findings, resolves=resolves), attempt_id=review.attempt_id)
    clean = review.counts and all(finding.severity == "minor" for finding in findings)
    _leave_receipt(d, review, candidate, "passed" if clean else "failed")
    if problems:
        block_on_independence(d, role, problems)
    elif undecided:
        d.block(
            "review",
            f"The {role} could not reach a verdict: {said.summary}\nAdd what it lacked with "
            f"`bobsled resume {change.id} --comment TEXT`, or review it yourself with `bobsled review {change.id}`.",
        )


def _leave_receipt(d: Decision, review: Review, candidate: Candidate, outcome: ReceiptOutcome) -> None:
    attempt = d.change.attempt(review.attempt_id) if review.attempt_id else None
    receipt = Receipt(
        id="",
        kind="review",
        name=review.role,
        subject="candidate",
        outcome=outcome,
        commit=candidate.commit,
        binding=candidate.binding,
        candidate_id=candidate.id,
        attempt_id=review.attempt_id,
        started_at=attempt.started_at if attempt else d.facts.at,
        ended_at=d.facts.at,
        exit_code=int(outcome == "failed"),
        output_digest=attempt.transcript if attempt else None,
        simulated=review.simulated,
        ledger=d.facts.ledger,
    )
    d.add_receipt(receipt)


def carry_reviews(d: Decision, previous: Candidate, touched: frozenset[str]) -> None:
    """Keep the previous candidate's reviews when nothing that they judged has changed."""
    change, candidate = d.change, d.change.current_candidate
    assert candidate
    same = (candidate.patch, candidate.binding.policy) == (previous.patch, previous.binding.policy)
    unmoved = candidate.binding.base == previous.binding.base
    if not same or not (unmoved or (change.risk != "high" and touched.isdisjoint(candidate.paths))):
        return
    for review in change.reviews:
        if review.counts and review.candidate_id == previous.id and review.inputs == change.inputs:
            d.emit(ev.ReviewCarried(review_id=review.id, candidate_id=candidate.id))
            _leave_receipt(d, review, candidate, "carried")


def awaits_a_persons_review(change: Change) -> bool:
    return (change.state, change.stage) == ("blocked", "reviewing") and bool(required_reviews(change))


@dataclass(frozen=True)
class PersonReviews:
    """A code owner reviews in place of the agent that could not."""

    said: Disposition

    def apply(self, d: Decision) -> None:
        change = d.change
        if not awaits_a_persons_review(change):
            raise d.wrong_state("review")
        d.require(guards.code_owner, guards.evidence_current)
        d.move("resume", "reviewing")
        role = (missing_reviews(change) or required_reviews(change))[0]
        record_review(d, role, Author(kind="person", person=d.person), self.said, None)
