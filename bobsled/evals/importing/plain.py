"""The plain table, as CSV, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bobsled.evals.importing.rows import AMBIGUOUS, REQUIRED, ImportedRow, Rows, bad_input

_DELIMITERS = ",;\t|"
_NEEDED = f"A table needs the columns {', '.join(REQUIRED)}."


def column_name(header: str) -> str:
    """`Cost (USD)` is `cost_usd`, and so is `costUsd`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def _require_columns(place: str, columns: Iterable[str]) -> None:
    names = list(columns)
    if missing := [name for name in REQUIRED if name not in names]:
        raise bad_input(place, f"there is no column {', '.join(missing)}. {_NEEDED}")
    if repeated := [name for name in ImportedRow.model_fields if names.count(name) > 1]:
        raise bad_input(place, f"two columns are named {repeated[0]}. Remove one.")


def csv_rows(path: Path, text: str) -> Rows:
    """`2,375` is ambiguous alone, but not in a column that also holds `0,25`."""
    rows = list(_cells(path, text))
    for column in ("cost_usd", "seconds"):
        with_comma = [cells for _, cells in rows if re.fullmatch(r"\d+,\d+", cells.get(column, ""))]
        if not all(AMBIGUOUS.fullmatch(cells[column]) for cells in with_comma):
            for cells in with_comma:
                cells[column] = cells[column].replace(",", ".")
    yield from rows


def _cells(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter, columns = _header(lines)
    _require_columns(f"{path}, line {start + 1}", columns)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    needed = max(columns.index(name) for name in REQUIRED if name != "resolved") + 1
    try:
        for cells in reader:
            place, filled = f"{path}, line {start + 1 + reader.line_num}", [cell for cell in cells if cell.strip()]
            is_comment = len(filled) == 1 and filled[0].startswith("#")
            if not filled or is_comment or (column_name(cells[0]) == columns[0] and _names(cells) == columns):
                continue
            if len(cells) < needed or any(cell.strip() for cell in cells[len(columns) :]):
                remedy = f"Quote any cell that holds a {delimiter!r}, and remove lines that are not results."
                raise bad_input(place, f"it has {len(cells)} cells, and the header has {len(columns)}. {remedy}")
            yield place, dict(zip(columns, cells, strict=False))
    except csv.Error as error:
        raise bad_input(f"{path}, line {start + 1 + reader.line_num}", f"{error}. Check its quotes.") from None


def _names(cells: list[str]) -> list[str]:
    return [column_name(cell) for cell in cells]


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line and delimiter that give the most of the required columns. A title may stand above it."""
    candidates = (
        (number, delimiter, _names(next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])))
        for number, line in enumerate(lines[:50])
        for delimiter in _DELIMITERS
    )
    return max(candidates, key=lambda candidate: len(set(candidate[2]) & set(REQUIRED)))


def json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Each value of JSON Lines, or of a JSON array, however it is laid out."""
    decoder, line, end = json.JSONDecoder(), 1, 0
    start, visible = 0, re.compile(r"\S")
    while found := visible.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise bad_input(f"{path}, line {error.lineno}", f"this is not JSON ({error.msg}). Mend it.") from None
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def object_rows(path: Path, objects: list[tuple[str, dict[str, Any]]]) -> Rows:
    names = {key: column_name(key) for key in {key for _, cells in objects for key in cells}}
    _require_columns(str(path), set(names.values()))
    for place, cells in objects:
        yield place, {names[key]: value for key, value in cells.items()}


def parquet_rows(path: Path) -> Rows:
    import pyarrow.parquet  # Slow to load and large, and most control planes never need it.

    try:
        table = pyarrow.parquet.ParquetFile(path).read()
    except (pyarrow.ArrowException, OSError) as error:
        raise bad_input(str(path), f"it cannot be read as Parquet ({error}). Write it again.") from None
    table = table.rename_columns(_names(table.column_names))
    _require_columns(str(path), table.column_names)
    wanted = table.select([name for name in table.column_names if name in ImportedRow.model_fields])
    for number, cells in enumerate(wanted.to_pylist(), 1):
        yield f"{path}, row {number}", cells
