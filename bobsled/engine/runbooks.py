"""Runs an approved runbook, once."""

import posixpath
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bobsled.attempts.runbooks import log_path, run_runbook
from bobsled.contracts.base import digest
from bobsled.contracts.config import Config
from bobsled.contracts.effects import Effect, EffectState
from bobsled.contracts.environments import Demand
from bobsled.contracts.paths import relative_path
from bobsled.contracts.releases import Invocation, Runbook, RunbookCall
from bobsled.engine import effects
from bobsled.engine.availability import ready_environment
from bobsled.engine.capacity import Claim
from bobsled.engine.deployed import calls_on, deployed
from bobsled.engine.plant import Plant, Project
from bobsled.engine.store import now
from bobsled.engine.workspaces import discard
from bobsled.environments.supervision import Exit, describe
from bobsled.errors import BobsledError, InvalidInput, Refusal
from bobsled.project.policy import Policy

_KILLED = 128
_FOLDERS = "runbook-"
_STATUS: dict[int | None, EffectState] = {0: "completed", 1: "absent"}


def claim_on(owner: str, repository_id: str, called: Invocation, config: Config) -> Claim:
    """The target, and its environment's exclusive resources. It takes no agent's place, so waits for nothing else."""
    name, runbook = f"deploys of {repository_id} to {called.target}", config.runbooks.get(called.runbook)
    shared = config.environment(runbook.environment).demand({}).exclusive if runbook else frozenset()
    return Claim(owner, name, Demand(cpu=0, memory_mb=0, exclusive=shared | {name}), config.budgets)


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
        words = [*runbook.words, *arguments]
        if leaked := next((n for n, secret in self.policy.secrets.items() if any(secret in w for w in words)), None):
            raise Refusal(
                "config",
                f"The runbook {name} has the value of {leaked} in an argument, where other programs could read it. "
                f"Name it in `credential_env`, and have the runbook read ${leaked} from its environment.",
            )
        named = _named_paths(runbook)
        files = mirror.entries(mirror.fetch(commit), *named, recursive=False) if named else {}
        contents = {path: [entry.mode, entry.object_id] for path, entry in files.items()}
        return Invocation(
            runbook=name,
            digest=digest([runbook, config.environment(runbook.environment), contents]),
            command=runbook.command,
            arguments=arguments,
            execution=config.environment(runbook.environment).execution,
            credentials=runbook.credential_env,
            hosts=self.policy.public_config.runbooks[name].allow_hosts,
            commit=commit,
            target=self.target_of(name),
        )

    @property
    def _deploying(self) -> Runbook | None:
        config = self.policy.config
        return config.runbooks[config.deploy.runbook] if config.deploy else None

    def is_rollback(self, name: str) -> bool:
        return self._deploying is not None and self._deploying.rollback == name

    def target_of(self, name: str) -> str:
        """A rollback acts on the target of the deploy that it undoes, whatever its own settings say."""
        return (self._deploying if self._deploying and self.is_rollback(name) else self._named(name)).target

    def rollback(self, to: str | None = None) -> RunbookCall:
        """By the deploy runbook's own `rollback`; without one, by deploying the earlier commit again."""
        deploy, runbook = self.policy.config.deploy, self._deploying
        if deploy is None or runbook is None:
            raise InvalidInput("config", "No `deploy` is configured, so there is nothing to roll back.")
        there = deployed(self.plant.store, self.project.id, runbook.target)
        live, earlier = there.way_back
        matching = [commit for commit in earlier if commit.startswith((to or "").lower())]
        if to and len(matching) > 1:
            raise InvalidInput("invalid_input", f"{to} could be several commits. Give more of it.")
        chosen = matching[-1] if matching else None
        if live is None or (chosen is None and (to or not runbook.rollback)):
            problem = f"{to} was not deployed before" if to else "Nothing earlier was deployed"
            raise Refusal("wrong_state", f"{problem} on {runbook.target}. `bobsled deploys` shows what was.")
        if runbook.rollback:
            invocation = self.invocation(runbook.rollback, (), live)
        else:
            invocation = self.invocation(deploy.runbook, deploy.arguments, chosen or live)
        key = f"{self.project.id} {runbook.target} {len(there.runs)}"
        return RunbookCall(
            key=key, invocation=invocation, purpose="rollback", replaces=live, deploys=chosen, authority=""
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
        if effects.effect_named(store, call.id):
            raise Refusal(
                "wrong_state", f"This run of {call.invocation.runbook} was made already, and is not repeated."
            )
        effect = Effect(repository_id=self.project.id, change_id=change_id, action=call, started_at=now())
        effects.begin(store, effect)
        return effect

    def run(self, effect: Effect, cancel: threading.Event) -> Effect:
        """Run what was begun. If it is cut off, its status command is asked what came of it."""
        call = _call_of(effect)
        runbook = self._named(call.invocation.runbook)

        def do() -> Effect:
            ended, log = self._execute(call, (*runbook.command, *call.invocation.arguments), cancel, effect.id)
            ran = effect.but(log=log, exit_code=ended.code)
            said = f"It {describe(ended, runbook.timeout_minutes * 60)}."
            if ended.ending == "not_started":
                why = self.plant.store.ledger.files.read(log).decode(errors="replace").replace("[bobsled] ", "")
                return ran.but(state="absent", note=f"{said} {why.strip()[-500:]}".strip())
            # A signal's status, and ssh's for a lost connection, say nothing about the far end.
            if ended.code is None or ended.code > _KILLED:
                return ran.but(state="uncertain", note=said)
            return ran.but(state="failed", note=said) if ended.code else ran.but(state="completed")

        return self.reconcile(effects.carry_out(self.plant.store, effect, do), cancel)

    def reconcile(self, effect: Effect, cancel: threading.Event) -> Effect:
        """Ask the runbook's status command, if it has one, what became of an uncertain run.

        If that cannot tell, the note says so, though not in the journal.
        """
        call = _call_of(effect)
        runbook = self.policy.config.runbooks.get(call.invocation.runbook)
        if effect.state != "uncertain" or cancel.is_set() or not (runbook and runbook.status):
            return effect
        try:
            self._require_ready(call.invocation)
        except BobsledError as error:
            return effect.but(note=f"{effect.note} Its status command could not be run: {error.message}")
        ended, log = self._execute(call, runbook.status, cancel, f"{effect.id}-status")
        if (state := _STATUS.get(ended.code)) is None:
            return effect.but(note=f"{effect.note} Its status command {describe(ended, runbook.timeout_minutes * 60)}.")
        said = f"Its status command says that it {'took' if state == 'completed' else 'did not take'} effect."
        store = self.plant.store
        with store.changed:
            # A person may have resolved it meanwhile.
            latest = effects.effect_named(store, effect.id) or effect
            settled = latest.but(state=state, note=f"{latest.note} {said}", log=latest.log or log)
            return effects.record(store, settled) if latest.is_open else latest

    def _execute(
        self, call: RunbookCall, argv: tuple[str, ...], cancel: threading.Event, name: str
    ) -> tuple[Exit, str]:
        """With the digest of its log."""
        plant, runbook, folder = self.plant, self._named(call.invocation.runbook), f"{_FOLDERS}{name}"
        commit = self.project.mirror.fetch(call.invocation.commit)
        site = plant.site(folder, self.project, self.policy, commit, commit, self.path, runbook.environment)
        try:
            ended = run_runbook(runbook, argv, site, plant.context(self.policy, cancel), _told(call))
            return ended, plant.store.retain(log_path(Path(site.directory)).read_bytes())[0]
        finally:
            discard(plant, [folder])


def collect_cut_off(plant: Plant) -> None:
    """At start-up: keep what runs that a crash cut off had printed, and delete whatever else they left."""
    store = plant.store
    for folder in plant.work.glob(f"{_FOLDERS}*"):
        effect = None if store.problem else effects.effect_named(store, folder.name.removeprefix(_FOLDERS))
        if effect and effect.log is None and log_path(folder).exists():
            effects.record(store, effect.but(log=store.retain(log_path(folder).read_bytes())[0]))
        discard(plant, [folder.name])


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
