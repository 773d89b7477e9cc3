"""Whether a pair can run now, found out before any workspace or model call; and pauses for a spent quota."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import takewhile

from bobsled.attempts.preflight import check_environment, check_runner
from bobsled.contracts import events as ev
from bobsled.contracts.attempts import Failure
from bobsled.contracts.base import digest
from bobsled.contracts.change import Change
from bobsled.contracts.config import Pair, Runner
from bobsled.contracts.environments import Environment
from bobsled.contracts.identity import Attempt, Pause
from bobsled.contracts.names import AgentRole, BlockReason
from bobsled.engine.plant import Plant
from bobsled.engine.store import Store, new_event, now
from bobsled.environments.providers import trial_settings
from bobsled.errors import Refusal
from bobsled.project.policy import Policy
from bobsled.workflow.routing import Choice, choose, runner_of

_FIRST_WAIT = {"quota": timedelta(minutes=5), "overload": timedelta(seconds=30)}
_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(seconds=1), timedelta(hours=4)
_MOST_GUESSES = 8


def _located(policy: Policy, refusal: Refusal, *place: str) -> Refusal:
    return Refusal(refusal.code, policy.snapshot.config_file.locate(place, refusal.message))


def ready_environment(plant: Plant, policy: Policy, variables: Mapping[str, str], name: str | None = None) -> None:
    """Raises Refusal unless that environment can be had, and has passed its trial if it needs one."""
    name = name if name and name in policy.config.environments else "default"
    require_startable(policy, variables, name)
    require_trialled(plant.store, policy, name)


def require_trialled(store: Store, policy: Policy, name: str = "default") -> None:
    if awaits_trial(store, environment := policy.config.environment(name)):
        command = "bobsled trial" + f" --environment {shlex.quote(name)}" * (name != "default")
        untried = f"{environment.provider} has not passed a trial with these settings on this machine."
        remedy = f"Run `{command}`, which calls no model."
        raise _located(policy, Refusal("environment", f"{untried} {remedy}"), "environments", name)


def require_startable(policy: Policy, variables: Mapping[str, str], name: str) -> None:
    try:
        check_environment(policy.config.environment(name), variables.get("PATH", ""), policy.config.resources)
    except Refusal as refusal:
        raise _located(policy, refusal, "environments", name) from None


def awaits_trial(store: Store, environment: Environment) -> bool:
    """The latest trial decides, so one that fails takes an earlier pass back."""
    if not environment.needs_trial:
        return False
    latest = store.entry(ev.EnvironmentTrialled, trial_settings(environment))
    return not (latest and latest.trial.passed)


def account_of(name: str, runner: Runner) -> str:
    """What a quota belongs to. Repositories that describe a runner alike share its pause."""
    return digest([name, runner.kind, runner.command, runner.base_url, runner.credential_env])[:16]


def _model_account(name: str, runner: Runner, model: str) -> str:
    return f"{account_of(name, runner)}/{model}"


def _refusals_in_a_row(change: Change, name: str, model: str) -> list[Failure]:
    ended = (a for a in reversed(change.attempts) if (a.runner, a.model) == (name, model) and a.ended_at)
    return [attempt.failure for attempt in takewhile(lambda a: a.was_turned_away, ended) if attempt.failure]


def _has_no_end(refusals: Sequence[Failure]) -> bool:
    """The latest comes first."""
    return len(refusals) >= _MOST_GUESSES and not any(refusal.resets_at for refusal in refusals[:_MOST_GUESSES])


def pause(store: Store, attempt: Attempt, runner: Runner, change: Change) -> None:
    if attempt.failure and attempt.was_turned_away:
        earlier = _refusals_in_a_row(change, attempt.runner, attempt.model)
        back_off(store, attempt.pair, runner, [attempt.failure, *earlier])


def back_off(store: Store, pair: Pair, runner: Runner, refusals: Sequence[Failure]) -> bool:
    """Stop using what turned a call away until its reset. With none given, each refusal doubles the wait.

    The latest refusal comes first. False if no wait will mend it.
    """
    name, (failure, *earlier) = pair.runner, refusals
    if failure.kind not in _FIRST_WAIT or _has_no_end(refusals):
        # It is a person's turn now, and their `resume` must not meet a pause.
        return False
    first = _SHORTEST_WAIT if failure.resets_at else _FIRST_WAIT[failure.kind]
    until = max(now() + min(first * 2 ** min(len(earlier), 16), _LONGEST_WAIT), failure.resets_at or now())
    account = account_of(name, runner) if failure.kind == "quota" else _model_account(name, runner, pair.model)
    paused = Pause(
        account=account, runner=name, until=until, reported=failure.resets_at is not None, cause=failure.message
    )
    store.append([new_event(ev.RunnerPaused(pause=paused))])
    return True


def overload_of(store: Store, pair: Pair, runner: Runner) -> Pause | None:
    return store.pause_of(_model_account(pair.runner, runner, pair.model))


def pause_on(store: Store, pair: Pair, runner: Runner) -> Pause | None:
    return store.pause_of(account_of(pair.runner, runner)) or overload_of(store, pair, runner)


def _failed_tries(change: Change, role: AgentRole, task_id: str | None) -> list[Attempt]:
    """At this piece of work, since the change last moved other than by waiting. So `resume` tries every pair again."""
    earlier = max((step.attempts for step in change.steps if step.trigger not in ("block", "quota_reset")), default=0)
    # What other tasks' builders have done since must not hide this one's failures.
    own = [attempt for attempt in change.attempts[earlier:] if attempt.task_id == task_id]
    return list(takewhile(lambda attempt: attempt.failure and attempt.role == role, reversed(own)))


@dataclass
class Availability:
    plant: Plant
    policy: Policy
    variables: Mapping[str, str]
    pauses: list[Pause] = field(default_factory=list)
    """Those that were met while choosing."""
    refusals: list[Refusal] = field(default_factory=list)
    given_up: list[BlockReason] = field(default_factory=list)
    """For each pair met that has just failed this change in a way that no wait will mend."""

    def choose(self, change: Change, role: AgentRole, task_id: str | None = None) -> Choice:
        """Raises Refusal if no pair can run and none is paused or given up on."""
        failed = _failed_tries(change, role, task_id)

        def obstacle(pair: Pair) -> str | None:
            return self._give_up(pair, failed, change) or self.obstacle(pair, role)

        choice = choose(change, role, task_id, self.policy.config, obstacle)
        if choice.pair is None and not (self.pauses or self.given_up):
            tried = choice.routing.passed_over
            first = self.refusals[0]
            raise Refusal(first.code, first.message if len(tried) == 1 else "\n".join(("No pair can run.", *tried)))
        return choice

    def obstacle(self, pair: Pair, role: AgentRole) -> str | None:
        runner = runner_of(pair, self.policy.config)
        try:
            self._require_ready(pair.runner, runner, role)
        except Refusal as refusal:
            self.refusals.append(refusal)
            return refusal.message
        if paused := pause_on(self.plant.store, pair, runner):
            self.pauses.append(paused)
            return str(paused)
        return None

    def _give_up(self, pair: Pair, failed: Sequence[Attempt], change: Change) -> str | None:
        # By pair and not by runner, since a 403 may be about one model.
        last = next((a for a in failed if (a.runner, a.model) == (pair.runner, pair.model)), None)
        if last is None or last.failure is None:
            return None
        problem = f"{last.failure.message}{' Its edits are kept.' * bool(last.work)}"
        if last.failure.kind == "login":
            self.given_up.append("login")
            return problem
        if _has_no_end(refusals := _refusals_in_a_row(change, pair.runner, pair.model)):
            self.given_up.append("quota")
            return f"turned away {len(refusals)} times in a row, with no reset time. {problem}"
        return None

    def _require_ready(self, name: str, runner: Runner, role: AgentRole) -> None:
        policy, config = self.policy, self.policy.config
        entry = ("routes", role if role in config.routes else "default", "runner")
        place = ("runners", name) if name in config.runners else entry
        try:
            check_runner(name, runner, self.variables.get("PATH", ""), self.plant.home)
        except Refusal as refusal:
            raise _located(policy, refusal, *place) from None
        if runner.credential_env and runner.credential_env not in policy.secrets:
            unset = f"{runner.credential_env} is not set, and Bobsled keeps secrets only in memory. Export it."
            raise _located(policy, Refusal("login", unset), *place, "credential_env")
