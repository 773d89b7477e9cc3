"""The record of incidents, kept in step with what the bands say."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from bobsled.contracts import events as ev
from bobsled.contracts.base import digest
from bobsled.contracts.incidents import Incident
from bobsled.engine.deployed import calls_on, moves_in
from bobsled.engine.store import Store, new_event
from bobsled.engine.watching import Watch

if TYPE_CHECKING:
    from bobsled.analysis.bands.evaluation import Breach, Evaluation


def incidents_of(store: Store, repository_id: str) -> list[Incident]:
    """Oldest first."""
    found = (entry.incident for entry in store.entries(ev.IncidentMoved).values())
    return sorted((i for i in found if i.repository_id == repository_id), key=lambda i: (i.opened_at, i.detected_at))


def latest(store: Store, incident_id: str) -> Incident:
    entry = store.entry(ev.IncidentMoved, incident_id)
    assert entry
    return entry.incident


def moved(incident: Incident) -> ev.Event:
    return new_event(ev.IncidentMoved(incident=incident))


def update(store: Store, incident_id: str, change: Callable[[Incident], Incident]) -> Incident:
    """The monitor and each response write to one record, each from a thread of its own."""
    with store.changed:
        before = latest(store, incident_id)
        if (after := change(before)) != before:
            store.append([moved(after)])
        return after


def close_unwatched(watch: Watch, now: datetime) -> None:
    store = watch.plant.store
    for incident in incidents_of(store, watch.repository.id):
        band = watch.bands.get(incident.band)
        if incident.closed_at is None and not (band and band.metric == incident.metric):
            update(
                store, incident.id, lambda i: i.but(closed_at=now, note="No band of its name watches its metric now.")
            )


def follow(watch: Watch, name: str, result: "Evaluation", now: datetime) -> Incident | None:
    """Bring a band's last incident up to date, and open another if that is due. Returns the latest."""
    from bobsled.monitoring.breaches import new_breach

    of_band = [i for i in incidents_of(watch.plant.store, watch.repository.id) if i.band == name]
    last = next((i for i in reversed(of_band) if i.metric == result.band.metric), None)
    today = sum(i.tier != "log" and i.detected_at.date() == now.date() for i in of_band)
    has_room = today < result.band.budget.incidents_per_day
    last = last and _continue(watch, last, result, has_room)
    breach = new_breach(last, result, now)
    return _open(watch, name, result, breach, now, has_room) if breach else last


def _continue(watch: Watch, incident: Incident, result: "Evaluation", has_room: bool) -> Incident:
    from bobsled.analysis.bands.evaluation import moment
    from bobsled.monitoring.breaches import breach_of, excerpt, highest, measures

    store, band = watch.plant.store, result.band
    if (breach := breach_of(incident, result)) is None:
        end = incident.last_signal_at + timedelta(minutes=band.cooldown_minutes)
        if incident.closed_at or not len(result.times) or moment(result.times[-1]) < end:
            return incident
        note = "The rule or the data has changed, and no longer shows this breach."
        return update(store, incident.id, lambda i: i.but(closed_at=end, note=note))
    fields = measures(result, breach) | ({"note": ""} if breach.is_open else {})
    # An edited rule raises no incident that is over.
    if (breach.is_open or not incident.closed_at) and not incident.over_budget:
        tier = highest(incident.tier, *band.tiers_reached(breach.strength))
        fields |= {"tier": tier} if has_room or incident.tier != "log" else {"over_budget": tier != "log"}
    after = incident.but(**fields)
    # One event for each step of the incident, and none for each point.
    if _step_of(after, watch) == _step_of(incident, watch):
        return incident
    (data,) = store.retain(excerpt(result, breach))
    after = update(store, incident.id, lambda i: i.but(**fields, data=data))
    if after.tier != incident.tier:
        announce(watch, after, f"has reached the {after.tier} tier")
    return after


def _step_of(incident: Incident, watch: Watch) -> tuple[object, ...]:
    reached = watch.bands[incident.band].tiers_reached(incident.strength)
    return incident.tier, reached, incident.over_budget, incident.closed_at, incident.restored_at


def _open(watch: Watch, name: str, result: "Evaluation", breach: "Breach", now: datetime, has_room: bool) -> Incident:
    from bobsled.monitoring.breaches import excerpt, measures

    store, band, repository_id = watch.plant.store, result.band, watch.repository.id
    tier = band.tiers_reached(breach.strength)[-1]
    # A release that failed may be the cause. A rollback that failed has left the cause in place.
    moves = (
        (e, c) for e, c in moves_in(calls_on(store, repository_id)) if c.purpose == "release" or e.state == "completed"
    )
    before = [(effect, call) for effect, call in moves if effect.started_at <= breach.start]
    commit = before[-1][1].deploys if before else None
    released = {call.deploys: effect.change_id for effect, call in before if call.purpose == "release"}
    fields = {
        "id": digest([repository_id, name, band.metric, breach.start])[:10],
        "repository_id": repository_id,
        "band": name,
        "metric": band.metric,
        "rule": band,
        "rule_commit": watch.target.commit,
        "tier": tier if has_room else "log",
        "over_budget": tier != "log" and not has_room,
        "opened_at": breach.start,
        "detected_at": now,
        "data": store.retain(excerpt(result, breach))[0],
        "release_change_id": released.get(commit),
        "release_commit": commit,
    }
    incident = Incident.model_validate(fields | measures(result, breach))
    store.append([moved(incident)])
    announce(watch, incident, f"has opened at the {incident.tier} tier")
    return incident


def announce(watch: Watch, incident: Incident, what: str) -> None:
    said = f"incident {incident.id} on {incident.band} {what}"
    about = {"incident_id": incident.id, "band": incident.band, "tier": incident.tier}
    watch.notify("incident", said, change_id=incident.release_change_id, **about)
