"""Appending to the chain, and reading it back."""

import json
import threading
from collections.abc import Iterator, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC
from pathlib import Path

import duckdb
from pydantic import ValidationError

from bobsled.contracts.base import canonical_json
from bobsled.contracts.events import PAYLOADS, Event
from bobsled.contracts.evidence import LedgerHead
from bobsled.errors import BobsledError, Refusal
from bobsled.ledger.connections import Connections
from bobsled.ledger.files import Files
from bobsled.ledger.head import read_head, write_head
from bobsled.ledger.inserting import insert_few, insert_many
from bobsled.ledger.room import DiskFull, has_room, naming_a_full_disk
from bobsled.ledger.schema import EVENT_COLUMNS, GENESIS, StoredEvent, open_database

_PAGE = 10_000
_FEW = 16
LOSS_REMEDY = (
    "Restore a backup with `bobsled ledger import BACKUP`, "
    "or record the loss with `bobsled ledger accept-loss --reason TEXT`."
)


class Ledger:
    """One process owns a ledger; any of its threads may use it."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.is_invalid = False
        """DuckDB has given up on this connection, and only opening the file again shows what it holds."""
        self.owed: list[Event] = []
        """Outcomes of what cannot be undone. They go in ahead of the next append that succeeds."""
        self.files = Files(home / "files")
        self.head_path = home / "ledger.head"
        self.path = home / "ledger.duckdb"
        self._connection, ledger_id = open_database(self.path)
        self._writer = self._connection.cursor()
        self._connections = Connections(self._connection)
        self._lock = threading.RLock()
        last = self._writer.execute("SELECT seq, digest FROM events ORDER BY seq DESC LIMIT 1").fetchone()
        self.head = LedgerHead(id=ledger_id, seq=last[0] if last else 0, digest=last[1] if last else GENESIS)
        outside = read_head(self.head_path)
        if not last and (outside is None or outside.seq == 0):
            write_head(self.head_path, self.head, durable=True)
        self.loss = self.find_loss()

    def cursor(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        return self._connections.lend()

    def shed_cache(self) -> None:
        with self._lock:
            self._connections.shed_cache()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with naming_a_full_disk(self.home):
            try:
                yield
            except duckdb.FatalException:
                self.is_invalid = True
                raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def find_loss(self) -> str | None:
        """How the ledger falls short of the head that was written outside it, if it does."""
        with self._lock:
            if not self.path.exists():
                return f"{self.path} was deleted."
            expected = read_head(self.head_path)
            if expected is None:
                return f"{self.head_path} is missing or unreadable, so a cut tail could not be seen."
            if expected.id != self.head.id:
                return f"The ledger was deleted or replaced: {expected.seq} events of ledger {expected.id} are gone."
            found = self._writer.execute("SELECT digest FROM events WHERE seq = ?", [expected.seq]).fetchone()
        if (found[0] if found else GENESIS) == expected.digest:
            return None
        if expected.seq > self.head.seq:
            return f"The ledger ends at event {self.head.seq}, but had reached {expected.seq}: its tail was cut."
        return f"Event {expected.seq} is not the one that was last written."

    def append(self, events: Sequence[Event]) -> list[Event]:
        """Store the events, durably, all or none. Returns those that were not already there."""
        with self._lock:
            self.require_writable()
            events = list({event.id: event for event in (*self.owed, *events)}.values())
            try:
                self.extend(self._chained(events))
            except duckdb.ConstraintException:
                query = f"SELECT id FROM events WHERE {one_of('id', events)}"
                known = {row[0] for row in self._writer.execute(query, [e.id for e in events]).fetchall()}
                events = [event for event in events if event.id not in known]
                self.extend(self._chained(events))
            self.owed.clear()
            return events

    def require_writable(self) -> None:
        if self.loss:
            raise Refusal("ledger_behind", f"{self.loss} Nothing more is recorded until you decide. {LOSS_REMEDY}")
        if not has_room(self.home):
            raise DiskFull(self.home)

    def append_despite_loss(self, event: Event) -> None:
        """Record a loss or a restore, and take the ledger as it now stands."""
        with self._lock:
            self.extend(self._chained([event]))
            write_head(self.head_path, self.head, durable=True)
            self.loss = None

    def extend(self, rows: Sequence[StoredEvent]) -> None:
        """Store rows that already continue the chain."""
        if not rows:
            return
        with self._lock, self.writing():
            if len(rows) <= _FEW:
                insert_few(self._writer, "events", rows)
            else:
                insert_many(self._writer, "events", EVENT_COLUMNS, [row._asdict() for row in rows])
            self.head = self.head.but(seq=rows[-1].seq, digest=rows[-1].digest)
            if not self.loss:
                # The rows are stored, so this must not pass for a failed append. A head that lags is harmless.
                with suppress(OSError):
                    write_head(self.head_path, self.head)

    def adopt_id(self, ledger_id: str) -> None:
        """Make this empty ledger the continuation of an exported one."""
        with self._lock:
            self._writer.execute("UPDATE meta SET value = ? WHERE key = 'ledger_id'", [ledger_id])
            self.head = self.head.but(id=ledger_id)

    def _chained(self, events: Sequence[Event]) -> list[StoredEvent]:
        rows: list[StoredEvent] = []
        for seq, event in enumerate(events, self.head.seq + 1):
            row = StoredEvent(
                seq=seq,
                id=event.id,
                change_id=event.change_id,
                run=event.run,
                task_id=event.task_id,
                attempt_id=event.attempt_id,
                type=event.payload.type,
                version=event.payload.version,
                # A line feed separates the hashed columns, so it may not stand in one.
                actor=json.dumps(event.actor) if "\n" in event.actor else event.actor,
                at=event.at.astimezone(UTC).replace(tzinfo=None),
                payload=canonical_json(event.payload),
                prev_digest=rows[-1].digest if rows else self.head.digest,
            )
            rows.append(row._replace(digest=row.computed_digest()))
        return rows

    def rows(self, after: int = 0, types: Sequence[str] = (), through: int | None = None) -> Iterator[StoredEvent]:
        """A page at a time, or DuckDB would sort the whole ledger in memory."""
        of_type = f"AND {one_of('type', types)}" * bool(types)
        query = f"SELECT * FROM events WHERE seq > ? AND seq <= ? {of_type} ORDER BY seq"
        last = self.head.seq if through is None else through
        for start in range(after, last, _PAGE):
            with self.cursor() as cursor:
                page = cursor.execute(query, [start, min(start + _PAGE, last), *types]).fetchall()
            yield from map(StoredEvent._make, page)

    def events(self, after: int = 0, types: Sequence[str] = ()) -> Iterator[Event]:
        return map(_decoded, self.rows(after, types))


def one_of(column: str, values: Sized) -> str:
    """A condition with a parameter for each value. Unlike a subquery, it can use an index and skip row groups."""
    return f"{column} IN ({', '.join('?' * len(values))})"


def _decoded(row: StoredEvent) -> Event:
    try:
        payload = PAYLOADS[row.type, row.version].model_validate_json(row.payload)
    except (KeyError, ValidationError):
        message = f"Event {row.seq} ({row.type}, version {row.version}) is damaged or from a newer Bobsled."
        raise BobsledError("ledger_damaged", message) from None
    at = row.at.replace(tzinfo=UTC)
    return Event(row.id, row.actor, at, payload, row.change_id, row.run, row.task_id, row.attempt_id)
