"""A run's books: each try is journalled before its agent is called, and its result and cost are recorded after."""

from collections.abc import Sequence

from bobsled.contracts import events as ev
from bobsled.contracts.evals import EvalResult
from bobsled.contracts.suites import EvalAttempt
from bobsled.contracts.views import Row
from bobsled.engine.evals.journal import record_checks, rows
from bobsled.engine.evals.plan import Arm, Plan, Try
from bobsled.engine.evals.results import record_results
from bobsled.engine.store import Store, new_event, now
from bobsled.evals.jobs import Outcome

_HELPER = "haiku"


def working_models(arm: Arm, served: Sequence[str]) -> Sequence[str]:
    """Without the small model that Claude Code calls for chores of its own."""
    if arm.runner.kind != "claude" or _HELPER in arm.pair.model.lower():
        return served
    return [model for model in served if _HELPER not in model.lower()] or served


class Books:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store = store
        self._plan = plan
        self.results = plan.results(store)
        self.cost_usd: float | None = None
        """Of all the plan's tries so far, those with no result included. Logins count at list prices."""
        self.billed_usd = 0.0
        journal = rows(store, "eval_attempts", suite=plan.suite.name)
        tries = {one.id: one for one in plan.tries}
        last = {row["id"]: row["state"] for row in journal}
        self.unsettled = {key for key in tries if last.get(key) in ("started", "ungraded") and key not in self.results}
        """Tries whose call may have ended, and only needs collecting."""
        for row in (*self.results.values(), *(row for row in journal if row["state"] == "void")):
            if row["id"] in tries:
                self._spend(tries[row["id"]], row["cost_usd"])

    def _spend(self, one: Try, cost: float | None) -> None:
        if cost is not None:
            self.cost_usd = (self.cost_usd or 0) + cost
            self.billed_usd += 0 if one.arm.runner.uses_login else cost

    def _attempt(self, one: Try) -> EvalAttempt:
        pair, suite = one.arm.pair, self._plan.suite.name
        return EvalAttempt(
            id=one.id, suite=suite, task=one.task.id, runner=pair.runner, model=pair.model, state="started"
        )

    def begin(self, one: Try) -> None:
        self._store.append([new_event(ev.EvalAttemptMoved(attempt=self._attempt(one)))])

    def settle(self, one: Try, outcome: Outcome) -> None:
        store, suite, agent = self._store, self._plan.suite, outcome.agent
        transcript = store.retain(outcome.transcript)[0] if outcome.transcript else None
        policy, simulated = self._plan.policy, one.arm.runner.simulated
        record_checks(store, policy, suite.repository_id, one.task.id, outcome.checked, one.id, simulated=simulated)
        if outcome.resolved is not None:
            result = self._result(one, outcome, transcript)
            record_results(store, suite.name, [result])
            self.results[one.id] = result.model_dump()
        state = "graded" if outcome.resolved is not None else "void" if agent.failure else "ungraded"
        ended = self._attempt(one).but(
            state=state, cost_usd=agent.cost_usd, message=outcome.message, transcript=transcript
        )
        store.append([new_event(ev.EvalAttemptMoved(attempt=ended))])
        if agent.cost_usd:
            store.save()  # The day's spending is read from the tables.
        self.unsettled.discard(one.id)
        self._spend(one, agent.cost_usd)

    def _result(self, one: Try, outcome: Outcome, transcript: str | None) -> EvalResult:
        suite, arm, agent = self._plan.suite, one.arm, outcome.agent
        models = working_models(arm, agent.resolved_models)
        return EvalResult(
            id=one.id,
            suite=suite.name,
            source="run",
            runner=arm.pair.runner,
            model=next(iter(models), arm.pair.model),
            task=one.task.id,
            resolved=bool(outcome.resolved),
            run_id=str(one.repeat),
            prompt=arm.prompt,
            cost_usd=agent.cost_usd,
            cost_estimated=agent.cost_estimated,
            seconds=outcome.seconds,
            input_tokens=agent.usage.input_tokens,
            output_tokens=agent.usage.output_tokens,
            simulated=arm.runner.simulated,
            role=suite.role,
            requested_model=arm.pair.model,
            model_confirmed=len(models) == 1,
            prompt_digest=arm.prompt_digest,
            repository_id=suite.repository_id,
            checks_passed=outcome.checks_passed,
            has_bug=one.task.has_bug,
            transcript=transcript,
            at=now(),
        )

    def of_arm(self, arm: Arm) -> list[Row]:
        return [self.results[one.id] for one in self._plan.tries if one.arm is arm and one.id in self.results]

    def summary(self, arm: Arm) -> Row:
        found = self.of_arm(arm)
        bugs, controls = ([row["resolved"] for row in found if row["has_bug"] is kind] for kind in (True, False))

        def total(*columns: str) -> float | None:
            values = [row[column] for row in found for column in columns]
            return None if not values or None in values else sum(values)

        return dict(arm.pair) | {
            "name": arm.name,
            "prompt": arm.prompt,
            "ran_as": sorted({row["model"] for row in found if row["model_confirmed"]}),
            "unconfirmed": sum(not row["model_confirmed"] for row in found),
            "runs": len(found),
            "resolved": sum(row["resolved"] for row in found),
            "recall": sum(bugs) / len(bugs) if bugs else None,
            "false_alarms": 1 - sum(controls) / len(controls) if controls else None,
            "tokens": total("input_tokens", "output_tokens"),
            "cost_usd": total("cost_usd"),
            "cost_estimated": any(row["cost_estimated"] for row in found),
            "simulated": arm.runner.simulated,
        }
