"""Lends connections to the ledger's file, and bounds what DuckDB keeps of it in memory between uses."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

_KEPT = 32 << 20
_IN_MEMORY = """SELECT sum(memory_usage_bytes),
    sum(memory_usage_bytes) FILTER (tag NOT IN ('BASE_TABLE', 'EXTERNAL_FILE_CACHE')) FROM duckdb_memory()"""


class Connections:
    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._lent = 0

    @contextmanager
    def lend(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            self._lent += 1
        try:
            with self._database.cursor() as cursor:
                yield cursor
        finally:
            with self._lock:
                self._lent -= 1

    def shed_cache(self) -> None:
        """DuckDB keeps every block that it has read or written, up to most of the machine's memory.

        A standing limit would fail large queries, so one is set for an instant, while no query runs.
        """
        with self._lock:
            if self._lent:
                return
            ((held, unwritten),) = self._database.execute(_IN_MEMORY).fetchall()
            if held > (limit := max(_KEPT, unwritten + (_KEPT >> 3))):
                with suppress(duckdb.OutOfMemoryException):
                    self._database.execute(f"SET memory_limit = '{limit}B'")
                self._database.execute("RESET memory_limit")
