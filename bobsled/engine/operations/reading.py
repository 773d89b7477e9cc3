"""Looking at changes: one, all, those that wait for this person, their diffs and their logs."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated

from pydantic import Field

from bobsled.attempts.agent import transcript_path
from bobsled.contracts.change import Change
from bobsled.contracts.names import ArtifactName
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.handle import facts_for
from bobsled.engine.operations.repositories import registered
from bobsled.engine.variables import Offered
from bobsled.engine.views import change_view
from bobsled.errors import BobsledError, InvalidInput, Refusal
from bobsled.git import diffs
from bobsled.workflow.guards import holds, open_seats

_RECENTLY_ENDED = 20
_LOG_PAGE = 1_000_000
Seconds = Annotated[float, Field(ge=0, le=10)]


def _writable(engine: Engine) -> bool:
    return not (engine.store.ledger.loss or engine.store.damage)


def show(engine: Engine, id: str, env: Offered) -> Row:
    """Opening a change takes in people's commits, and refreshes it if its target has moved."""
    with engine.holding(id, env) as handle:
        if _writable(engine) and not handle.change.ended:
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
    """The changes, with one look at each repository: a hand edit is taken in, and a moved target is marked."""
    at_gates = [change for change in engine.store.changes(ids) if change.gate and not change.landed]
    stale: set[str] = set()
    for repository_id, group in groupby(sorted(at_gates, key=lambda c: c.repository_id), lambda c: c.repository_id):
        changes, heads = list(group), {}
        user = engine.plant.project(engine.store.repositories[repository_id]).user
        with suppress(BobsledError):
            names = {name for change in changes for name in (change.branch, change.target)}
            heads = {name: branch.commit for name, branch in user.branches(*names).items()}
        for change in changes:
            if heads.get(change.branch) != change.head and _writable(engine):
                with engine.holding(change.id) as handle:
                    engine.scheduler.settle(handle)
            elif change.current_candidate and change.current_candidate.binding.base != heads.get(change.target):
                stale.add(change.id)
    return [change_view(engine.store, change, stale=change.id in stale) for change in engine.store.changes(ids)]


def status(engine: Engine, repo: Path | None = None, explicit: bool = False, everything: bool = False) -> Row:
    ids = _scope(engine, repo, explicit)
    live = {change.id for change in engine.store.unfinished()}
    older = set() if everything else set([i for i in ids if i not in live][:-_RECENTLY_ENDED])
    return {
        "changes": _surveyed(engine, [i for i in ids if i not in older]),
        "omitted": len(older),
        "ledger_problem": engine.store.ledger.loss or engine.store.damage,
    }


def inbox(engine: Engine, repo: Path | None = None, explicit: bool = False) -> Row:
    """What waits for this person: gates at which they hold a seat, and everything that is blocked."""
    live = {change.id for change in engine.store.unfinished()}
    views = _surveyed(engine, [i for i in _scope(engine, repo, explicit) if i in live])
    return {"changes": [view for view in views if view["blocked"] or _is_mine(engine, view["id"])]}


def _is_mine(engine: Engine, change_id: str) -> bool:
    if not engine.store.change(change_id).gate:
        return False
    with engine.holding(change_id) as handle:
        facts = facts_for(engine.plant, handle.policy_or_bare(), handle.project.user.operator(), None, None)
        return any(holds(seat, facts) for seat in open_seats(handle.change))


def diff(engine: Engine, id: str) -> Row:
    """The candidate's patch; before there is one, the branch's against where it left the target."""
    with engine.holding(id) as handle:
        change, mirror = handle.change, handle.mirror
        if candidate := change.current_candidate:
            base, commit = candidate.binding.base, mirror.fetch(candidate.commit)
        else:
            commit = mirror.fetch(change.head)
            base = mirror.merge_base(handle.target.commit, commit)
        patch = diffs.patch(mirror, base, commit).decode(errors="replace")
        return {
            "id": change.id,
            "base": base,
            "commit": commit,
            "paths": mirror.difference(base, commit).content,
            "diff": patch,
        }


def artifact(engine: Engine, id: str, artifact: ArtifactName) -> Row:
    change = engine.store.change(engine.store.resolve(id))
    if (latest := change.latest(artifact)) is None:
        raise Refusal("wrong_state", f"{change.id} has no {artifact} yet. Run `bobsled wait {change.id}`.")
    return {"digest": latest.digest, "text": engine.store.ledger.files.read(latest.digest).decode(errors="replace")}


def checkout(engine: Engine, id: str, folder: Path | None = None) -> Row:
    """Give the change's branch a worktree of its own, so that the person's checkout is left as it is."""
    with engine.holding(id) as handle:
        change, user = handle.change, handle.project.user
        path = user.branch(change.branch).checkout
        if path is None or not path.exists():
            path = folder or path or user.path.with_name(f"{user.path.name}-{change.id}")
            user.add_worktree(path, change.branch)
        return {"id": change.id, "branch": change.branch, "path": str(path)}


def logs(engine: Engine, id: str, cursor: dict[str, int] | None = None) -> Row:
    """A page of agents' events and checks' output, oldest first. Pass `cursor` back to get the next."""
    change = engine.store.change(engine.store.resolve(id))
    cursor, entries, room = dict(cursor or {}), list[Row](), _LOG_PAGE
    for label, path, live in sorted(_log_sources(engine, change), key=lambda source: source[0]["at"]):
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
        entries += [label | _entry(line, is_event="role" in label) for line in lines]
        if room <= 0:
            break
    waiting = change.at_rest or bool(change.blocked or change.gate)
    return {"id": change.id, "entries": entries, "cursor": cursor, "more": room <= 0, "settled": waiting}


def _entry(line: bytes, *, is_event: bool) -> Row:
    if is_event:
        with suppress(ValueError):
            return dict(json.loads(line))
    return {"type": "output", "text": line.decode(errors="replace").rstrip("\n")}


def _log_sources(engine: Engine, change: Change) -> Iterator[tuple[Row, Path, bool]]:
    files = engine.store.ledger.files
    for attempt in change.attempts:
        label = {"source": attempt.id, "at": attempt.started_at.isoformat(), "role": attempt.role}
        label |= {"title": f"{attempt.role} by {attempt.runner}/{attempt.model}{' (simulated)' * attempt.simulated}"}
        if attempt.transcript:
            yield label, files.path(attempt.transcript), False
        elif attempt.ended_at is None:
            yield label, transcript_path(engine.plant.work / attempt.site), True
    for receipt in change.receipts:
        if receipt.kind != "review" and receipt.output_digest:
            title = f"{receipt.kind} {receipt.name} on the {receipt.subject}: {receipt.outcome}"
            label = {"source": receipt.id, "at": receipt.started_at.isoformat(), "title": title}
            yield label, files.path(receipt.output_digest), False
