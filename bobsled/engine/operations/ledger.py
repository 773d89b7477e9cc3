"""Verifying, rebuilding, exporting and restoring the ledger."""

from pathlib import Path

from bobsled.contracts import events as ev
from bobsled.contracts.evidence import LedgerHead
from bobsled.contracts.tasks import Text
from bobsled.contracts.views import Row
from bobsled.engine import effects
from bobsled.engine.core import Engine
from bobsled.engine.store import new_event
from bobsled.errors import BobsledError, Refusal
from bobsled.git.user_repository import UserRepository
from bobsled.ledger.archive import export_ledger, import_ledger
from bobsled.ledger.columns import READABLE
from bobsled.ledger.head import read_head
from bobsled.ledger.store import LOSS_REMEDY
from bobsled.ledger.verify import Verification, chain_breaks, verify

_RESTORE = "Run `bobsled stop`, move ledger.duckdb away, and restore a backup with `bobsled ledger import BACKUP`."


def _require_whole_chain(engine: Engine) -> None:
    if breaks := chain_breaks(engine.store.ledger):
        raise BobsledError("ledger_damaged", "\n".join((*breaks, _RESTORE)))


def _verified_chain(engine: Engine) -> Verification:
    """Its tail or its files may still be missing."""
    if (found := verify(engine.store.ledger)).broken:
        raise BobsledError("ledger_damaged", "\n".join((*found.problems, _RESTORE)))
    return found


def ledger_verify(engine: Engine) -> Row:
    ledger = engine.store.ledger
    found = _verified_chain(engine)
    if found.problems:
        raise BobsledError("ledger_damaged", "\n".join((*found.problems, LOSS_REMEDY)))
    return {"ok": True, "events": found.events, "files": found.files, "head": ledger.head.model_dump()}


def ledger_rebuild(engine: Engine) -> Row:
    store = engine.store
    _require_whole_chain(engine)
    identical = store.rebuild_and_compare()
    if store.damage:
        raise BobsledError("ledger_damaged", store.damage)
    return {"events": store.ledger.head.seq, "changes": len(store.ids()), "identical": identical}


def ledger_export(engine: Engine, folder: Path) -> Row:
    if lost := _verified_chain(engine).lost_files:
        raise BobsledError("ledger_damaged", f"{len(lost)} retained files are missing or altered. {LOSS_REMEDY}")
    if not engine.store.problem:
        engine.metrics.seal()
    manifest = export_ledger(engine.store.ledger, folder)
    return {"path": str(folder), "events": manifest.head.seq, "files": len(manifest.files)}


def ledger_import(engine: Engine, folder: Path) -> Row:
    store, ledger = engine.store, engine.store.ledger
    if busy := engine.scheduler.busy():
        raise Refusal("busy", f"Work is running on {', '.join(busy)}. Wait for it, or run `bobsled stop`.")
    _require_whole_chain(engine)
    with store.exclusive():
        before = ledger.head.seq
        try:
            added = _restore(engine, folder)
        except Exception:
            # What was stored before it broke off must be in the state too.
            if ledger.head.seq != before:
                store.rebuild()
            raise
        store.rebuild()
    if added:
        # What was under way when the export was made is not under way here.
        effects.recover(store)
    engine.scheduler.recover()
    return {
        "events": added,
        "problem": f"{ledger.loss} {LOSS_REMEDY}" if ledger.loss else store.damage,
        "head": ledger.head.model_dump(),
    }


def _restore(engine: Engine, folder: Path) -> int:
    ledger = engine.store.ledger
    added = import_ledger(ledger, folder)
    # An export that is itself behind leaves a loss, which a person must still accept.
    if ledger.loss:
        ledger.loss = ledger.find_loss()
        if ledger.loss is None:
            _record_loss(engine, f"Restored {added} events from an export.", expected=read_head(ledger.head_path))
    return added


def ledger_accept_loss(engine: Engine, reason: Text) -> Row:
    """Record that events or files are gone, and carry on from what is left."""
    ledger = engine.store.ledger
    found = _verified_chain(engine)
    if not found.problems:
        raise Refusal("no_loss", "Nothing is missing from the ledger, so there is no loss to record.")
    with engine.store.exclusive():
        _record_loss(engine, reason, expected=read_head(ledger.head_path), files=found.lost_files)
    engine.scheduler.recover()
    return {"recorded": list(found.problems), "head": ledger.head.model_dump()}


def _record_loss(engine: Engine, reason: str, *, expected: LedgerHead | None, files: tuple[str, ...] = ()) -> None:
    person = UserRepository(engine.plant.home).operator()
    payload = ev.LossRecorded(reason=reason, expected=expected, files=files)
    engine.store.ledger.append_despite_loss(new_event(payload, person))


def tables(engine: Engine) -> Row:
    return {"tables": list(READABLE)}


def table(engine: Engine, name: str) -> bytes:
    engine.store.save()
    return engine.store.tables.as_arrow(name)


def eval_counts(engine: Engine) -> Row:
    """How many results each suite has."""
    engine.store.save()
    return engine.store.tables.eval_counts()
