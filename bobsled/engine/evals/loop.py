"""Hands out a plan's tries within its budget, around quota pauses, until all are done or a race is won."""

from collections import Counter, defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from math import inf
from statistics import fmean
from typing import Protocol

from bobsled.analysis.racing import Race
from bobsled.contracts import events as ev
from bobsled.contracts.attempts import Failure
from bobsled.contracts.identity import Pause
from bobsled.contracts.suites import RunState
from bobsled.contracts.views import Row
from bobsled.engine.availability import back_off, pause_on
from bobsled.engine.briefing import output_kind
from bobsled.engine.capacity import Capacity, claim_for
from bobsled.engine.evals.activity import Activity
from bobsled.engine.evals.books import Books
from bobsled.engine.evals.plan import Arm, Plan, Try
from bobsled.engine.plant import Plant, Project
from bobsled.engine.store import new_event, now
from bobsled.evals.jobs import Job, Outcome, forget, perform
from bobsled.evals.place import Place
from bobsled.evals.trees import bundle_of
from bobsled.workflow.due import RunAgent

_MOST_LOSSES = 3
_FOR_EVERY_TRY = ("login", "quota", "overload")


class Workers(Protocol):
    places: int

    def perform(self, job: Job) -> Outcome: ...

    def forget(self, job_id: str) -> None: ...


@dataclass
class ThisMachine:
    """Shares the repository's places with its changes."""

    place: Place
    capacity: Capacity
    project: Project
    places: int

    def perform(self, job: Job) -> Outcome:
        with self.capacity.hold(claim_for("evals", self.project.id, self.place.policy.config, places=self.places)):
            return perform(job, self.place)

    def forget(self, job_id: str) -> None:
        forget(self.place.home, job_id)


