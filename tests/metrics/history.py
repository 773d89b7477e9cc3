"""Changes with made-up times, written straight to a ledger."""

import uuid
from datetime import timedelta

from bobsled.contracts import events as ev
from bobsled.contracts.bands import Band
from bobsled.contracts.change import Birth, Landing
from bobsled.contracts.effects import Effect
from bobsled.contracts.evidence import Binding, Receipt
from bobsled.contracts.identity import Attempt, Person, Routing
from bobsled.contracts.incidents import Incident
from bobsled.contracts.releases import Invocation, RunbookCall
from bobsled.engine import effects
from bobsled.engine.store import new_event, now

START = now() - timedelta(days=10)


def hour(number):
    return START + timedelta(hours=number)


class Story:
    def __init__(self, store, repository_id, name, born, costs=(), simulated=False):
        self.store, self.repository_id, self.id, self.state = store, repository_id, name, "building"
        texts = dict.fromkeys(("title", "repository", "target", "branch", "base", "execution"), "x")
        who = Person(name="Test Operator", email="operator@example.com")
        birth = Birth(id=name, repository_id=repository_id, origin="intent", declared_risk="low", creator=who, **texts)
        self.add(born, ev.ChangeCreated(birth=birth, state=self.state, quick=False, head="x"))
        texts = dict.fromkeys(("execution", "runner", "harness", "model", "site", "source", "base", "policy"), "x")
        fixed = {"role": "build", "stage": "building", "run": 1, "task_id": None, "profile": "isolated", "auth": "none"}
        fixed |= {"routing": Routing(by="route", source="x"), "endpoint_family": None, "policy_source": "target"}
        fixed |= {"prompt": "x", "inputs": {}, "started_at": hour(born), "ended_at": hour(born), "outcome": "succeeded"}
        for number, cost in enumerate(costs):
            attempt = Attempt(id=f"{name}.{number}", simulated=simulated, cost_usd=cost, **texts, **fixed)
            self.add(born, ev.AttemptStarted(attempt=attempt))

    def add(self, at, *payloads):
        self.store.append([ev.Event(uuid.uuid4().hex, ev.SYSTEM, hour(at), each, self.id) for each in payloads])
        return self

    def move(self, at, trigger, target):
        source, self.state = self.state, target
        return self.add(at, ev.Transitioned(source=source, target=target, trigger=trigger, guards=()))

    def submit(self, at):
        return self.move(at, "submit", "awaiting_pr_approval")

    def rework(self, at):
        return self.move(at, "rework", "building").add(at, ev.SentBack(uses_round=False))

    def land(self, at):
        self.add(
            at, ev.LandingStarted(landing=Landing(commit=self.id, base="x"), guards=()), ev.LandingEnded(landed=True)
        )
        return self.move(at, "landed", "ready_to_deploy")

    def run(self, at, kind, outcome):
        bound = {"binding": Binding(**dict.fromkeys(Binding.model_fields, "x")), "ledger": self.store.ledger.head}
        named = {"id": uuid.uuid4().hex, "name": "x", "commit": "x", "subject": "candidate"}
        receipt = Receipt(kind=kind, outcome=outcome, started_at=hour(at), ended_at=hour(at), **named, **bound)
        return self.add(at, ev.ReceiptRecorded(receipt=receipt))

    def roll_back(self, at, state="completed"):
        called = Invocation(runbook="undo", digest="", command=(), arguments=(), commit="x", target="production")
        call = RunbookCall(
            key=f"{self.id} {at}", invocation=called, purpose="rollback", replaces=self.id, deploys=None, authority=""
        )
        times = {"started_at": hour(at), "ended_at": hour(at)}
        effects.record(
            self.store, Effect(repository_id=self.repository_id, change_id=None, action=call, state=state, **times)
        )
        return self

    def incident(self, opened, restored=None, **fields):
        named = {"id": f"{self.id}.{opened}", "band": "b", "metric": "m", "tier": "propose"} | fields
        times = {"opened_at": hour(opened), "restored_at": restored and hour(restored)}
        named |= {"rule": Band(metric="m"), "rule_commit": "x", "strength": 1.0, "signals": 1, "data": "x"}
        times |= {"detected_at": hour(opened), "last_signal_at": hour(opened), "closed_at": times["restored_at"]}
        incident = Incident(repository_id=self.repository_id, release_change_id=self.id, **named, **times)
        self.store.append([new_event(ev.IncidentMoved(incident=incident))])
        return self
