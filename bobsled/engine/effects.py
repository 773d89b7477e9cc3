"""The journal of what Bobsled does outside this machine. Each deed is written down before it is done."""

from collections.abc import Callable
from datetime import datetime

from bobsled.contracts import events as ev
from bobsled.contracts.effects import Effect
from bobsled.contracts.identity import Person
from bobsled.contracts.releases import RunbookCall
from bobsled.engine.store import Store, new_event, now
from bobsled.errors import Refusal


def _order(effect: Effect) -> tuple[int, datetime]:
    return effect.position, effect.started_at


def effects_of(store: Store, repository_id: str | None = None) -> list[Effect]:
    """Oldest first."""
    found = (entry.effect for entry in store.entries(ev.EffectMoved).values())
    return sorted((e for e in found if repository_id in (None, e.repository_id)), key=_order)


def effects_on(store: Store, change_id: str) -> list[Effect]:
    """Oldest first."""
    found = (entry.effect for entry in store.entries(ev.EffectMoved).values() if entry.effect.change_id == change_id)
    return sorted(found, key=_order)


def effect_named(store: Store, effect_id: str) -> Effect | None:
    entry = store.entry(ev.EffectMoved, effect_id)
    return entry.effect if entry else None


def record(store: Store, effect: Effect, person: Person | None = None) -> Effect:
    effect = _stamped(store, effect)
    store.append([new_event(ev.EffectMoved(effect=effect), person)])
    return effect


def _stamped(store: Store, effect: Effect) -> Effect:
    known = effect_named(store, effect.id)
    effect = effect.but(position=known.position if known and effect.state != "pending" else store.ledger.head.seq + 1)
    return effect if effect.is_open else effect.but(ended_at=effect.ended_at or now())


def begin(store: Store, effect: Effect) -> None:
    with store.changed:
        if (known := effect_named(store, effect.id)) and known.is_open:
            raise uncertainty(known)
        record(store, effect)


def carry_out(store: Store, effect: Effect, do: Callable[[], Effect]) -> Effect:
    """For an effect that was begun. If `do` breaks off, nobody knows how far it got."""
    outcome = effect.but(state="uncertain", note="Bobsled failed while it was under way.")
    try:
        outcome = do()
    finally:
        outcome = _stamped(store, outcome)
        with store.changed:
            # Were this lost to a full disk, the effect would stay pending with nothing under way.
            store.ledger.owed.append(new_event(ev.EffectMoved(effect=outcome)))
            store.append([])
    return outcome


def recover(store: Store) -> None:
    """At start-up, so that `pending` always means under way in this process."""
    for entry in store.entries_where(ev.EffectMoved, "effect.state", "pending") if not store.problem else ():
        record(store, entry.effect.but(state="uncertain", note="The control plane stopped while it was under way."))


def summary_of(effect: Effect) -> str:
    action = effect.action
    if isinstance(action, RunbookCall):
        call = action.invocation
        return f"runbook {call.runbook} ({action.purpose}) on {call.target}, from {call.commit[:12]}"
    fields = action.model_dump()
    about = next(fields[name] for name in ("name", "tag", "number", "branch", "head", "release") if name in fields)
    return f"{action.kind.replace('_', ' ')} {about}"


def uncertainty(effect: Effect) -> Refusal:
    name = effect.id[:12]
    if effect.state == "pending":
        return Refusal("uncertain_effect", f"Effect {name}, {summary_of(effect)}, is under way. Wait for it to end.")
    return Refusal(
        "uncertain_effect",
        f"It is not known whether effect {name}, {summary_of(effect)}, happened, so it is not repeated. {effect.note} "
        f"Have Bobsled look again with `bobsled effects reconcile`, or look yourself and say so with "
        f"`bobsled effects resolve {name} --as completed|failed|absent --reason TEXT`.",
    )
