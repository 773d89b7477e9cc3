"""One change from its creation on: every command goes through `decide`, and before the witness."""

from datetime import UTC, datetime, timedelta
from functools import reduce

from bobsled.contracts import events as ev
from bobsled.contracts.base import canonical_json
from bobsled.contracts.change import Birth, Change
from bobsled.contracts.evidence import LedgerHead
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Author
from bobsled.errors import BobsledError
from bobsled.workflow.creation import Create, create
from bobsled.workflow.decision import decide
from bobsled.workflow.due import due
from bobsled.workflow.evolve import evolve
from bobsled.workflow.guards import Facts
from tests.model.witness import Step, Witness
from tests.model.world import CHOICES, CONFIG, FILES, PEOPLE, POLICIES, Settings, World, config_of

LEDGER = LedgerHead(id="ledger", seq=0, digest="0")
START = datetime(2027, 1, 1, tzinfo=UTC)
BROUGHT_BY = (
    (),
    (Author(kind="unknown"),),
    (Author(kind="person", person=PEOPLE["engineer"]),),
    (Author(kind="agent", runner="codex", harness="codex", models=("gpt-5",), families=("gpt",)),),
)


class Life:
    def __init__(self, random, counts, origin, lands_on, risk, after):
        self.random, self.counts = random, counts
        self.trouble = 0.0
        """How likely each party is to do something other than the helpful thing."""
        self.runs = []
        """What has been started and has not reported, whether or not it is still wanted."""
        self.reported = []
        """Results, any of which may arrive again."""
        self.digests = []
        self.deploying = False
        self.trail = []
        files = {"intent": (), "branch": random.sample(FILES, random.randint(1, 2)), "config": (CONFIG,)}[origin]
        settings = Settings(**{key: random.choice(values) for key, values in CHOICES.items()})
        self.world = World(settings, dict.fromkeys(files, 1))
        self.witness = Witness(self.world, counts)
        self._create(origin, lands_on, risk, after)

    def _create(self, origin, lands_on, risk, after):
        random, world = self.random, self.world
        names = dict.fromkeys(("id", "title", "repository_id", "repository", "target", "branch", "execution"), "x")
        birth = Birth(
            **names, origin=origin, lands_on=lands_on, declared_risk=risk, base="0", brought=tuple(world.diff),
            creator=PEOPLE["engineer"], after=after,
        )  # fmt: skip
        intent = Draft(name="intent", digest=world.name()) if origin == "intent" and random.random() < 0.3 else None
        authors = random.choice(BROUGHT_BY) if origin != "intent" else ()
        command = Create(birth, world.name(), random.random() < 0.2, intent, authors)
        facts = self._facts(birth.creator)
        try:
            events = create(command, facts).events
        except BobsledError:
            command = Create(birth, command.head, False, intent, authors)
            events = create(command, facts).events
        self.change, self._saved, self._unsaved = None, None, []
        self._take(command, facts, events)

    def _facts(self, person, digest=None, settings=None, release=None):
        world, number = self.world, self.world.number()
        config = config_of(settings or world.settings)
        at = START + timedelta(seconds=number)
        return Facts(str(number), at, LEDGER, config, person, POLICIES, digest, world.binding, release)

    def unlucky(self, scale=1.0):
        return self.random.random() < self.trouble * scale

    @property
    def release(self):
        return self.world.release(self.change.landing.commit) if self.change.landed else None

    @property
    def stale(self):
        candidate = self.change.current_candidate
        return candidate is not None and candidate.binding != self.world.binding

    def submit(self, command, person=None, digest=None, *, settings=None, in_turn=False):
        """One step. Returns whether the command was accepted; one that is `in_turn` has to be."""
        facts = self._facts(person, digest, settings, self.release)
        self.counts["steps"] += 1
        self.trail.append((self.change.state, command, person, "raised an error"))
        try:
            events = decide(self.change, command, facts)
        except BobsledError as refusal:
            self.counts["refused"] += 1
            self.trail[-1] = (self.change.state, command, person, f"refused: {refusal.message}")
            if in_turn:
                raise AssertionError("work that was due was refused") from refusal
            return False
        self.trail[-1] = (self.change.state, command, person, events)
        self._take(command, facts, events)
        return True

    def _take(self, command, facts, events):
        before = self.change
        self.change = reduce(evolve, events, before)
        self.due = due(self.change)
        self._unsaved += events
        self.counts["events"] += len(events)
        if (gate := self.change.gate) and gate.digest not in self.digests[-1:]:
            self.digests.append(gate.digest)
        self.witness.see(Step(command, facts, events, before, self.change, self.due))

    def replay(self):
        """As the store does: the last saved state and the events since, all read back from their stored text."""
        change = self._saved and Change.model_validate_json(self._saved)
        for event in self._unsaved:
            payload = event.payload
            stored = ev.PAYLOADS[payload.type, payload.version].model_validate_json(canonical_json(payload))
            change = evolve(change, ev.Event(**vars(event) | {"payload": stored}))
        assert change == self.change, "replay differs from the live state"
        self.change, self._unsaved = change, []
        self.counts["replays"] += 1

    def save(self):
        self.replay()
        self._saved = self.change.model_dump_json()

    def story(self, last=40):
        birth = f"{self.change.origin}, {self.change.declared_risk}, {self.change.lands_on}, {self.world.settings}"
        lines = [birth, f"diff: {self.world.diff}; blocked: {self.change.blocked}"]
        for state, command, person, result in self.trail[-last:]:
            said = result if isinstance(result, str) else " ".join(map(_in_brief, result))
            lines.append(f"{state}: {type(command).__name__}{f' by {person.name}' if person else ''} -> {said}")
        return "\n".join(lines)


def _in_brief(event):
    match event.payload:
        case ev.Transitioned(trigger=trigger, target=target):
            return f"[{trigger}: {target}]"
        case ev.Blocked(block=block) | ev.BlockDeferred(block=block):
            return f"{event.payload.type}({block.reason}, {block.task_id})"
        case ev.TaskMoved(task=task):
            return f"task({task.spec.id}, {task.state})"
        case ev.ReceiptRecorded(receipt=receipt):
            return f"receipt({receipt.name}, {receipt.subject}, {receipt.outcome}{', stale' * receipt.stale})"
    return event.payload.type
