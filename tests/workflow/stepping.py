"""A change that is stepped by hand, with no git, ledger or clock."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce

from bobsled.contracts.change import Birth, Landing
from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Binding, LedgerHead, Receipt
from bobsled.contracts.identity import Author, Person
from bobsled.contracts.incidents import Maintenance
from bobsled.contracts.outputs import Disposition
from bobsled.contracts.releases import Invocation, Release, Shipped
from bobsled.workflow.creation import Create, create
from bobsled.workflow.decision import decide
from bobsled.workflow.evolve import evolve
from bobsled.workflow.gates import Submit
from bobsled.workflow.guards import Facts
from bobsled.workflow.holds import Block
from bobsled.workflow.landing import StartLanding
from bobsled.workflow.reviews import PersonReviews
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt

NOW = datetime(2027, 1, 2, tzinfo=UTC)
PERSON = Person(name="Operator", email="operator@example.com")
HEAD = LedgerHead(id="l", seq=0, digest="0")
BINDING = Binding(content="c", base="b", policy="p", recipe="r", environment="e", version="v")
SETTINGS = {"checks": {"test": "true"}, "deploy": {"runbook": "ship"}, "runbooks": {"ship": {"command": "ship"}}}
LANDING = StartLanding(Landing(commit="m", base="b"))
RELEASE = Release(
    invocation=Invocation(runbook="ship", digest="d", command=("true",), arguments=(), commit="m", target="production"),
    deployed=None,
    commits=(Shipped(commit="m", title="The change", standing="governed"),),
    monitor_minutes=30,
)
MAINTENANCE = Maintenance(outcome="unknown", summary="", commit="m", target="production", started_at=NOW, ended_at=NOW)


class Run:
    """A change that came as a branch, stepped by hand."""

    def __init__(self):
        self.facts = Facts("0", NOW, HEAD, Config.model_validate(SETTINGS), PERSON, binding=BINDING, release=RELEASE)
        names = dict.fromkeys(
            ("id", "title", "repository_id", "repository", "target", "branch", "base", "execution"), "x"
        )
        birth = Birth(**names, origin="branch", declared_risk="routine", creator=PERSON)
        self.events = create(Create(birth, "h", authors=(Author(kind="unknown"),)), self.facts).events

    @property
    def change(self):
        return reduce(evolve, self.events, None)

    def do(self, command, **facts):
        digest = self.change.gate.digest if self.change.gate else None
        given = replace(self.facts, **{"id": str(len(self.events)), "digest": digest} | facts)
        self.events += decide(self.change, command, given)
        return self

    def receipt(self, kind, outcome):
        fixed = {"id": "", "name": "test", "subject": "candidate", "commit": "h", "binding": BINDING, "ledger": HEAD}
        times = {"started_at": NOW, "ended_at": NOW}
        return Receipt(**fixed, **times, kind=kind, outcome=outcome, candidate_id=self.change.candidate.id)

    def to_pr_gate(self):
        self.do(ProposeCandidate("h", "patch", ("a.py",), frozenset()))
        self.do(RecordReceipt(self.receipt("check", "passed"))).do(Conclude()).do(Block("independence", "Unknown."))
        return self.do(PersonReviews(Disposition(verdict="approve", summary="Fine.", findings=()))).do(Submit())
