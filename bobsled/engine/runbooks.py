"""Runs an approved runbook, once, and knows what is deployed where."""

import posixpath
import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bobsled.attempts.runbooks import run_runbook
from bobsled.contracts.attempts import CheckResult
from bobsled.contracts.base import digest
from bobsled.contracts.config import Budgets
from bobsled.contracts.effects import Effect, EffectState
from bobsled.contracts.environments import Demand
from bobsled.contracts.paths import relative_path
from bobsled.contracts.releases import Invocation, Runbook, RunbookCall
from bobsled.engine import effects
from bobsled.engine.availability import ready_environment
from bobsled.engine.capacity import Claim
from bobsled.engine.plant import Plant, Project
from bobsled.engine.store import Store, now
from bobsled.engine.workspaces import discard
from bobsled.errors import Refusal
from bobsled.project.policy import Policy

_KILLED = 128
_STATUS: dict[int | None, EffectState] = {0: "completed", 1: "absent"}


def calls_on(store: Store, repository_id: str, target: str | None = None) -> list[tuple[Effect, RunbookCall]]:
    """Oldest first."""
    return [
        (effect, call)
        for effect in effects.effects_of(store, repository_id)
        if isinstance(call := effect.action, RunbookCall) and target in (None, call.invocation.target)
    ]


def deployed(store: Store, repository_id: str, target: str) -> list[str]:
    """The live commit last, and before it those that rollbacks would return to."""
    stack: list[str] = []
    for effect, call in calls_on(store, repository_id, target):
        if effect.state == "completed" and call.purpose != "remedy":
            kept = stack[: stack.index(call.deploys)] if call.deploys in stack else stack
            stack = [*kept, call.deploys] if call.deploys else []
    return stack


def claim_on(owner: str, repository_id: str, target: str, budgets: Budgets) -> Claim:
    """One run at a time on a target. It takes no agent's place, so a rollback never waits for a build."""
    name = f"deploys of {repository_id} to {target}"
    return Claim(owner, name, Demand(cpu=0, memory_mb=0, exclusive=frozenset([name])), budgets)


def _named_paths(runbook: Runbook) -> list[str]:
    paths = []
    for word in runbook.words:
        try:
            paths.append(relative_path(posixpath.normpath(word)))
        except ValueError:
            continue
    return paths


@dataclass(frozen=True)
class Runbooks:
    """Those of one trusted policy. Callers of `begin` and `run` hold the target's claim."""

    plant: Plant
    project: Project
    policy: Policy
    path: str

    def _named(self, name: str) -> Runbook:
        if (runbook := self.policy.config.runbooks.get(name)) is None:
            known = ", ".join(self.policy.config.runbooks) or "none"
            raise Refusal("config", f"There is no runbook {name} on the target branch. The runbooks are: {known}.")
        return runbook

    def invocation(self, name: str, arguments: tuple[str, ...], commit: str) -> Invocation:
        runbook, mirror, config = self._named(name), self.project.mirror, self.policy.config
        if self.policy.masked(list(arguments)) != list(arguments):
            raise Refusal("config", f"An argument of the runbook {name} holds a secret. Pass it by `credential_env`.")
        named = _named_paths(runbook)
        files = mirror.entries(mirror.fetch(commit), *named, recursive=False) if named else {}
        contents = {path: [entry.mode, entry.object_id] for path, entry in files.items()}
        return Invocation(
            runbook=name,
            digest=digest([runbook, config.environment(runbook.environment), contents]),
            command=self.policy.public_config.runbooks[name].command,
            arguments=arguments,
            commit=commit,
            target=runbook.target,
        )

    def stands(self, approved: Invocation) -> bool:
        """Whether the runbook is still what was approved."""
        known = approved.runbook in self.policy.config.runbooks
        return known and self.invocation(approved.runbook, approved.arguments, approved.commit) == approved

    def _require_ready(self, approved: Invocation) -> Runbook:
        runbook = self._named(approved.runbook)
        if not self.stands(approved):
            raise Refusal("stale_digest", f"The runbook {approved.runbook} has changed since it was approved.")
        if missing := [name for name in runbook.credential_env if name not in self.policy.secrets]:
            raise Refusal("login", f"The runbook {approved.runbook} needs {missing[0]}. Export it.")
        ready_environment(self.plant, self.policy, {"PATH": self.path}, runbook.environment)
        return runbook

    def begin(self, call: RunbookCall, change_id: str | None) -> Effect:
        """Journal it. Whatever can be known to stand in its way refuses here, before anything has run."""
        store = self.plant.store
        self._require_ready(call.invocation)
        for other, _ in calls_on(store, self.project.id, call.invocation.target):
            if other.is_open:
                raise effects.uncertainty(other)
        effect = Effect(repository_id=self.project.id, change_id=change_id, action=call, started_at=now())
        effects.begin(store, effect)
        return effect

    def run(self, effect: Effect, cancel: threading.Event) -> Effect:
        call = _call_of(effect)
        runbook = self._named(call.invocation.runbook)

        def do() -> Effect:
            result, log = self._execute(call, (*runbook.command, *call.invocation.arguments), cancel)
            ran = effect.but(log=log, exit_code=result.exit_code if result else None)
            if result and result.exit_code is None and result.outcome in ("unavailable", "setup_failed"):
                return ran.but(state="absent", note="Its command could not be started.")
            if ran.exit_code is None or ran.exit_code > _KILLED:
                cause = "ran out of time" if result and result.outcome == "timed_out" else "was cut off"
                return ran.but(state="uncertain", note=f"It {cause}.")
            return ran.but(state="failed" if ran.exit_code else "completed")

        return effects.carry_out(self.plant.store, effect, do)

    def reconcile(self, effect: Effect, cancel: threading.Event) -> Effect:
        """Ask the runbook's status command, if it has one, what became of an uncertain run."""
        call = _call_of(effect)
        if effect.state != "uncertain" or not self._named(call.invocation.runbook).status:
            return effect
        result, log = self._execute(call, self._require_ready(call.invocation).status or (), cancel)
        if (state := _STATUS.get(result.exit_code if result else None)) is None:
            return effect
        said = f"Its status command says that it {'took' if state == 'completed' else 'did not take'} effect."
        return effects.record(self.plant.store, effect.but(state=state, note=said, log=effect.log or log))

    def _execute(
        self, call: RunbookCall, argv: tuple[str, ...], cancel: threading.Event
    ) -> tuple[CheckResult | None, str | None]:
        plant, runbook, folder = self.plant, self._named(call.invocation.runbook), f"check-{uuid.uuid4().hex[:12]}"
        commit = self.project.mirror.fetch(call.invocation.commit)
        site = plant.site(folder, self.project, self.policy, commit, commit, self.path, runbook.environment)
        try:
            result = run_runbook(runbook, argv, site, plant.context(self.policy, cancel), _told(call))
            return result, plant.store.retain(Path(result.log).read_bytes())[0] if result else None
        finally:
            discard(plant, [folder])


def _call_of(effect: Effect) -> RunbookCall:
    assert isinstance(effect.action, RunbookCall)
    return effect.action


def _told(call: RunbookCall) -> Mapping[str, str]:
    return {
        "BOBSLED_COMMIT": call.deploys or "",
        "BOBSLED_DEPLOYED": call.replaces or "",
        "BOBSLED_TARGET": call.invocation.target,
        "BOBSLED_EFFECT": call.id,
    }
