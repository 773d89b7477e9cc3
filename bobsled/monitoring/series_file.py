"""The one reader of metric files: CSV and JSON Lines.

DuckDB reads a file whose every row is plain. Any other is read row by row, which knows more spellings and can name
the line that is wrong. Both keep the file's order and its duplicates, and leave out rows that have no value.
"""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bobsled.contracts.table_text import JSON_START, require_within
from bobsled.decoding import decoded, read_within, too_large
from bobsled.errors import InvalidInput
from bobsled.limits import LARGEST_PLAIN_SERIES, LARGEST_TABLE, MOST_UNTIDY_POINTS
from bobsled.monitoring import cells, series_layout
from bobsled.monitoring.series_layout import BadLine, Columns

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

_Fetch = Callable[["duckdb.DuckDBPyRelation"], Any]
# Below this many bytes, reading row by row takes less time than importing and starting DuckDB.
_WORTH_DUCKDB = 200_000
_NOT_PLAIN = "error('not plain')"
_UNLESS_PLAIN = "Split it, or make every row plain: commas, and a time and number such as 2026-03-07T14:05:00Z,1250.5."


def read_series(path: Path, metric: str | None = None) -> "pa.Table":
    """`timestamp` (microseconds, UTC), `value` and, if the file names its metrics, `metric`.

    Among several columns of values, `metric` picks one by its header. It never filters rows.
    """
    import pyarrow as pa  # Replay goes without it.

    table = pa.table(_read(path, metric, lambda relation: relation.to_arrow_table()))
    return table.set_column(0, "timestamp", table["timestamp"].cast(pa.timestamp("us", "UTC")))


def read_points(path: Path, metric: str | None = None) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The microseconds and values of one metric: the file's only one, or else the one named."""
    found = _read(path, metric, lambda relation: relation.fetchnumpy(), _WORTH_DUCKDB)
    times, values = np.asarray(found["timestamp"], np.int64), np.asarray(found["value"], np.float64)
    if len(names := set(found.get("metric", ()))) < 2:
        return times, values
    if metric not in names:
        listed = ", ".join(map(repr, sorted(names)[:10]))
        raise InvalidInput("invalid_input", f"{path} holds several metrics ({listed}). Choose one with --metric.")
    wanted = np.asarray(found["metric"], object) == metric
    return times[wanted], values[wanted]


def _read(path: Path, metric: str | None, fetch: _Fetch, smallest_for_duckdb: int = 0) -> Any:
    try:
        if (size := path.stat().st_size) > LARGEST_PLAIN_SERIES:
            raise too_large(path, LARGEST_PLAIN_SERIES, "Split it.")
        if path.is_file() and size >= smallest_for_duckdb and (plain := _plain(path, metric, fetch)) is not None:
            return plain
        text = decoded(path, read_within(path, LARGEST_TABLE, _UNLESS_PLAIN))
        require_within(path, text, MOST_UNTIDY_POINTS, _UNLESS_PLAIN)
        return _row_by_row(text, metric)
    except BadLine as error:
        raise InvalidInput("invalid_input", f"{path}, line {error.line}: {error}") from None
    except OSError as error:
        raise InvalidInput("invalid_input", f"{path}: {error.strerror}. Check the path.") from None


def _row_by_row(text: str, metric: str | None) -> dict[str, list[Any]]:
    if JSON_START.match(text):
        rows, point = list(series_layout.json_rows(text, metric)), "."
    else:
        table = series_layout.table_in(text, metric)
        rows, point = list(series_layout.csv_rows(text, table)), "," if table.delimiter == ";" else "."
    try:
        times = cells.microseconds([time for _, time, _, _ in rows])
        values = cells.numbers([value for _, _, value, _ in rows], point)
    except cells.BadCell as error:
        raise BadLine(rows[error.row][0], str(error)) from None
    kept = [row for row, value in enumerate(values) if value is not None]
    if not kept:
        raise BadLine(rows[0][0] if rows else 1, "the file holds no values. Export it again, with its data.")
    found: dict[str, list[Any]] = {"timestamp": [times[row] for row in kept], "value": [values[row] for row in kept]}
    if any(name for *_, name in rows):
        if unnamed := [rows[row][0] for row in kept if not rows[row][3]]:
            raise BadLine(unnamed[0], "it names no metric, as other lines do. Add the name.")
        found["metric"] = [rows[row][3] for row in kept]
    return found


def _literal(text: str) -> str:
    """Binding a parameter would make DuckDB import pandas."""
    return "'" + text.replace("'", "''") + "'"


