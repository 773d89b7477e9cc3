"""Where a change's logs are, and how their lines read."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bobsled.attempts.agent import transcript_path
from bobsled.contracts.change import Change
from bobsled.contracts.views import Row
from bobsled.engine.plant import Plant


@dataclass(frozen=True)
class LogSource:
    label: Row
    path: Path
    live: bool = False


def log_sources(plant: Plant, change: Change) -> list[LogSource]:
    """Agents' transcripts and checks' output, oldest first."""
    files, sources = plant.store.ledger.files, []
    for attempt in change.attempts:
        of_task = f" of {attempt.task_id}" * (attempt.task_id is not None and len(change.tasks) > 1)
        title = f"{attempt.role}{of_task} by {attempt.runner}/{attempt.model}{' (simulated)' * attempt.simulated}"
        label = {"source": attempt.id, "at": attempt.started_at.isoformat(), "role": attempt.role, "title": title}
        if attempt.transcript:
            sources.append(LogSource(label, files.path(attempt.transcript)))
        elif attempt.ended_at is None:
            sources.append(LogSource(label, transcript_path(plant.work / attempt.site), live=True))
    for receipt in change.receipts:
        if receipt.kind != "review" and receipt.output_digest:
            title = f"{receipt.kind} {receipt.name} on {receipt.ran_on}: {receipt.outcome}"
            label = {"source": receipt.id, "at": receipt.started_at.isoformat(), "title": title}
            sources.append(LogSource(label, files.path(receipt.output_digest)))
    return sorted(sources, key=lambda source: source.label["at"])


def entry_of(line: bytes, source: LogSource) -> Row:
    if "role" in source.label:
        with suppress(ValueError, TypeError, KeyError):
            event = json.loads(line)
            return {key: event[key] for key in ("type", "at", "text", "data")}
    return {"type": "output", "text": line.decode(errors="replace").rstrip("\n")}
