"""Clearing away the folders of runs, once nothing in them can still be needed."""

import threading
from collections.abc import Iterable

from bobsled.attempts.site import remove_site
from bobsled.contracts.change import Change
from bobsled.contracts.identity import open_sessions
from bobsled.engine.plant import Plant


def sites_in_use(change: Change) -> set[str]:
    """Folders with edits that could not be saved, with a run to collect, or with a session to continue."""
    needed = {a.site for a in change.attempts if a.ended_at is None or (a.workspace_kept and not change.landed)}
    return needed if change.ended else needed | {session.site for session in open_sessions(change.attempts)}


def discard(plant: Plant, names: Iterable[str]) -> None:
    """Delete in the background: a large workspace takes seconds. What a restart cuts short, start-up finishes."""
    for folder in (plant.work / name for name in names):
        if folder.exists():
            threading.Thread(target=remove_site, args=(folder,), daemon=True).start()


def sweep(plant: Plant, change: Change, *names: str) -> None:
    discard(plant, (set(names) or {attempt.site for attempt in change.attempts}) - sites_in_use(change))
