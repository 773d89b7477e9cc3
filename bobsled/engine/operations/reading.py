"""Looking at changes: one, all, those that wait for this person, their diffs and their logs."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.lists import survey, waiting_for_me
from bobsled.engine.logs import entry_of, log_sources
from bobsled.engine.operations.repositories import registered
from bobsled.engine.variables import Offered
from bobsled.engine.views import change_view
from bobsled.errors import InvalidInput, Refusal

_RECENTLY_ENDED = 20
_LOG_PAGE = 1_000_000
Seconds = Annotated[float, Field(ge=0, le=10)]


def peek(engine: Engine, id: str) -> Row:
    """As `show`, but a moved target is only marked: the change can still be queued on the digest that it has."""
    change_id = engine.store.resolve(id)
    stale = survey(engine, [change_id])
    with engine.holding(change_id) as handle:
        return change_view(engine.store, handle.change, stale=bool(stale))


def show(engine: Engine, id: str, env: Offered) -> Row:
    """Opening a change takes in people's commits and GitHub's news, and refreshes it if its target has moved."""
    with engine.holding(id, env) as handle:
        if not (engine.store.problem or handle.change.ended):
            engine.scheduler.follow(handle)
            engine.scheduler.settle(handle)
        return change_view(engine.store, handle.change)


def watch(engine: Engine, id: str, after: str, seconds: Seconds) -> Row:
    """Returns once the change is no longer as it was at `after`, or after `seconds`."""
    store, change_id = engine.store, engine.store.resolve(id)

    def moved() -> bool:
        return store.change(change_id).updated_at.isoformat() != after or engine.plant.stopping.is_set()

    store.require_writable()
    with store.changed:
        store.changed.wait_for(moved, seconds)
    # Quick steps run under the lock, so this never shows a change half-way between two of them.
    handle = engine.scheduler.handle(change_id)
    with handle.lock:
        return change_view(store, handle.change)


def _scope(engine: Engine, repo: Path | None, explicit: bool) -> list[str]:
    """The changes of the repository at `repo`; outside any repository, all of them."""
    try:
        repository = registered(engine, repo) if repo else None
    except InvalidInput:
        if explicit:
            raise
        return engine.store.ids()
    if repo and repository is None:
        return []
    return engine.store.ids(repository.id if repository else None)


def _surveyed(engine: Engine, ids: list[str]) -> list[Row]:
    stale = survey(engine, ids)
    return [change_view(engine.store, change, stale=change.id in stale) for change in engine.store.changes(ids)]


def status(engine: Engine, repo: Path | None = None, explicit: bool = False, everything: bool = False) -> Row:
    ids = _scope(engine, repo, explicit)
    live = {change.id for change in engine.store.unfinished()}
    older = set() if everything else set([i for i in ids if i not in live][:-_RECENTLY_ENDED])
    return {
        "changes": _surveyed(engine, [i for i in ids if i not in older]),
        "omitted": len(older),
        "ledger_problem": engine.store.problem,
    }


def inbox(engine: Engine, repo: Path | None = None, explicit: bool = False) -> Row:
    """What waits for this person: gates at which they hold a seat, and everything that is blocked."""
    live = {change.id for change in engine.store.unfinished()}
    ids = [i for i in _scope(engine, repo, explicit) if i in live]
    stale, store = survey(engine, ids), engine.store
    return {"changes": [change_view(store, c, stale=c.id in stale) for c in waiting_for_me(engine, store.changes(ids))]}


def checkout(engine: Engine, id: str, folder: Path | None = None) -> Row:
    """Give the change's branch a worktree of its own, so that the person's checkout is left as it is."""
    with engine.holding(id) as handle:
        change, user = handle.change, handle.project.user
        if (branch := user.branches(change.branch).get(change.branch)) is None:
            remedy = f"To have it back, run `git branch {change.branch} {change.head[:12]}`."
            raise Refusal("repository", f"The branch {change.branch} was deleted. {remedy}")
        path = branch.checkout
        if path is None or not path.exists():
            path = folder or path or user.path.with_name(f"{user.path.name}-{change.id}")
            user.add_worktree(path, change.branch)
        return {"id": change.id, "branch": change.branch, "path": str(path)}


def logs(engine: Engine, id: str, cursor: dict[str, int] | None = None) -> Row:
    """A page of agents' events and checks' output, oldest first. Pass `cursor` back to get the next."""
    change = engine.store.change(engine.store.resolve(id))
    cursor, entries, room = dict(cursor or {}), list[Row](), _LOG_PAGE
    for source in log_sources(engine.plant, change):
        label, path, live = source.label, source.path, source.live
        key = label["source"]
        if not path.exists():
            if not live and key not in cursor:
                entries.append(label | {"type": "error", "text": f"The retained log {path} is missing."})
                cursor[key] = 0
            continue
        with path.open("rb") as file:
            file.seek(cursor.get(key, 0))
            lines = [line for line in file.readlines(room) if line.endswith(b"\n") or not live]
        if not (lines or live or key in cursor):
            entries.append(label | {"type": "lifecycle", "text": "No output."})
        size = sum(map(len, lines))
        cursor[key], room = cursor.get(key, 0) + size, room - size
        entries += [label | entry_of(line, source) for line in lines]
        if room <= 0:
            break
    waiting = change.at_rest or bool(change.blocked or change.gate)
    return {"id": change.id, "entries": entries, "cursor": cursor, "more": room <= 0, "settled": waiting}


OPERATIONS = (checkout, inbox, logs, peek, show, status, watch)
