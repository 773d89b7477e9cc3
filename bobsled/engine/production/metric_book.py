"""Every repository's metrics: adding points, reading a series, and telling listeners of new ones."""

import logging
import threading
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from bobsled.contracts import events as ev
from bobsled.contracts.identity import Person
from bobsled.contracts.metrics import OnConflict, PointFile
from bobsled.engine.store import Store, new_event, now
from bobsled.ledger.points import Batch, Points, Series

if TYPE_CHECKING:
    import pyarrow

log = logging.getLogger(__name__)
Listener = Callable[[str, frozenset[str]], None]
# Four files and eight events a day for a repository, however many sources it has and however often they are polled.
SEAL_AFTER = timedelta(hours=6)


class MetricBook:
    def __init__(self, store: Store) -> None:
        self.listeners: list[Listener] = []
        """Each is given a repository's id and the metrics with new points, once those can be read. No lock is held."""
        self.points = Points(store.ledger)
        self._store = store
        self._writing = threading.Lock()
        self._unsealed_since = self.points.unsealed_since()
        self._measured_at = -1
        self._marks: dict[tuple[str, str], int] = {}

    def series(
        self, repository_id: str, metric: str, since: datetime | None = None, *, simulated: bool = False
    ) -> Series:
        """Points at or after `since`. For Bobsled's own measurements, `simulated` picks the simulated changes'."""
        self._store.save()
        return self.points.series(repository_id, metric, since, simulated=simulated)

    def add(self, repository_id: str, metric: str, at: datetime, value: float) -> None:
        """One polled point. It is durable and readable at once, and joins the chain when it is sealed."""
        self._store.require_writable()
        with self._writing:
            self.points.add_unsealed(repository_id, metric, at, value)
            self._unsealed_since.setdefault(repository_id, at)
        self._announce(repository_id, [metric])

    def merge(
        self, repository_id: str, table: "pyarrow.Table", metric: str | None, on_conflict: OnConflict, person: Person
    ) -> Batch:
        """Record those of a table's points that are new."""
        with self._writing:
            self._store.save()
            batch = self.points.news_in(repository_id, table, metric, on_conflict)
            self._record(repository_id, batch, "import", person, replaces=on_conflict == "replace")
        self._announce(repository_id, batch.metrics)
        return batch

    def seal(self, *repository_ids: str) -> None:
        """Put the polled points of these repositories, or of all, into the chain."""
        with self._writing:
            for repository_id in repository_ids or list(self._unsealed_since):
                # A crash may have come between the last seal's event and the save that takes its points away.
                self._store.save()
                self._record(repository_id, self.points.unsealed(repository_id), "poll")
                self._unsealed_since.pop(repository_id, None)

    def keep_house(self) -> None:
        if self._store.problem:
            return
        if due := [key for key, oldest in list(self._unsealed_since.items()) if now() - oldest >= SEAL_AFTER]:
            self.seal(*due)
        if self.listeners and (seq := self._store.ledger.head.seq) != self._measured_at:
            self._store.save()
            before, self._marks, self._measured_at = self._marks, self.points.marks_of_measured(), seq
            moved = [key for key, mark in self._marks.items() if before.get(key) != mark]
            for repository_id in {owner for owner, _ in moved}:
                self._announce(repository_id, [metric for owner, metric in moved if owner == repository_id])

    def _record(
        self,
        repository_id: str,
        batch: Batch,
        source: Literal["import", "poll"],
        person: Person | None = None,
        *,
        replaces: bool = False,
    ) -> None:
        if batch.points:
            (file,) = self._store.retain(batch.parquet)
            kept = PointFile(
                repository_id=repository_id, file=file, points=batch.points, source=source, replaces=replaces
            )
            self._store.append([new_event(ev.MetricsRecorded(batch=kept), person)])
            self._store.save()

    def _announce(self, repository_id: str, metrics: Iterable[str]) -> None:
        for listener in self.listeners if (names := frozenset(metrics)) else ():
            try:
                listener(repository_id, names)
            except Exception:
                log.exception("A listener to the metrics of %s failed.", repository_id)