def _plain(path: Path, metric: str | None, fetch: _Fetch) -> Any:
    import duckdb

    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = file.read(100_000)
    if "\0" in head or "\ufffd" in head:
        return None
    try:
        str(path.absolute()).encode()
        source = _source(_literal(glob.escape(str(path.absolute()))), head, metric)
        if source is None:
            return None
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as database:
            database.execute("SET enable_progress_bar = false")
            found = fetch(database.sql(source))
    except (BadLine, UnicodeError, duckdb.Error):
        return None
    return found if len(found["value"]) else None


def _source(file: str, head: str, metric: str | None) -> str | None:
    options = "auto_detect = false, hive_partitioning = false, compression = 'uncompressed'"
    if JSON_START.match(head):
        _, first = next(series_layout.json_objects(head, whole=False), (1, {}))
        columns = series_layout.columns_in(1, list(first), metric)
        # A later line may name its metric, though the first does not.
        keys = [*columns.headers, *(series_layout.NAME_KEYS if columns.name is None else ())]
        types = ", ".join(f"{_literal(key)}: 'VARCHAR'" for key in keys)
        aliases = ", ".join(f"c{column}" for column in range(len(keys)))
        rows = f"read_json({file}, format = 'newline_delimited', columns = {{{types}}}, {options}) AS t({aliases})"
        if late := ", ".join(f"c{column}" for column in range(len(columns.headers), len(keys))):
            rows = _plain_unless(f"coalesce({late}) IS NOT NULL", rows)
        # A null may be a key that is spelt another way on this line.
        return _select(rows, columns, str(first[columns.headers[columns.time[0]]]), missing="false")
    table = series_layout.table_in(head, metric)
    row = next(series_layout.csv_rows(head, table), None)
    # Beside semicolons, 1.250 may be over a thousand.
    if row is None or table.delimiter == ";" or table.header_line > 1:
        return None
    types = ", ".join(f"c{column}: 'VARCHAR'" for column in range(len(table.columns.headers)))
    dialect = f"header = true, delim = {_literal(table.delimiter)}, quote = '\"', escape = '\"'"
    rows = f"read_csv({file}, {dialect}, columns = {{{types}}}, {options})"
    value = f"c{table.columns.value}"
    missing = f"{value} IS NULL OR {value} = 'NaN'"
    if table.columns.time != (0,):
        rows = _plain_unless("c0 LIKE '#%'", rows)
    return _select(rows, table.columns, row[1], missing)


def _plain_unless(condition: str, rows: str) -> str:
    return f"(FROM {rows} WHERE CASE WHEN {condition} THEN {_NOT_PLAIN} ELSE true END)"


def _select(rows: str, columns: Columns, first_time: str, missing: str) -> str | None:
    if len(columns.time) > 1 or cells.COMPACT_HOUR.fullmatch(first_time):
        return None
    time, value = f"c{columns.time[0]}", f"c{columns.value}"
    if first_time.isdigit() and len(first_time) in (10, 13):
        unit, (low, high) = 10 ** (len(first_time) - 10), cells.EPOCH_SECONDS
        plain = f"regexp_full_match({time}, '[0-9]+') AND {time}::BIGINT BETWEEN {low * unit} AND {high * unit - 1}"
        micros = f"{time}::BIGINT * {10**6 // unit}"
    else:
        # A cast to TIMESTAMP drops an offset, and one to TIMESTAMPTZ is slow. So the offset is taken off here.
        clock = r"[12]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?(Z|[+-][01]\d:[0-5]\d)?)?"
        plain = f"regexp_full_match({time}, '{clock}')"
        offset = f"({time}[-6:-4]::BIGINT * 60 + ({time}[-6] || {time}[-2:])::BIGINT) * 60000000"
        micros = (
            f"CASE WHEN strlen({time}) > 24 AND {time}[-3] = ':' "
            f"THEN epoch_us({time}[:-7]::TIMESTAMP) - {offset} ELSE epoch_us({time}::TIMESTAMP) END"
        )
    micros = f"CASE WHEN {plain} THEN {micros} ELSE {_NOT_PLAIN} END"
    is_number = f"isfinite({value}::DOUBLE) AND NOT contains({value}, '_')"
    selected = [f"{micros} AS timestamp", f"CASE WHEN {is_number} THEN {value}::DOUBLE ELSE {_NOT_PLAIN} END AS value"]
    if columns.name is not None:
        name = f"nfc_normalize(trim(c{columns.name}))"
        selected.append(
            f"CASE WHEN regexp_full_match({name}, '[\\pL\\pN -~]+') THEN {name} ELSE {_NOT_PLAIN} END AS metric"
        )
    # A row with no value is left out, once its time shows that it is a row.
    return f"SELECT {', '.join(selected)} FROM {rows} WHERE CASE WHEN {missing} THEN ({micros}) < -9e18 ELSE true END"
