"""The two quick ways to give DuckDB rows from Python without loading Arrow."""

import json
from collections.abc import Mapping, Sequence

import duckdb

_statements: dict[str, duckdb.Statement] = {}


def _parsed(cursor: duckdb.DuckDBPyConnection, query: str) -> duckdb.Statement:
    """Parsing takes a third of the time of a small insert, so each query is parsed once."""
    if query not in _statements:
        (_statements[query],) = cursor.extract_statements(query)
    return _statements[query]


def insert_few(cursor: duckdb.DuckDBPyConnection, table: str, rows: Sequence[Sequence[object]]) -> None:
    places = f"({', '.join('?' * len(rows[0]))})"
    query = _parsed(cursor, f"INSERT INTO {table} VALUES {', '.join([places] * len(rows))}")
    cursor.execute(query, [field for row in rows for field in row])


def insert_many(
    cursor: duckdb.DuckDBPyConnection, table: str, columns: Mapping[str, str], rows: Sequence[Mapping[str, object]]
) -> None:
    """As one JSON text. A column that a row lacks is null, and a key that is no column is ignored."""
    query = _parsed(
        cursor, f"INSERT INTO {table} SELECT unnest(from_json(?, '{json.dumps([columns])}'), max_depth := 2)"
    )
    cursor.execute(query, [json.dumps(rows, default=str)])
