"""What the dashboard's lists show, and how it learns that something has happened."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import Field, NonNegativeInt

from bobsled.contracts import events as ev
from bobsled.contracts.repository import Repository
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.lists import brief, survey, waiting_for_me
from bobsled.engine.operations.reading import Seconds
from bobsled.engine.operations.repositories import policy_of, repository_view
from bobsled.engine.plant import Project
from bobsled.engine.store import Store
from bobsled.engine.targets import known_target
from bobsled.engine.variables import Offered, VariablesNeeded
from bobsled.errors import BobsledError
from bobsled.project.snapshot import Snapshot, snapshot_at

_RECENT_EVENTS = 12
_NEWS = (ev.ChangeCreated, ev.GateOpened, ev.ApprovalRecorded, ev.Blocked, ev.Transitioned, ev.RunnerPaused)
_TRIGGERS = {
    "landed": "landed",
    "merged": "was merged on GitHub",
    "deployed": "was deployed",
    "deploy_failed": "failed to deploy",
    "cancel": "was cancelled",
    "reject": "was rejected",
    "rework": "was sent back",
    "edit": "was edited",
    "checks_failed": "failed its checks",
    "policy_failed": "broke a policy",
    "findings": "has findings to mend",
}
PageSize = Annotated[int, Field(gt=0, le=500)]


def _said(payload: ev.Payload) -> str | None:
    match payload:
        case ev.ChangeCreated():
            return "was started"
        case ev.GateOpened(gate=gate):
            return f"waits at the {gate.name} gate"
        case ev.ApprovalRecorded(approval=approval):
            return f"had its {approval.seat.gate} approved"
        case ev.Blocked(block=block):
            return "has a question" if block.reason == "question" else f"is blocked: {block.reason.replace('_', ' ')}"
        case ev.Transitioned(trigger=trigger):
            return _TRIGGERS.get(trigger)
        case ev.RunnerPaused(pause=pause):
            return f"The runner {pause.runner} was paused"
    return None


def _news(store: Store, after: int) -> Iterator[Row]:
    """The events that a person would want to hear of, oldest first."""
    events = () if store.damage else store.ledger.events(after, [kind.type for kind in _NEWS])
    for event in events:
        if said := _said(event.payload):
            needs_a_person = isinstance(event.payload, ev.GateOpened | ev.Blocked)
            where = {"change_id": event.change_id, "at": event.at.isoformat(), "actor": event.actor}
            yield where | {"said": said, "needs_a_person": needs_a_person}


def _titled(store: Store, news: list[Row]) -> list[Row]:
    titles = {c.id: c.title for c in store.changes(list({item["change_id"] for item in news if item["change_id"]}))}
    return [item | {"title": titles.get(item["change_id"])} for item in news]


def pulse(engine: Engine, after: int | None, seconds: Seconds) -> Row:
    """Returns as soon as the ledger is past event `after`, with what is new and whether it needs this person."""
    store = engine.store
    with store.changed:
        store.changed.wait_for(lambda: store.ledger.head.seq != after or engine.plant.stopping.is_set(), seconds)
        seq = store.ledger.head.seq
        news = [] if after in (None, seq) else list(_news(store, max(after or 0, seq - 1000)))
    calling = store.changes(list({item["change_id"] for item in news if item["needs_a_person"]}))
    mine = {change.id for change in waiting_for_me(engine, calling)}
    news = [item | {"needs_a_person": item["needs_a_person"] and item["change_id"] in mine} for item in news]
    return {"seq": seq, "news": _titled(store, news)}


def waiting(engine: Engine, offset: NonNegativeInt = 0, limit: PageSize = 50) -> Row:
    """A page of the inbox, longest waiting first."""
    store = engine.store
    mine = sorted(waiting_for_me(engine, store.unfinished()), key=lambda c: c.steps[-1].at if c.steps else c.created_at)
    page = [change.id for change in mine[offset : offset + limit]]
    stale = survey(engine, page)
    changes = [brief(c, stale=c.id in stale) for c in store.changes(page)]
    return {"total": len(mine), "changes": changes, "ledger_problem": store.problem}


@lru_cache(maxsize=64)
def _committed(project: Project, commit: str) -> Snapshot:
    """Cached, so that a target which has not moved costs one call of git."""
    return snapshot_at(project.mirror, project.mirror.fetch(commit))


def _require_trusted(engine: Engine, repository: Repository, env: Offered) -> None:
    project = engine.plant.project(repository)
    commit = known_target(project, repository)
    snapshot = _committed(project, commit)
    policy, _ = policy_of(snapshot if snapshot.has_config else project.snapshot(commit), repository, env)
    policy.require_trusted(repository)


def _obstacles(engine: Engine, repositories: list[Repository], env: Offered) -> dict[str, Row]:
    """Why no change could start in a repository that was trusted. Its target moves with no event to say so."""
    found, needed = {}, set()
    for repository in repositories:
        try:
            if repository.trust:
                _require_trusted(engine, repository, env)
        except VariablesNeeded as error:
            needed.update(error.names)
        except BobsledError as error:
            found[repository.id] = {"code": error.code, "message": error.message}
    if needed:
        raise VariablesNeeded(needed)
    return found


def overview(
    engine: Engine, env: Offered | None = None, ended: bool = False, offset: NonNegativeInt = 0, limit: PageSize = 25
) -> Row:
    """Repositories, recent events, and a page of the live or the ended changes, newest first.

    With `env`, it also looks at whether each repository's trust still holds.
    """
    store = engine.store
    repositories = [repository for repository in store.repositories.values() if not repository.removed]
    obstacles = _obstacles(engine, repositories, env) if env else {}
    live = {change.id: change.repository_id for change in store.unfinished() if not change.ended}
    every, active = store.ids(), Counter(live.values())
    listed = [change_id for change_id in reversed(every) if (change_id in live) != ended]
    news = list(_news(store, max(store.ledger.head.seq - 300, 0)))[-_RECENT_EVENTS:]
    return {
        # Setting a repository up is a change too, but not yet what a newcomer came for.
        "begun": len(every) > 1 or any(c.origin != "config" or not c.ended for c in store.changes(every)),
        "live": len(live),
        "ended": len(every) - len(live),
        "changes": [brief(change) for change in store.changes(listed[offset : offset + limit])],
        "repositories": [
            repository_view(r) | {"live": active[r.id], "obstacle": obstacles.get(r.id)} for r in repositories
        ],
        "news": _titled(store, news[::-1]),
        "ledger_problem": store.problem,
    }
