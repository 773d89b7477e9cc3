"""A run's normalized events, redacted and written as they happen."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from bobsled.contracts.attempts import AgentEvent
from bobsled.environments.redaction import Redactor
from bobsled.limits import LARGEST_TRANSCRIPT
from bobsled.runners.adapter import Event

_LONGEST_TEXT = 8000


class Transcript:
    """Any thread may add to it."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        self._redactor = redactor
        self._file = path.open("ab", buffering=0)
        self._room = LARGEST_TRANSCRIPT
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, event: Event) -> None:
        with self._lock:
            if self._room > 0:
                self._write(event)
                if self._room <= 0:
                    self._write(Event("lifecycle", "The transcript is full; later events are left out."))

    def _write(self, event: Event) -> None:
        # Redacted first: a cut could leave half of a secret, which would no longer match.
        text, data = _shortened(self._redactor.value([event.text, event.data]))
        line = AgentEvent(type=event.type, at=datetime.now(UTC), text=text, data=data).model_dump_json()
        self._room -= self._file.write(line.encode() + b"\n")


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}… ({len(value) - _LONGEST_TEXT} more characters are in the raw log)"
    return value
