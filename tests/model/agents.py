"""Simulated agents and checks: how they are started, and everything that they may come back with."""

from dataclasses import dataclass
from functools import cache
from typing import get_args

from bobsled.contracts.attempts import Failure, FailureKind
from bobsled.contracts.budgets import Spend
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Attempt, Routing
from bobsled.contracts.outputs import Build, Concern, Criteria, Disposition, Document, Question, ReportedFinding
from bobsled.contracts.tasks import TaskSpec
from bobsled.workflow.agents import FinishAttempt, StartAttempt
from bobsled.workflow.budgets import allowances
from bobsled.workflow.building import Edits, RecordTaskReceipt
from bobsled.workflow.due import RunChecks
from bobsled.workflow.table import DRAFTS
from bobsled.workflow.tasks import locked_paths, task_named
from bobsled.workflow.verification import RecordReceipt
from tests.model.life import LEDGER, START
from tests.model.world import FAMILY, FILES, FORBIDDEN, POLICY, PROTECTED, SENSITIVE, Settings, config_of, covers

_PAIRS = (("codex", "gpt-5"), ("claude", "sonnet"), ("copilot", "gemini-3"), ("copilot", "gpt-5"))
_OWNABLE = ("a", "a", "a/x", "b", "b", "c", "c", "auth", "auth", SENSITIVE, PROTECTED)
_ATTEMPT = Attempt(
    **dict.fromkeys(("id", "runner", "harness", "model", "site", "source", "base", "policy", "prompt"), ""),
    role="build", stage="building", run=1, task_id=None, profile="isolated", execution="sandbox", auth="key",
    routing=Routing(by="route", source="routes.default"), simulated=True, endpoint_family=None,
    policy_source="target", inputs={}, started_at=START,
)  # fmt: skip


@cache
def _spec(name, owned, depends_on=(), regression_test=False, checks=()):
    return TaskSpec(
        id=name, title=name, owned_paths=(owned,), acceptance=("It works.",), depends_on=depends_on,
        regression_test=regression_test, checks=checks,
    )  # fmt: skip


def _graph(random):
    specs = [_spec("proof", "tests", regression_test=True)] if random.random() < 0.25 else []
    for number in range(random.choice((1, 1, 2, 3, 4))):
        earlier = tuple(s.id for s in specs if random.random() < 0.25 or (number == 0 and s.regression_test))
        checks = ("lint",) * (random.random() < 0.05)
        specs.append(_spec(f"t{number}", random.choice(_OWNABLE), earlier, checks=checks))
    return tuple(specs)


def draft(life, name):
    concerns = (Concern(message="A conflict.", policy=POLICY),) if life.random.random() < 0.15 else ()
    tasks = _graph(life.random) if name == "plan" else ()
    return Draft(name=name, digest=life.world.name(), concerns=concerns, tasks=tasks)


def disposition(life):
    if not life.unlucky(1.5):
        return Disposition(verdict="approve", summary="Read.", findings=())
    severities = life.random.choices(("critical", "important", "minor"), k=life.random.randint(0, 2))
    findings = tuple(ReportedFinding(severity=severity, message="Wrong.") for severity in severities)
    verdict = life.random.choice(("approve", "changes_requested", "changes_requested", "blocked"))
    return Disposition(verdict=verdict, summary="Read.", findings=findings)


def plan_paths(change):
    plan = change.latest("plan")
    return [path for task in plan.tasks for path in task.owned_paths] if plan else ["a", "b", "c", *change.brought]


def files_in(owned):
    return [path for path in FILES if path != FORBIDDEN and any(covers(each, path) for each in owned)]


def start_agent(life, role, task_id, *, in_turn):
    change, world = life.change, life.world
    runner, model = life.random.choice(_PAIRS) if life.unlucky() else _PAIRS[role.endswith("review")]
    task = task_named(change.tasks, task_id)
    tight = world.settings.tight_budget
    attempt = _ATTEMPT.but(
        id=world.name(), role=role, stage=change.stage, run=change.run, task_id=task_id, runner=runner, harness=runner,
        model=model, source=(task and task.work) or change.head, base=world.base, inputs=change.inputs,
        allowances=allowances(change, config_of(world.settings), Spend(), on_login=False) if tight else (),
    )  # fmt: skip
    life.submit(StartAttempt(attempt), in_turn=in_turn)
    if life.change.attempts and life.change.attempts[-1].id == attempt.id:
        life.runs.append(AgentRun(attempt, world.settings, change.quick and change.stage == "draft_intent"))


