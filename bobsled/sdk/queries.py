"""Users' SQL. It runs in their own process, on Arrow copies, so it can neither lock nor alter the ledger."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from math import isfinite
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow

from bobsled.client.transport import Client
from bobsled.errors import InvalidInput
from bobsled.sdk.formulas import without_formulas

_SETTINGS = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


@contextmanager
def executed(client: Client, query: str, parameters: Sequence[object] = ()) -> Iterator[duckdb.DuckDBPyRelation]:
    names = client.call("tables")["tables"]
    words = set(re.findall(r"\w+", query.lower()))
    listing = words & {"tables", "duckdb_tables", "duckdb_views", "duckdb_columns", "information_schema"}
    # Left to itself, DuckDB spills a large query to `.tmp` in the current folder, which is the user's repository.
    with TemporaryDirectory() as spill, duckdb.connect(config={**_SETTINGS, "temp_directory": spill}) as copies:
        for name in names:
            if name in words or listing:
                copies.register(name, pyarrow.ipc.open_stream(client.raw("table", name=name)).read_all())
        try:
            if not (statements := copies.extract_statements(query)):
                raise InvalidInput("sql", f"The query is empty. Select from one of: {', '.join(names)}.")
            for statement in statements[:-1]:
                copies.execute(without_formulas(copies, statement.query, ()))
            # A statement such as COPY gives no rows.
            result = copies.sql(
                without_formulas(copies, statements[-1].query, parameters), params=list(parameters) or None
            )
            yield copies.sql("SELECT NULL AS result LIMIT 0") if result is None else result
        except duckdb.Error as error:
            raise InvalidInput("sql", f"{error}\nThe tables, which are read-only, are: {', '.join(names)}.") from None


def rows(client: Client, query: str) -> list[dict[str, Any]]:
    """The result as JSON values."""
    with executed(client, query) as result:
        table = result.to_arrow_table()
    if repeated := [name for name in table.column_names if table.column_names.count(name) > 1]:
        raise InvalidInput("sql", f"Two columns are named {repeated[0]}. Rename one with AS.")
    try:
        return [{name: _plain(value) for name, value in row.items()} for row in table.to_pylist()]
    except OverflowError:
        raise InvalidInput("sql", "A date is infinite, or outside the years 1 to 9999. Cast it to VARCHAR.") from None


def _plain(value: object) -> object:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if isfinite(value) else None
        case Decimal():
            # DuckDB sums integers into 128-bit decimals, which would otherwise be printed as strings.
            return float(value) if value.as_tuple().exponent else int(value)
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
    from pydantic_core import to_jsonable_python  # Slow to load, and only times, bytes and the like need it.

    return to_jsonable_python(value, bytes_mode="hex", fallback=str)
