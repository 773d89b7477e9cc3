"""The ledger file: its version, its two lasting tables, and how an event is hashed."""

import hashlib
import uuid
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from bobsled.errors import BobsledError, Refusal
from bobsled.ledger.room import DiskFull, means_no_room

SCHEMA_VERSION = 1
GENESIS = "0" * 64
NO_EXTENSIONS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}

_CREATE = """
CREATE TABLE meta (key VARCHAR PRIMARY KEY, value VARCHAR NOT NULL);
CREATE TABLE events (
    seq BIGINT PRIMARY KEY, id VARCHAR NOT NULL UNIQUE,
    change_id VARCHAR, run INTEGER, task_id VARCHAR, attempt_id VARCHAR,
    type VARCHAR NOT NULL, version INTEGER NOT NULL, actor VARCHAR NOT NULL, "at" TIMESTAMP NOT NULL,
    payload VARCHAR NOT NULL, prev_digest VARCHAR NOT NULL, digest VARCHAR NOT NULL
);
"""


class StoredEvent(NamedTuple):
    """A row of `events`. `at` is UTC, and `payload` is the exact text that was hashed."""

    seq: int
    id: str
    change_id: str | None
    run: int | None
    task_id: str | None
    attempt_id: str | None
    type: str
    version: int
    actor: str
    at: datetime
    payload: str
    prev_digest: str
    digest: str = ""

    def computed_digest(self) -> str:
        """SHA-256 of every other column, in order, joined by line feeds. DIGEST_SQL must agree."""
        fields = self._replace(at=self.at.isoformat(timespec="microseconds"))[:-1]  # type: ignore[arg-type]
        return hashlib.sha256("\n".join("" if field is None else str(field) for field in fields).encode()).hexdigest()


EVENT_COLUMNS = dict.fromkeys(StoredEvent._fields, "VARCHAR")
"""As text, which DuckDB casts to the table's own types."""
DIGEST_SQL = """sha256(concat_ws(chr(10),
    seq, id, coalesce(change_id, ''), coalesce(run::VARCHAR, ''), coalesce(task_id, ''), coalesce(attempt_id, ''),
    type, version, actor, strftime("at", '%Y-%m-%dT%H:%M:%S.%f'), payload, prev_digest))"""


def check_version(version: int, source: Path) -> None:
    if version > SCHEMA_VERSION:
        raise Refusal(
            "newer_ledger",
            f"{source} has schema version {version}, and this Bobsled reads up to {SCHEMA_VERSION}. Upgrade Bobsled.",
        )


def _create_empty(path: Path) -> None:
    """Under another name: DuckDB would never again open what a full disk or a crash had left half made."""
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    if (log := path.with_name(f"{path.name}.wal")).exists():
        # It belongs to a ledger that was moved away, and may hold that one's newest events.
        log.rename(log.with_name(f"{log.name}.{uuid.uuid4().hex[:8]}"))
    duckdb.connect(partial, config=NO_EXTENSIONS).close()
    partial.replace(path)


def open_database(path: Path) -> tuple[duckdb.DuckDBPyConnection, str]:
    """The connection and the ledger's id. A new file is given its tables."""
    try:
        if not path.exists():
            _create_empty(path)
        connection = duckdb.connect(path, config=NO_EXTENSIONS)
        if not connection.execute("SELECT 1 FROM duckdb_tables() WHERE table_name = 'meta'").fetchone():
            values = f"('schema_version', '{SCHEMA_VERSION}'), ('ledger_id', '{uuid.uuid4().hex}')"
            connection.execute(f"BEGIN; {_CREATE} INSERT INTO meta VALUES {values}; COMMIT")
            path.chmod(0o600)
        meta = dict(connection.execute("SELECT key, value FROM meta").fetchall())
    except duckdb.Error as error:
        if means_no_room(error):
            raise DiskFull(path.parent) from None
        damaged = "If it is damaged, move it and its .wal file away, and run `bobsled ledger import`."
        remedy = f"Close any program that has it open. {damaged}"
        raise BobsledError("ledger", f"Cannot open {path}: {error}\n{remedy}") from None
    try:
        check_version(int(meta["schema_version"]), path)
    except Refusal:
        connection.close()
        raise
    return connection, meta["ledger_id"]
