"""A running total of what each repository has spent in one day, so that a busy day's last attempt starts as fast."""

from datetime import datetime

from bobsled.contracts.budgets import Spend
from bobsled.contracts.change import Change


class DaySpend:
    def __init__(self, midnight: datetime) -> None:
        self.midnight = midnight
        self._counted: set[tuple[str, str]] = set()
        self._totals: dict[str, Spend] = {}

    def count(self, change: Change) -> None:
        """Add those of a change's attempts that have ended since midnight, each once."""
        for attempt in change.attempts:
            if attempt.ended_at and attempt.ended_at >= self.midnight and (change.id, attempt.id) not in self._counted:
                self._counted.add((change.id, attempt.id))
                self._totals[change.repository_id] = self.of(change.repository_id) + attempt.spend

    def of(self, repository_id: str) -> Spend:
        return self._totals.get(repository_id, Spend())
