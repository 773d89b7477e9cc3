"""`decide`: a command and a change in, events or a refusal out."""

from typing import Protocol

from bobsled.contracts import events as ev
from bobsled.contracts.change import Block, Change, GuardResult
from bobsled.contracts.evidence import Receipt, Waiver, WaiverKind
from bobsled.contracts.identity import Attempt, Author, Person
from bobsled.contracts.names import BlockReason, State
from bobsled.errors import Refusal
from bobsled.workflow import table
from bobsled.workflow.due import Work, due
from bobsled.workflow.evolve import evolve
from bobsled.workflow.guards import CODES, Facts, Guard, by_person
from bobsled.workflow.tasks import task_named

# One task's question or failure is no reason to cut the others off.
_PAUSES = ("block", "resume", "quota_reset")


class Decision:
    """The events that one command has caused so far, and the change as they leave it."""

    def __init__(self, change: Change, facts: Facts, events: tuple[ev.Event, ...] = ()) -> None:
        self.change = change
        self.facts = facts
        self.events = list(events)

    @property
    def next_event_id(self) -> str:
        return f"{self.facts.id}.{len(self.events)}"

    @property
    def person(self) -> Person:
        self.require(by_person)
        assert self.facts.person
        return self.facts.person

    def emit(self, payload: ev.Payload, *, task_id: str | None = None, attempt_id: str | None = None) -> None:
        actor = str(self.facts.person or ev.SYSTEM)
        change = self.change
        if change.landed and isinstance(payload, ev.LandingStarted | ev.LandingEnded):
            raise Refusal("wrong_state", f"{change.id} has landed, and no later report changes that.")
        event = ev.Event(self.next_event_id, actor, self.facts.at, payload, change.id, change.run, task_id, attempt_id)
        self.events.append(event)
        self.change = evolve(change, event)

    def require(self, *guards: Guard) -> tuple[GuardResult, ...]:
        for guard in guards:
            if (objection := guard(self.change, self.facts)) is not None:
                raise Refusal(CODES.get(guard, guard.__name__), objection)
        return tuple(GuardResult(guard=guard.__name__, passed=True) for guard in guards)

    def require_due(self, work: Work, action: str) -> None:
        if work not in due(self.change):
            raise self.wrong_state(action)

    def move(self, trigger: str, target: State | None = None, *passed: GuardResult) -> None:
        """Make a transition of the table, if its guards pass. Whatever was running loses its lease."""
        source = self.change.state
        row = table.find(trigger, source, target)
        if row is None:
            raise self.wrong_state(trigger)
        results = (*passed, *self.require(*row.guards))
        if not (trigger in _PAUSES and self.change.stage == "building"):
            for running in self.change.running:
                self.revoke(running)
        self.emit(ev.Transitioned(source=source, target=target or row.targets[0], trigger=trigger, guards=results))

    def revoke(self, attempt: Attempt) -> None:
        self.emit(ev.AttemptRevoked(attempt_id=attempt.id), task_id=attempt.task_id, attempt_id=attempt.id)
        self.move_task(attempt.task_id, state="pending")

    def block(self, reason: BlockReason, message: str, **details: object) -> None:
        block, standing = Block(reason=reason, message=message).but(**details), self.change.blocked
        # Any other cause shows itself again if it is still there, but a question is asked once.
        if standing is None or (block.task_id in (None, standing.task_id) and standing.reason != "question"):
            self.raise_block(block)
        elif self.change.stage != "building":
            return
        elif reason == "question" or all(reason != other.reason for other in (standing, *self.change.deferred)):
            # Otherwise one `resume` mends both.
            self.emit(ev.BlockDeferred(block=block), task_id=block.task_id)

    def raise_block(self, block: Block) -> None:
        if self.change.state != "blocked":
            self.move("block")
        if block != self.change.blocked:
            self.emit(ev.Blocked(block=block), task_id=block.task_id)

    def move_task(self, task_id: str | None, **fields: object) -> None:
        if task := task_named(self.change.tasks, task_id):
            self.emit(ev.TaskMoved(task=task.but(**fields)), task_id=task_id)

    def add_author(self, author: Author) -> None:
        if author not in self.change.authors:
            self.emit(ev.AuthorAdded(author=author))

    def add_receipt(self, receipt: Receipt) -> None:
        """It takes the next number for its id."""
        numbered = receipt.but(id=f"r{len(self.change.receipts) + 1}")
        self.emit(ev.ReceiptRecorded(receipt=numbered), task_id=receipt.task_id, attempt_id=receipt.attempt_id)

    def add_waiver(self, kind: WaiverKind, name: str, reason: str) -> None:
        waiver = Waiver(
            id=f"w{len(self.change.waivers) + 1}",
            kind=kind,
            name=name,
            patch=self.change.candidate.patch if self.change.candidate else "",
            reason=reason,
            person=self.person,
            at=self.facts.at,
            ledger=self.facts.ledger,
        )
        self.emit(ev.WaiverRecorded(waiver=waiver))

    def wrong_state(self, action: str) -> Refusal:
        change = self.change
        return Refusal(
            "wrong_state",
            f"{change.id} is {change.state}, where `{action}` does not apply. "
            f"Run `bobsled show {change.id}` to see what can be done.",
        )


class Command(Protocol):
    def apply(self, decision: Decision, /) -> None: ...


def decide(change: Change, command: Command, facts: Facts) -> list[ev.Event]:
    """The events that a command causes. Raises Refusal, having caused nothing, if a guard objects."""
    decision = Decision(change, facts)
    command.apply(decision)
    return decision.events
