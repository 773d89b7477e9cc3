"""What every event has, whatever it says."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from bobsled.contracts.base import Record

SYSTEM = "bobsled"


class Payload(Record):
    type: ClassVar[str]
    version: ClassVar[int] = 1


class Journalled(Payload):
    """Carries a whole record. `Store.entries` keeps the latest one of each type for each key."""

    @property
    def key(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Event:
    id: str
    """Also the idempotency key: appending the same id again stores nothing."""
    actor: str
    at: datetime
    payload: Payload
    change_id: str | None = None
    run: int | None = None
    task_id: str | None = None
    attempt_id: str | None = None
