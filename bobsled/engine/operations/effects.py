"""The journal of outside effects, and settling those that are uncertain."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from bobsled.contracts.effects import Effect
from bobsled.contracts.releases import RunbookCall
from bobsled.contracts.repository import Repository
from bobsled.contracts.tasks import Text
from bobsled.contracts.views import Row
from bobsled.engine import effects
from bobsled.engine.core import Engine
from bobsled.engine.github.link import link_to, names_needed
from bobsled.engine.operations.grants import require_role, runbooks_in
from bobsled.engine.operations.listing import named, open_and_recent
from bobsled.engine.operations.repositories import require_registered
from bobsled.engine.runbooks import claim_on
from bobsled.engine.variables import Offered, ask_for
from bobsled.errors import BobsledError, Refusal
from bobsled.workflow.holds import Resume


def effect_row(engine: Engine, effect: Effect) -> Row:
    shown = {"change_id", "state", "started_at", "ended_at", "note", "exit_code", "simulated"}
    call = effect.action if isinstance(effect.action, RunbookCall) else None
    return effect.model_dump(mode="json", include=shown) | {
        "id": effect.id,
        "kind": effect.action.kind,
        "summary": effects.summary_of(effect),
        "url": effect.done.url if effect.done else None,
        "authority": call.authority if call else None,
        "resolved_by": effect.resolved_by and str(effect.resolved_by),
        "log": effect.log and str(engine.store.ledger.files.path(effect.log)),
    }


def effects_list(engine: Engine, repo: Path, everything: bool = False) -> Row:
    """All that are open, and the latest of the rest."""
    found = effects.effects_of(engine.store, require_registered(engine, repo).id)
    shown = found if everything else open_and_recent(found, lambda effect: effect.is_open)
    return {"effects": [effect_row(engine, effect) for effect in shown], "omitted": len(found) - len(shown)}


def _named(engine: Engine, repository: Repository, prefix: str) -> Effect:
    return named(effects.effects_of(engine.store, repository.id), prefix, "effect")


def effects_reconcile(engine: Engine, repo: Path, env: Offered, id: str | None = None) -> Row:
    """Look for what became of uncertain effects. Nothing is done again."""
    repository = require_registered(engine, repo)
    chosen = [_named(engine, repository, id)] if id else effects.effects_of(engine.store, repository.id)
    looked = [_reconciled(engine, repository, effect, env) for effect in chosen if effect.state == "uncertain"]
    for effect in looked:
        _go_on(engine, effect)
    return {"effects": [effect_row(engine, effect) for effect in looked], "omitted": 0}


def _reconciled(engine: Engine, repository: Repository, effect: Effect, env: Offered) -> Effect:
    if isinstance(effect.action, RunbookCall):
        runbooks = runbooks_in(engine, repository, env)
        claim = claim_on("reconcile", repository.id, effect.action.invocation, runbooks.policy.config)
        with engine.scheduler.doing("bobsled effects reconcile"), engine.plant.capacity.hold(claim):
            return runbooks.reconcile(_named(engine, repository, effect.id), engine.plant.stopping)
    if repository.trust is None:
        raise Refusal("untrusted", f"{repository.path} is not trusted. Run `bobsled repo trust` there.")
    settings = repository.trust.github
    link = link_to(engine.plant.project(repository), settings, ask_for(names_needed(settings), env))
    return link.reconcile(engine.store, effect)


def effects_resolve(
    engine: Engine, repo: Path, id: Text, state: Literal["completed", "failed", "absent"], reason: Text
) -> Row:
    """A person has looked, and says what happened."""
    repository = require_registered(engine, repo)
    person = engine.plant.project(repository).user.operator()
    with engine.store.changed:
        effect = _named(engine, repository, id)
        if effect.state != "uncertain":
            raise Refusal("wrong_state", f"Effect {effect.id[:12]} is {effect.state}, so there is nothing to resolve.")
        if isinstance(effect.action, RunbookCall):
            require_role(repository, person, "release_manager")
        effect = effects.record(engine.store, effect.but(state=state, note=reason, resolved_by=person), person)
    _go_on(engine, effect)
    return {"effects": [effect_row(engine, effect)], "omitted": 0}


def _go_on(engine: Engine, effect: Effect) -> None:
    """Not after one that did not happen: going on would do it, and that is for `resume` to ask for."""
    ran = effect.state == "completed" or (effect.state == "failed" and isinstance(effect.action, RunbookCall))
    if effect.change_id and ran:
        with suppress(BobsledError), engine.holding(effect.change_id) as handle:
            if handle.change.blocked and handle.change.blocked.reason == "uncertain_effect":
                handle.note(Resume(), handle.project.user.operator())
                engine.scheduler.settle(handle)


OPERATIONS = (effects_list, effects_reconcile, effects_resolve)
