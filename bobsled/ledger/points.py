"""Metric points. Each batch is a retained Parquet file; polled ones first gather in `unsealed_points`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import duckdb

from bobsled.contracts.metrics import OWN_PREFIXES, OnConflict, PointFile
from bobsled.contracts.views import Row
from bobsled.errors import InvalidInput
from bobsled.ledger.files import Files
from bobsled.ledger.metric_views import MEASURED, METRICS, STORED
from bobsled.ledger.store import Ledger

if TYPE_CHECKING:
    import numpy
    import pyarrow
    from numpy.typing import NDArray

UNSEALED = """
CREATE TABLE IF NOT EXISTS unsealed_points (repository_id VARCHAR, metric VARCHAR, "at" TIMESTAMP, value DOUBLE)
"""
"""Not a cache: a rebuild leaves it alone."""
_FILE = "read_parquet($file, hive_partitioning = false)"
_INCOMING = """
CREATE TEMP TABLE incoming AS
SELECT {metric} AS metric, timestamp AS "at", value, min(position) AS position FROM given GROUP BY ALL
"""
_HELD = f"""
CREATE TEMP TABLE held AS
SELECT metric, "at", value FROM (FROM ({STORED}) WHERE repository_id = ?) SEMI JOIN incoming USING (metric, "at")
"""
_FRESH = 'CREATE TEMP VIEW fresh AS FROM incoming ANTI JOIN held USING (metric, "at", value)'
# A time may have several values. Only if each side has one that the other lacks do they disagree.
_CONFLICTS = """
CREATE TEMP TABLE conflicts AS
SELECT metric, "at", min(old.value) AS held, min(fresh.value) AS given
FROM (FROM held ANTI JOIN incoming USING (metric, "at", value)) old JOIN fresh USING (metric, "at") GROUP BY ALL
"""
_TO_WRITE: dict[OnConflict, str] = {
    "refuse": "fresh",
    "keep": 'fresh ANTI JOIN conflicts USING (metric, "at")',
    "replace": 'incoming SEMI JOIN fresh USING (metric, "at")',
}
_CATALOGUE = f"""
SELECT metric, simulated, count(*), min("at"), max("at"), arg_max(value, "at")
FROM ({METRICS}) WHERE repository_id = ? AND "at" >= ? GROUP BY ALL ORDER BY ALL
"""


class Series(NamedTuple):
    """Oldest first. Points that share a time are in the order in which they came."""

    times: "NDArray[numpy.int64]"
    """Microseconds since 1970, UTC."""
    values: "NDArray[numpy.float64]"


@dataclass(frozen=True)
class Batch:
    parquet: bytes
    points: int
    metrics: frozenset[str]
    conflicts: int = 0


def naive(moment: datetime | None) -> datetime:
    """As the tables hold times. None is before all of them."""
    return (moment or datetime.min.replace(tzinfo=UTC)).astimezone(UTC).replace(tzinfo=None)


def _iso(moment: datetime) -> str:
    return moment.replace(tzinfo=UTC).isoformat()


def load_file(cursor: duckdb.DuckDBPyConnection, files: Files, batch: PointFile) -> None:
    """Add a retained file to the cache. In the same transaction, the points that it sealed stop waiting."""
    if not files.is_intact(batch.file):
        return
    given = {"file": str(files.path(batch.file)), "repository": batch.repository_id}
    for table in ("metric_points", "unsealed_points") if batch.replaces else ("unsealed_points",):
        same = 't.metric = f.metric AND t."at" = f."at"' + " AND t.value = f.value" * (not batch.replaces)
        cursor.execute(f"DELETE FROM {table} t USING {_FILE} f WHERE t.repository_id = $repository AND {same}", given)
    rows = f'SELECT $repository, metric, "at", value, $source FROM {_FILE}'
    cursor.execute(f"INSERT INTO metric_points {rows}", given | {"source": batch.source})


class Points:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def add_unsealed(self, repository_id: str, metric: str, at: datetime, value: float) -> None:
        with self._ledger.cursor() as cursor:
            cursor.execute("INSERT INTO unsealed_points VALUES (?, ?, ?, ?)", [repository_id, metric, naive(at), value])

    def unsealed_since(self) -> dict[str, datetime]:
        """The time of each repository's oldest unsealed point."""
        with self._ledger.cursor() as cursor:
            found = cursor.execute('SELECT repository_id, min("at") FROM unsealed_points GROUP BY ALL').fetchall()
        return {repository_id: at.replace(tzinfo=UTC) for repository_id, at in found}

    def unsealed(self, repository_id: str) -> Batch:
        with self._ledger.cursor() as cursor:
            own = "SELECT *, rowid AS position FROM unsealed_points WHERE repository_id = ?"
            cursor.execute(f"CREATE TEMP TABLE waiting AS {own}", [repository_id])
            return self._batch(cursor, "waiting")

    def news_in(self, repository_id: str, table: "pyarrow.Table", metric: str | None, on_conflict: OnConflict) -> Batch:
        """What a table of `timestamp`, `value` and, without `metric`, a column of that name adds to what is held."""
        import numpy
        import pyarrow

        times = table["timestamp"].cast(pyarrow.timestamp("us"))
        table = table.set_column(0, "timestamp", times).append_column("position", [numpy.arange(len(table))])
        with self._ledger.cursor() as cursor:
            cursor.register("given", table)
            cursor.execute(_INCOMING.format(metric="?::VARCHAR" if metric else "metric"), [metric] if metric else [])
            cursor.execute(_HELD, [repository_id])
            cursor.execute(f"{_FRESH}; {_CONFLICTS}")
            first = cursor.execute("SELECT count(*) OVER (), * FROM conflicts ORDER BY ALL LIMIT 1").fetchone()
            if first and on_conflict == "refuse":
                raise _conflict(*first)
            return self._batch(cursor, _TO_WRITE[on_conflict], conflicts=first[0] if first else 0)

    def _batch(self, cursor: duckdb.DuckDBPyConnection, rows: str, conflicts: int = 0) -> Batch:
        counts = dict(cursor.execute(f"SELECT metric, count(*) FROM {rows} GROUP BY ALL").fetchall())
        with self._scratch_file() as path:
            ordered = f'SELECT metric, "at", value FROM {rows} ORDER BY metric, "at", position'
            cursor.execute(f"COPY ({ordered}) TO ? (FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd)", [str(path)])
            return Batch(path.read_bytes(), sum(counts.values()), frozenset(counts), conflicts)

    @contextmanager
    def _scratch_file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._ledger.path.parent) as folder:
            yield Path(folder, "points.parquet")

    def series(self, repository_id: str, metric: str, since: datetime | None, *, simulated: bool) -> Series:
        measured = f"(SELECT *, change_id AS position FROM ({MEASURED}) WHERE simulated = {simulated})"
        rows = measured if metric.startswith(OWN_PREFIXES) else f"({STORED})"
        query = f"""SELECT epoch_us("at") AS times, value FROM {rows}
            WHERE repository_id = ? AND metric = ? AND "at" >= ? AND value IS NOT NULL ORDER BY "at", position, value"""
        with self._ledger.cursor() as cursor:
            found = cursor.execute(query, [repository_id, metric, naive(since)]).fetchnumpy()
        return Series(found["times"], found["value"])  # type: ignore[arg-type]

    def catalogue(self, repository_id: str, since: datetime | None) -> list[Row]:
        with self._ledger.cursor() as cursor:
            found = cursor.execute(_CATALOGUE, [repository_id, naive(since)]).fetchall()
        return [
            {"name": name, "simulated": simulated, "points": points}
            | {"first_at": _iso(first), "last_at": _iso(last), "last_value": value}
            for name, simulated, points, first, last, value in found
        ]

    def marks_of_measured(self) -> dict[tuple[str, str], int]:
        """For each repository and measurement of Bobsled's own, a number that differs when its points do."""
        query = f"""SELECT repository_id, metric, sum(hash("at", value)) FROM ({MEASURED})
            WHERE value IS NOT NULL GROUP BY ALL"""
        with self._ledger.cursor() as cursor:
            return {(repository_id, metric): mark for repository_id, metric, mark in cursor.execute(query).fetchall()}


def _conflict(count: int, metric: str, at: datetime, held: float, given: float) -> InvalidInput:
    others = f", and it differs at {count - 1:,} more times" * (count > 1)
    return InvalidInput(
        "conflict",
        f"{metric} is {held!r} at {_iso(at)}, but the file says {given!r}{others}. Nothing was imported. "
        "Add `--on-conflict replace` to take the file's values, or `--on-conflict keep` to keep the stored ones.",
    )
