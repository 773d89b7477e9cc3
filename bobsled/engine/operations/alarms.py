"""What is wrong in production now, and belongs to no change that waits for someone."""

from collections.abc import Iterator

from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.deployed import calls_on, moves_in
from bobsled.engine.production.incidents import incidents_of
from bobsled.engine.store import Store


def _alarms_of(store: Store, repository_id: str) -> Iterator[Row]:
    for incident in incidents_of(store, repository_id):
        if incident.closed_at is None and incident.tier != "log":
            yield {"kind": "incident", "incident": incident.id, "said": f"The band {incident.band} is breached"}
    latest = {call.invocation.target: (effect, call) for effect, call in moves_in(calls_on(store, repository_id))}
    for target, (effect, call) in latest.items():
        if effect.state == "failed":
            yield {"kind": "deploy", "said": f"The last {call.purpose} on {target} failed"}


def alarms(engine: Engine) -> Row:
    present = (repository for repository in engine.store.repositories.values() if not repository.removed)
    found = [
        alarm | {"repository_id": r.id, "path": r.path} for r in present for alarm in _alarms_of(engine.store, r.id)
    ]
    return {"alarms": found}