class Run:
    def __init__(
        self, plant: Plant, project: Project, plan: Plan, workers: Workers, activity: Activity, *, race: bool
    ) -> None:
        self._plant, self._store, self._mirror = plant, plant.store, project.mirror
        self._plan, self._workers, self._activity = plan, workers, activity
        self._books = books = Books(plant.store, plan)
        waiting = (one for one in plan.tries if one.id not in books.results)
        self._queue = sorted(waiting, key=lambda one: one.id not in books.unsettled)
        self._running: dict[Future[Outcome], tuple[Try, float]] = {}
        self._race = Race([arm.name for arm in plan.arms], len(plan.by_task)) if race else None
        self._unraced = deque(plan.by_task)
        self._bundle = lru_cache(6)(partial(bundle_of, project.mirror))
        self._missing: dict[str, Row] = {}
        self._losses: Counter[str] = Counter()
        self._refusals: defaultdict[str, list[Failure]] = defaultdict(list)
        self._faults_in_a_row: Counter[str] = Counter()

    def carry_out(self) -> Row:
        activity = self._activity
        with activity.threads(self._workers.places) as pool:
            while True:
                self._judge_race()
                pauses = self._hand_out(pool) if not activity.cancelled() else []
                if not self._running and not pauses:
                    break
                self._report_going(None if self._running else min(pauses, key=lambda pause: pause.until))
                for future in activity.finished(self._running):
                    self._take(self._running.pop(future)[0], future.result())
        self._report(*self._ending())
        return activity.progress.model_dump() | {
            "arms": [self._books.summary(arm) for arm in self._plan.arms],
            "no_result": list(self._missing.values()),
            "race": self._race and {"winner": self._race.winner, "alive": self._race.alive},
        }

    def _hand_out(self, pool: ThreadPoolExecutor) -> list[Pause]:
        """Start what can start. Returns the pauses that hold other tries back."""
        found = {arm.name: pause_on(self._store, arm.pair, arm.runner) for arm in self._plan.arms}
        pauses = []
        for one in list(self._queue):
            if len(self._running) >= self._workers.places:
                break
            if pause := found[one.arm.name]:
                pauses.append(pause)
                continue
            # A race would learn nothing from those that ran ahead of a paused arm.
            if pauses and self._race:
                break
            if (allowed := self._allowance(one)) is None:
                break
            self._queue.remove(one)
            job = self._job(one, allowed)
            self._books.begin(one)
            self._running[pool.submit(self._workers.perform, job)] = one, allowed
        return pauses

    def _allowance(self, one: Try) -> float | None:
        """What a try may spend, which is set aside while it runs. None if it has to wait, or cannot be afforded."""
        if one.arm.runner.uses_login:
            return 0
        usual = self._plan.policy.config.budgets.attempt_usd
        left = min(self._left_in_budget(), self._left_today()) - sum(held for _, held in self._running.values())
        if left >= usual:
            return usual
        if self._running:
            return None
        costs = [row["cost_usd"] for row in self._books.of_arm(one.arm) if row["cost_usd"] is not None]
        paid_for = one.id in self._books.unsettled
        return left if left > 0 and (paid_for or not costs or left >= fmean(costs) - 1e-9) else None

    def _left_in_budget(self) -> float:
        return self._plan.budget - self._books.billed_usd

    def _left_today(self) -> float:
        return inf if self._plan.given_budget else self._plan.left_today(self._store)

    def _job(self, one: Try, allowed: float) -> Job:
        plan, task = self._plan, one.task
        return Job(
            id=one.id,
            task=task,
            role=plan.suite.role,
            output=output_kind(RunAgent(plan.suite.role)),
            pair=one.arm.pair,
            profile=one.arm.profile,
            prompt=self._plant.redactor(plan.policy).text(plan.prompt_for(one, self._mirror)),
            usd=None if one.arm.runner.uses_login else allowed,
            start=self._bundle(task.start),
            hidden=self._bundle(task.hidden) if task.hidden else None,
            solution=self._bundle(task.solution) if task.solution else None,
        )

    def _take(self, one: Try, outcome: Outcome) -> None:
        self._books.settle(one, outcome)
        if not outcome.kept:
            self._workers.forget(one.id)
        arm, failure = one.arm, outcome.agent.failure
        if outcome.resolved is not None:
            self._refusals[arm.name], self._faults_in_a_row[arm.name] = [], 0
        elif self._activity.cancelled() or (failure and not outcome.collected and self._back_off(arm, failure)):
            self._queue.insert(0, one)
        elif failure and (outcome.collected or failure.kind == "interrupted") and self._losses[one.id] < _MOST_LOSSES:
            self._losses[one.id] += 1
            self._queue.insert(0, one)
        elif failure and failure.kind == "budget":
            self._queue.insert(0, one)
        else:
            self._give_up(one, outcome)

    def _give_up(self, one: Try, outcome: Outcome) -> None:
        """An arm that keeps failing for reasons outside the model is not paid to fail on every task."""
        arm, failure = one.arm, outcome.agent.failure
        self._faults_in_a_row[arm.name] += 1
        hopeless = self._faults_in_a_row[arm.name] >= _MOST_LOSSES or (failure and failure.kind in _FOR_EVERY_TRY)
        others = [other for other in self._queue if hopeless and other.arm is arm]
        self._queue = [other for other in self._queue if not (hopeless and other.arm is arm)]
        for lost in (one, *others):
            reason = outcome.message if lost is one else f"Not tried, because: {outcome.message}"
            self._missing[lost.id] = {"task": lost.task.id, "arm": arm.name, "reason": reason}

    def _back_off(self, arm: Arm, failure: Failure) -> bool:
        refusals = [failure, *self._refusals[arm.name]]
        if paused := back_off(self._store, arm.pair, arm.runner, refusals):
            self._refusals[arm.name] = refusals
        return paused

    def _judge_race(self) -> None:
        """Tasks count in the plan's order, never in the order that they end, which depends on how they went."""
        race, results = self._race, self._books.results
        while race and self._unraced and not race.finished:
            alive = set(race.alive)
            group = [one for one in self._unraced[0] if one.arm.name in alive]
            if any(one.id not in results and one.id not in self._missing for one in group):
                break
            self._unraced.popleft()
            scores = {
                n: [results[t.id]["resolved"] for t in group if t.arm.name == n and t.id in results] for n in alive
            }
            race.add({name: fmean(found) for name, found in scores.items() if found})
        if race:
            alive = set() if race.winner else set(race.alive)
            self._queue = [one for one in self._queue if one.arm.name in alive or one.id in self._books.unsettled]

    def _ending(self) -> tuple[RunState, str]:
        if self._queue and self._activity.cancelled():
            return "interrupted" if self._plant.stopping.is_set() else "stopped", "Run the same command to go on."
        if self._queue and self._left_today() < self._left_in_budget():
            day = f"The budget day_usd, ${self._plan.policy.config.budgets.day_usd:,.2f}, leaves too little"
            return "budget", f"{day} for the next try. Run it again tomorrow, or now with a --budget of its own."
        if self._queue:
            spent = f"${self._books.billed_usd:,.2f} of the ${self._plan.budget:,.2f} budget is spent"
            return "budget", f"{spent}, which leaves too little for the next try. Run it again with a higher --budget."
        if self._missing:
            first = next(iter(self._missing.values()))["reason"]
            remedy = "They count against no model; run the same command to try them again."
            return "incomplete", f"{len(self._missing)} of the tries gave no result. {remedy} The first: {first}"
        if self._race:
            undecided = f"The race has no clear winner. Still in: {', '.join(self._race.alive)}."
            return "completed", f"{self._race.winner} won the race." if self._race.winner else undecided
        return "completed", ""

    def _report_going(self, pause: Pause | None) -> None:
        self._activity.wait_seconds = (pause.until - now()).total_seconds() if pause else 0
        if pause:
            self._report("paused", f"The runner {pause.runner} is {pause} The run then goes on by itself.")
        else:
            self._report("running", "")

    def _report(self, state: RunState, message: str) -> None:
        done = len(self._books.results)
        total = done + len(self._queue) + len(self._running) + len(self._missing)
        label = "Simulated." if any(arm.runner.simulated for arm in self._plan.arms) else ""
        progress = self._activity.progress.but(
            state=state, done=done, total=total, cost_usd=self._books.cost_usd, message=f"{label} {message}".strip()
        )
        if progress != self._activity.progress:
            self._store.append([new_event(ev.EvalRunMoved(progress=progress))])
            self._activity.progress = progress
