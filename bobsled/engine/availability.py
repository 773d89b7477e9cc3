"""Whether a pair can run now, found out before any workspace or model call; and pauses for a spent quota."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from bobsled.attempts.preflight import check_environment, check_runner
from bobsled.contracts import events as ev
from bobsled.contracts.attempts import Failure
from bobsled.contracts.base import digest
from bobsled.contracts.change import Change
from bobsled.contracts.config import Pair, Runner
from bobsled.contracts.identity import Pause
from bobsled.contracts.names import AgentRole
from bobsled.engine.plant import Plant
from bobsled.engine.store import Store, new_event, now
from bobsled.errors import Refusal
from bobsled.project.policy import Policy
from bobsled.workflow.routing import Choice, choose, runner_of

_FIRST_WAIT = {"quota": timedelta(minutes=5), "overload": timedelta(seconds=30)}
_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(seconds=1), timedelta(hours=4)


def _located(policy: Policy, refusal: Refusal, *place: str) -> Refusal:
    return Refusal(refusal.code, policy.snapshot.config_file.locate(place, refusal.message))


def ready_environment(policy: Policy, variables: Mapping[str, str]) -> None:
    if policy.config.landing != "local":
        planned = Refusal("environment", "landing on GitHub is planned, and not in this version. Set `landing: local`.")
        raise _located(policy, planned, "landing")
    try:
        check_environment(policy.config.environment(), variables.get("PATH", ""))
    except Refusal as refusal:
        raise _located(policy, refusal, "environments", "default", "execution") from None


def account_of(name: str, runner: Runner) -> str:
    """What a quota belongs to. Repositories that describe a runner alike share its pause."""
    return digest([name, runner.kind, runner.command, runner.base_url, runner.credential_env])[:16]


def pause(store: Store, name: str, runner: Runner, failure: Failure, change: Change) -> None:
    """Stop using a runner until its reset. With none given, each further refusal doubles the wait."""
    if failure.kind not in _FIRST_WAIT:
        return
    recent = [attempt for attempt in change.attempts if attempt.runner == name and attempt.ended_at]
    in_a_row = next((n for n, a in enumerate(reversed(recent)) if not a.was_turned_away), len(recent))
    first = _SHORTEST_WAIT if failure.resets_at else _FIRST_WAIT[failure.kind]
    until = max(now() + min(first * 2 ** min(in_a_row, 16), _LONGEST_WAIT), failure.resets_at or now())
    paused = Pause(
        account=account_of(name, runner),
        runner=name,
        until=until,
        reported=failure.resets_at is not None,
        cause=failure.message,
    )
    store.append([new_event(ev.RunnerPaused(pause=paused))])


@dataclass
class Availability:
    plant: Plant
    policy: Policy
    variables: Mapping[str, str]
    pauses: list[Pause] = field(default_factory=list)
    """Those that were met while choosing."""
    refusals: list[Refusal] = field(default_factory=list)

    def choose(self, change: Change, role: AgentRole, task_id: str | None = None) -> Choice:
        """Raises Refusal if no pair can run and none is merely paused."""
        choice = choose(change, role, task_id, self.policy.config, lambda pair: self.obstacle(pair, role))
        if choice.pair is None and not self.pauses:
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
        if paused := self.plant.store.pause_of(account_of(pair.runner, runner)):
            self.pauses.append(paused)
            return str(paused)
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
