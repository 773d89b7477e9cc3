"""Clearing away the folders of runs once nothing in them can still be needed, and keeping the mirrors small."""

import logging
import re
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bobsled.attempts.downloads import forget_old_downloads
from bobsled.attempts.pool import take_idle
from bobsled.attempts.site import remove_in_background
from bobsled.contracts.change import Change
from bobsled.contracts.identity import open_sessions
from bobsled.engine.plant import Plant
from bobsled.errors import BobsledError

log = logging.getLogger(__name__)
_DAY_SECONDS = 86_400
_BATCH = 10
_OBJECT_ID = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")
_deciding = threading.Lock()


def sites_in_use(change: Change) -> set[str]:
    """Folders with edits that could not be saved, with a run to collect, or with a session to continue."""
    needed = {a.site for a in change.attempts if a.ended_at is None or (a.workspace_kept and not change.landed)}
    return needed if change.ended else needed | {session.site for session in open_sessions(change.attempts)}


def discard(plant: Plant, names: Iterable[str]) -> None:
    """Delete in the background: a large folder takes seconds. What a restart cuts short, start-up finishes."""
    for folder in (plant.work / name for name in names):
        with suppress(FileNotFoundError):
            remove_in_background([folder.rename(plant.trash / f"{folder.name}-{time.time_ns()}")])


def sweep(plant: Plant, change: Change, *names: str) -> None:
    discard(plant, (set(names) or {attempt.site for attempt in change.attempts}) - sites_in_use(change))
    if change.at_rest and _is_due(plant.home / "tidied"):
        threading.Thread(target=tidy_up, args=(plant,), daemon=True).start()
    elif change.at_rest and next(plant.project(plant.store.repositories[change.repository_id]).sweeps) % _BATCH == 0:
        threading.Thread(target=_compact, args=(plant, change.repository_id), daemon=True).start()


def _compact(plant: Plant, repository_id: str) -> None:
    """Each commit of records writes a tree that lists every change, so a busy day's loose objects cannot wait."""
    project = plant.project(plant.store.repositories[repository_id])
    for path, pack in ((project.mirror.path, project.mirror.compact), (project.user.path, project.user.maintain)):
        try:
            if path.exists():
                pack()
        except (BobsledError, OSError) as error:
            log.warning("Could not pack %s: %s", path, error)


def _is_due(marker: Path) -> bool:
    """Once a day, beginning a day after the first change has ended."""
    with _deciding:
        is_first = not marker.exists()
        is_due = not is_first and abs(time.time() - marker.stat().st_mtime) > _DAY_SECONDS
        if is_first or is_due:
            marker.touch()
        return is_due


def tidy_up(plant: Plant) -> None:
    """Safe while changes run."""
    for mirrored in plant.home.glob("mirrors/*.git"):
        remove_in_background(take_idle(mirrored, plant.trash))
    for shelf in plant.home.glob("downloads/*"):
        with suppress(OSError):
            forget_old_downloads(shelf)
    for repository in list(plant.store.repositories.values()):
        mirror = plant.project(repository).mirror
        try:
            if mirror.path.exists():
                mirror.collect_garbage(lambda: _named_by(plant.store.unfinished()))
        except (BobsledError, OSError) as error:
            log.warning("Could not tidy %s: %s", mirror.path, error)


def _named_by(changes: Iterable[Change]) -> set[str]:
    """Whatever looks like an object's id, so that a field added later cannot be forgotten."""
    return {found for change in changes for found in _OBJECT_ID.findall(change.model_dump_json())}
