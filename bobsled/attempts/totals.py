"""Turns a session's running totals into what one run used."""

from pathlib import Path
from typing import Self

from bobsled.contracts.attempts import Usage
from bobsled.contracts.base import Record


class Totals(Record):
    """The last figures that a runner reported for a session."""

    usage: Usage = Usage()
    cost_usd: float | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def usage_since(self, now: Usage) -> Usage:
        return Usage(**{name: _since(getattr(self.usage, name), count) for name, count in now})

    def cost_since(self, now: float | None) -> float | None:
        return _since(self.cost_usd, now)


def _since[Number: (int, float)](before: Number | None, now: Number | None) -> Number | None:
    # A total that fell was started afresh.
    return now if before is None or now is None or now < before else now - before
