"""The `monitoring` state: a window after the deploy, and the record of what the bands saw in it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from bobsled.contracts.bands import Band
from bobsled.contracts.change import Change
from bobsled.contracts.incidents import Maintenance, Watched
from bobsled.contracts.metrics import OWN_PREFIXES
from bobsled.contracts.releases import Release, RunbookCall
from bobsled.engine.deployed import calls_on, moves_in
from bobsled.engine.handle import Handle
from bobsled.engine.production.incidents import incidents_of
from bobsled.engine.store import Store, now
from bobsled.engine.watching import Watch
from bobsled.errors import BobsledError
from bobsled.workflow.guards import release_approval
from bobsled.workflow.releases import EndMonitoring

_MISSING = {"no_data": "had no point", "learning": "was still learning its baseline", "gaps": "had gaps in its data"}


@dataclass(frozen=True)
class Window:
    release: Release
    start: datetime
    end: datetime
    cut_by: RunbookCall | None = None
    """The rollback or the later release that ended it early."""

    def record(self, outcome: str, summary: str, **more: object) -> Maintenance:
        called = self.release.invocation
        fields = {"outcome": outcome, "summary": summary, "commit": called.commit, "target": called.target}
        return Maintenance.model_validate(fields | {"started_at": self.start, "ended_at": self.end} | more)


def window_of(store: Store, change: Change) -> Window | None:
    """None until it is deployed. Its length is the one that the release manager approved."""
    approval, receipt = release_approval(change), next((r for r in change.receipts if r.kind == "deploy"), None)
    if not (approval and (release := approval.terms.release) and receipt and receipt.outcome == "passed"):
        return None
    end = receipt.ended_at + timedelta(minutes=release.monitor_minutes)
    for effect, call in moves_in(calls_on(store, change.repository_id, release.invocation.target)):
        if effect.state == "completed" and receipt.ended_at < effect.started_at < end:
            return Window(release, receipt.ended_at, effect.started_at, call)
    return Window(release, receipt.ended_at, end)


def is_due(store: Store, change: Change) -> bool:
    """A deploy or a rollback that is under way may yet cut the window short."""
    window = window_of(store, change) if change.state == "monitoring" else None
    if window is None or now() < window.end:
        return False
    runs = moves_in(calls_on(store, change.repository_id, window.release.invocation.target))
    return not any(effect.state == "pending" and effect.started_at < window.end for effect, _ in runs)


def _is_production(metric: str) -> bool:
    """Bobsled's own measurements and GitHub's say nothing about a running service."""
    return not metric.startswith(OWN_PREFIXES)


def _of_production(bands: dict[str, Band]) -> dict[str, Band]:
    return {name: band for name, band in bands.items() if _is_production(band.metric)}


def _unwatched(window: Window, **more: object) -> Maintenance:
    return window.record("unknown", "Nothing was watched: no band is configured for a metric of the service.", **more)


def complete_if_unwatched(handle: Handle) -> None:
    """With nothing to watch, there is nothing to wait for."""
    window = window_of(handle.plant.store, handle.change)
    with suppress(BobsledError):
        if window and not _of_production(handle.policy.bands):
            handle.note(EndMonitoring(_unwatched(window, ended_at=window.start)))


def maintenance_of(store: Store, change: Change, look: Callable[[], Watch]) -> Maintenance:
    window = window_of(store, change)
    assert window
    during = [
        incident
        for incident in incidents_of(store, change.repository_id)
        if incident.opened_at <= window.end and (incident.closed_at or window.end) >= window.start
    ]
    ids, rolled_back = tuple(i.id for i in during), window.cut_by and window.cut_by.purpose == "rollback"
    try:
        watch = look()
    except BobsledError as error:
        outcome = "rolled_back" if rolled_back else "unknown"
        return window.record(outcome, f"The bands could not be read. {error.message}", incidents=ids)
    from bobsled.monitoring.breaches import watched  # numpy is slow to load, and most never need it.

    still_open = {i.band for i in during if i.closed_at is None or i.closed_at > window.end}
    bands = tuple(
        watched(name, watch.evaluate(band, window.end), window.start, window.end, incident_open=name in still_open)
        for name, band in _of_production(watch.bands).items()
    )
    # Editing or removing a band takes its signals away, and not what happened.
    shown = {band.band for band in bands if band.status == "breached"}
    unshown = [i for i in during if i.opened_at > window.start and i.band not in shown and _is_production(i.metric)]
    if not (bands or rolled_back or unshown):
        return _unwatched(window, incidents=ids)
    statuses, said = {band.status for band in bands}, [_said(band) for band in bands if band.status != "healthy"]
    said += [f"Incident {i.id} opened on {i.band}, whose band or data has changed since." for i in unshown]
    if cut := window.cut_by:
        said.insert(0, "It was rolled back." if rolled_back else f"{(cut.deploys or '')[:12]} replaced it early.")
    outcomes = {
        "rolled_back": rolled_back,
        "breached": shown or unshown,
        "unknown": window.cut_by or statuses & _MISSING.keys(),
        "recovering": "recovering" in statuses,
        "healthy": True,
    }
    summary = " ".join(said) or "Every band had data all through the window, and none was breached."
    outcome = next(name for name, holds in outcomes.items() if holds)
    return window.record(outcome, summary, bands=bands, bands_commit=watch.target.commit, incidents=ids)


def _said(band: Watched) -> str:
    if band.status in _MISSING:
        return f"The band {band.band} {_MISSING[band.status]}, which is not health."
    if band.status == "breached":
        return f"The band {band.band} was breached at {band.signals:,} of {band.points:,} points."
    return f"The band {band.band} had no signal, and was not yet back from an earlier incident."
