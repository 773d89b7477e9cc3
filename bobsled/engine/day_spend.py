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
        """Add those of a change's attempts that have ended since midnight. None counts twice."""
        for attempt in change.attempts:
            if attempt.ended_at and attempt.ended_at >= self.midnight:
                self.add(change.repository_id, change.id, attempt.id, attempt.spend)

    def add(self, repository_id: str, change_id: str, attempt_id: str, spend: Spend) -> None:
        if (change_id, attempt_id) not in self._counted:
            self._counted.add((change_id, attempt_id))
            self._totals[repository_id] = self.of(repository_id) + spend

    def of(self, repository_id: str) -> Spend:
        return self._totals.get(repository_id, Spend())
