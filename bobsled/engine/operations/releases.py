"""What is deployed, and going back from it."""

from pathlib import Path

from bobsled.contracts.base import digest as digest_of
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.deployed import calls_on, deployed, moves_in
from bobsled.engine.operations.effects import effect_row
from bobsled.engine.operations.grants import require_role, runbooks_in
from bobsled.engine.operations.repositories import require_registered
from bobsled.engine.runbooks import claim_on
from bobsled.engine.shipping import waiting_for_release
from bobsled.engine.variables import Offered
from bobsled.errors import Refusal
from bobsled.workflow.guards import abbreviates

_RECENT = 20


def _target_row(engine: Engine, repository_id: str, name: str) -> Row:
    there = deployed(engine.store, repository_id, name)
    released = {call.deploys: effect.change_id for effect, call in there.runs if call.purpose == "release"}
    leaves, earlier = there.way_back
    return {
        "name": name,
        "commit": there.live,
        "change_id": released.get(there.live),
        "earlier": earlier[::-1][:_RECENT],
        "in_doubt": leaves != there.live or any(effect.state == "uncertain" for effect, _ in there.runs),
    }


def deploys(engine: Engine, repo: Path) -> Row:
    repository_id = require_registered(engine, repo).id
    calls = calls_on(engine.store, repository_id)
    targets = dict.fromkeys(call.invocation.target for _, call in moves_in(calls))
    return {
        "targets": [_target_row(engine, repository_id, name) for name in targets],
        "runs": [
            effect_row(engine, effect) | {"purpose": call.purpose, "deploys": call.deploys}
            for effect, call in calls[-_RECENT:]
        ],
    }


def rollback_terms(engine: Engine, repo: Path, env: Offered, to: str | None = None) -> Row:
    call = runbooks_in(engine, require_registered(engine, repo), env).rollback(to)
    return call.model_dump(mode="json", include={"invocation", "replaces", "deploys"}) | {"digest": digest_of(call)}


def rollback(engine: Engine, repo: Path, env: Offered, digest: str, to: str | None = None, reason: str = "") -> Row:
    repository = require_registered(engine, repo)
    runbooks = runbooks_in(engine, repository, env)
    person = runbooks.project.user.operator()
    require_role(repository, person, "release_manager")
    claim = claim_on("rollback", repository.id, runbooks.rollback(to).invocation, runbooks.policy.config)
    with engine.scheduler.doing("bobsled rollback"), engine.plant.capacity.hold(claim):
        call = runbooks.rollback(to)
        if not abbreviates(digest, digest_of(call)):
            raise Refusal("stale_digest", "That is not this rollback's digest. Run `bobsled rollback`, and look again.")
        authority = engine.plant.redactor(runbooks.policy).text(f"{person}{f': {reason}' * bool(reason)}")
        effect = runbooks.run(runbooks.begin(call.but(authority=authority), None), engine.plant.stopping)
    for change_id in waiting_for_release(engine.store, repository.id):
        engine.scheduler.wake(change_id)
    return effect_row(engine, effect)


OPERATIONS = (deploys, rollback_terms, rollback)
