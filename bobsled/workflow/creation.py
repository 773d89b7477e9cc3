"""Making a change."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import Birth, Feedback
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Author
from bobsled.contracts.names import AgentRole, State
from bobsled.workflow import guards
from bobsled.workflow.decision import Decision
from bobsled.workflow.evolve import evolve
from bobsled.workflow.holds import claim_fixes
from bobsled.workflow.rework import record_new_artifact
from bobsled.workflow.standing import required_reviews


@dataclass(frozen=True)
class Create:
    birth: Birth
    head: str
    quick: bool = False
    intent: Draft | None = None
    authors: tuple[Author, ...] = ()
    fixes: tuple[str, ...] = ()
    reason: str = ""


def create(command: Create, facts: guards.Facts) -> Decision:
    birth = command.birth
    state: State = "draft_intent" if birth.origin == "intent" else "verifying"
    quick = birth.origin == "intent" and (command.quick or birth.declared_risk == "low")
    payload = ev.ChangeCreated(birth=birth, state=state, quick=quick, head=command.head)
    first = ev.Event(f"{facts.id}.0", str(birth.creator), facts.at, payload, birth.id, 1)
    d = Decision(evolve(None, first), facts, (first,))
    if quick:
        d.require(guards.below_high_risk)
    if command.intent:
        record_new_artifact(d, command.intent, None)
    for author in command.authors:
        d.add_author(author)
    if command.reason.strip():
        d.emit(
            ev.FeedbackGiven(feedback=Feedback(stage=state, kind="comment", text=command.reason, person=birth.creator))
        )
    if command.fixes:
        claim_fixes(d, command.fixes)
    return d


def roles_needed(d: Decision) -> tuple[AgentRole, ...]:
    """The roles that a new change is sure to use."""
    change = d.change
    if change.origin != "intent":
        return required_reviews(change)
    drafting: tuple[AgentRole, ...] = () if change.artifacts else ("capture_intent",)
    before_plan: tuple[AgentRole, ...] = () if change.quick else (*drafting, "design_spec")
    return (*before_plan, "implementation_plan", "build", *required_reviews(change))
