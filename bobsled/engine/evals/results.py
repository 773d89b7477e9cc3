"""Keeping eval results: a retained file for each batch, and one event."""

import threading
from collections.abc import Iterable

from bobsled.contracts import events as ev
from bobsled.contracts.evals import EvalResult
from bobsled.engine.store import Store, new_event

_recording = threading.Lock()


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