@dataclass(eq=False)
class AgentRun:
    attempt: Attempt
    settings: Settings
    """An attempt is judged by the policy that it pinned."""
    quick: bool

    def wanted(self, change):
        return change.attempt(self.attempt.id).outcome == "running"

    def report(self, life, failure=None):
        random, role = life.random, self.attempt.role
        life.runs.remove(self)
        models = tuple(random.sample(list(FAMILY), random.randint(0, 2))) if life.unlucky() else (self.attempt.model,)
        attempt = self.attempt.but(resolved_models=models, output_tokens=random.choice((10, 100, 400)))
        output, drafts, edits = None, (), Edits()
        if role == "build":
            work, edits = self._edit(life)
            attempt = attempt.but(work=work)
        if failure or life.unlucky(0.4):
            kind = failure or random.choice(get_args(FailureKind))
            attempt = attempt.but(failure=Failure(kind=kind, message="It failed."))
        elif life.unlucky(0.4):
            output = Question(question=f"Question {attempt.id}?")
        elif role == "build":
            output = Build(summary="Built.", needs_paths=(random.choice(_OWNABLE),) if life.unlucky(0.5) else ())
        elif role == "verify":
            output = Criteria(criteria=())
        elif role.endswith("review"):
            output = disposition(life)
        else:
            names = ("intent", "spec", "plan")["intent" in attempt.inputs :] if self.quick else (DRAFTS[attempt.stage],)
            output, drafts = Document(markdown="Text."), tuple(draft(life, name) for name in names)
        result = FinishAttempt(attempt, output, drafts, edits)
        life.reported.append(result)
        life.submit(result, settings=self.settings, in_turn=True)

    def _edit(self, life):
        """A good builder also takes back whatever the plan or the policy does not allow."""
        change, world, random = life.change, life.world, life.random
        task, plan = task_named(change.tasks, self.attempt.task_id), plan_paths(change)
        earlier = world.works.get(self.attempt.source, {})
        if life.unlucky():
            edits = earlier | {path: random.randint(0, 2) for path in random.sample(FILES, random.randint(0, 2))}
        else:
            locked, allowed = files_in(locked_paths(change.tasks)), files_in(plan)
            own = task.spec.owned_paths if task and not task.spans_plan and change.origin == "intent" else plan
            mine = [path for path in files_in(own) if path not in locked]
            edits = {
                p: 0
                for p in world.diff
                if p not in allowed and not any(covers(t, p) for t in locked_paths(change.tasks))
            }
            if mine:
                edits[random.choice(mine)] = random.randint(1, 2) if life.trouble else world.number()
            if life.unlucky(2) and "b/x" in mine:
                edits[FORBIDDEN] = 1
        edits = {path: version for path, version in edits.items() if world.diff.get(path, 0) != version}
        work = world.name() if edits != earlier else None
        world.works[work] = edits
        problems = ("a/x still has conflict markers",) if life.unlucky(0.1) else ()
        return work, Edits(tuple(path for path in edits if edits[path]), tuple(edits), problems)


def receipt(life, kind, name, subject, outcome, binding=None, **more):
    return Receipt(
        id="", kind=kind, name=name, subject=subject, outcome=outcome, commit="c", started_at=START, ended_at=START,
        binding=binding or life.world.binding, ledger=LEDGER, **more,
    )  # fmt: skip


class CheckRun:
    """Runs from the first check, one receipt at a time, for as long as more are needed."""

    def __init__(self, life, work: RunChecks):
        self.work, self.candidate = work, life.change.current_candidate
        self.task = task_named(life.change.tasks, work.task_id)
        self.names = list(self.task.checks) if self.task else [c.name for c in self.candidate.checks if c.applies]
        self.broken = life.unlucky(1.5)

    def wanted(self, change):
        if self.task:
            return change.stage == "building" and task_named(change.tasks, self.work.task_id) == self.task
        return change.state == "verifying" and change.current_candidate == self.candidate

    def report(self, life):
        name, subject, task = self.names.pop(0), self.work.subject, self.task
        outcome = "failed" if subject == "task" and task.spec.regression_test else "passed"
        if self.broken or life.unlucky(0.3):
            outcome = life.random.choice((*["failed"] * 6, "passed", "timed_out", "setup_failed", "unavailable"))
        if task:
            made = receipt(life, "check", name, subject, outcome, task_id=task.spec.id)
            result = RecordTaskReceipt(made, task.work)
        else:
            binding = self.candidate.binding
            result = RecordReceipt(
                receipt(life, "check", name, subject, outcome, binding, candidate_id=self.candidate.id)
            )
        life.reported.append(result)
        life.submit(result, in_turn=True)
        if not self.names or self.work not in life.due:
            life.runs.remove(self)
