"""Keeping eval results, as a retained file and one event for each batch, and reading a suite's back."""

import threading
from collections.abc import Iterable, Sequence

from bobsled.analysis.arms import COLUMNS, KEYS
from bobsled.contracts import events as ev
from bobsled.contracts.evals import EvalResult
from bobsled.engine.arrow import arrow_stream
from bobsled.engine.store import Store, new_event
from bobsled.errors import InvalidInput
from bobsled.evals.importing.results import Known, require_no_conflict

_recording = threading.RLock()


def record_results(store: Store, suite: str, results: Iterable[EvalResult]) -> int:
    """Record those that the suite does not have yet. Returns how many that was."""
    with _recording:
        known = store.eval_ids(suite)
        fresh = {result.id: result for result in results if result.id not in known}
        if fresh:
            lines = "".join(f"{result.model_dump_json(exclude_none=True)}\n" for result in fresh.values())
            (file,) = store.retain(lines.encode())
            store.append([new_event(ev.ResultsRecorded(suite=suite, file=file, rows=len(fresh)))])
        return len(fresh)


def record_import(store: Store, suite: str, results: Sequence[EvalResult]) -> int:
    """Under one lock, so that two imports at once cannot contradict each other."""
    with _recording:
        store.save()
        with store.ledger.cursor() as cursor:
            query = f"SELECT {', '.join(Known._fields)} FROM eval_results WHERE suite = ?"
            known = list(map(Known._make, cursor.execute(query, [suite]).fetchall()))
        require_no_conflict(suite, results, known)
        return record_results(store, suite, results)


def require_results(store: Store, suite: str) -> None:
    store.save()
    if suite not in (suites := sorted(store.tables.eval_counts())):
        known = f"These have some: {', '.join(suites)}. " if suites else ""
        remedy = "Add results with `bobsled eval run` or `bobsled eval import`."
        raise InvalidInput("unknown_suite", f"The suite {suite} has no results. {known}{remedy}")


def by_arm(store: Store, suite: str) -> bytes:
    """A JSON list. DuckDB writes it, since a suite may have half a million results."""
    fields = ", ".join((*(f"{key}: {key}" for key in KEYS), *(f"{name}: list({name})" for name in COLUMNS)))
    query = f"SELECT to_json({{{fields}}}) FROM eval_results WHERE suite = ? GROUP BY {', '.join(KEYS)}"
    with store.ledger.cursor() as cursor:
        return f"[{','.join(arm for (arm,) in cursor.execute(query, [suite]).fetchall())}]".encode()


def as_arrow(store: Store, suite: str) -> bytes:
    with store.ledger.cursor() as cursor:
        return arrow_stream(cursor.execute("FROM eval_results WHERE suite = ?", [suite]).to_arrow_table())
