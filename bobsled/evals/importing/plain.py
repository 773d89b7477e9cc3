"""The plain table, as CSV, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from bobsled.contracts.table_text import SPREADSHEET_ERROR, NotJson, json_values, words_of
from bobsled.decoding import too_large
from bobsled.evals.importing.rows import (
    AMBIGUOUS,
    IN_PARTS,
    REQUIRED,
    THOUSANDS_POINTS,
    ImportedRow,
    Rows,
    bad_input,
    bare_number,
    either_number,
)
from bobsled.limits import LARGEST_TABLE, MOST_RESULTS

_DELIMITERS = ",;\t|"
_NEEDED = f"A table needs the columns {', '.join(REQUIRED)}."
_ALIASES = {"is_simulated": "simulated"}
_LIKE_SIMULATED = re.compile(r"simul|^(is_)?(sim|mock|mocked|fake|synthetic|dry_run)$")
_ROWS_AT_ONCE = 64
_AMOUNTS = ("cost_usd", "seconds")

_LAST_MARK = re.compile(r"([.,])\d+$")
_MAY_BE_THOUSANDS = re.compile(rf"{AMBIGUOUS.pattern}|{THOUSANDS_POINTS.pattern}|\d+(,\d{{3}}){{2,}}")
_Lines = list[tuple[str, list[str]]]


def _snake_case(header: str) -> str:
    return "_".join(words_of(header))


@lru_cache(maxsize=1024)
def column_name(header: str) -> str:
    """`Cost (USD)` is `cost_usd`, and so are `costUsd` and `Cost ($)`. An unknown column keeps its spelling."""
    name = _snake_case(re.sub(r"(US)?\$", " usd ", header))
    return name if name in ImportedRow.model_fields else _ALIASES.get(name, header.strip())


def _require_columns(place: str, columns: Iterable[str]) -> None:
    names = list(columns)
    if missing := [name for name in REQUIRED if name not in names]:
        raise bad_input(place, f"there is no column {', '.join(missing)}. {_NEEDED}")
    if repeated := [name for name in ImportedRow.model_fields if names.count(name) > 1]:
        raise bad_input(place, f"two columns are named {repeated[0]}. Remove one.")
    # Ignoring it would pass simulated results off as live ones.
    if "simulated" not in names and (alike := [name for name in names if _LIKE_SIMULATED.search(_snake_case(name))]):
        remedy = "If so, name it simulated; if not, remove it."
        raise bad_input(place, f"the column {alike[0]!r} may mark simulated results. {remedy}")


def csv_rows(path: Path, text: str) -> Rows:
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter, columns = _header(lines)
    _require_columns(f"{path}, line {start + 1}", columns)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        body = [(f"{path}, line {start + 1 + reader.line_num}", cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise bad_input(f"{path}, line {start + 1 + reader.line_num}", f"{error}. Check its quotes.") from None
    body = [(place, cells) for place, cells in body if column_name(cells[0]) != columns[0] or _names(cells) != columns]
    body = _without_comments(body, columns[0])
    _require_widths(body, columns, delimiter)
    rows = [(place, dict(zip(columns, cells, strict=False))) for place, cells in body]
    _settle_numbers(rows, delimiter)
    yield from rows


def _without_comments(body: _Lines, first_column: str) -> _Lines:
    """No runner or model starts with `#`, but a task may be `#12`."""

    def is_comment(first: str, *others: str) -> bool:
        if SPREADSHEET_ERROR.fullmatch(first):
            return False
        return first_column in ("runner", "model") or first.startswith("# ") or not "".join(others).strip()

    kept = [(place, cells) for place, cells in body if not (cells[0].startswith("#") and is_comment(*cells))]
    marked = [(place, cells[0]) for place, cells in kept if cells[0].startswith("#")]
    if 0 < len(marked) < len(kept):
        place, cell = marked[0]
        raise bad_input(place, f"it starts with {cell!r}, so it may be a comment. Remove the row, or mend that cell.")
    return kept


def _require_widths(body: _Lines, columns: list[str], delimiter: str) -> None:
    """Some programs leave out empty cells at the end. Among full rows, though, a short one was cut off."""
    needed = max(columns.index(name) for name in REQUIRED if name != "resolved") + 1
    width = max(number for number, name in enumerate(columns, 1) if name)
    mostly_full = 2 * sum(len(cells) >= width for _, cells in body) >= len(body)
    for place, cells in body:
        if len(cells) < (width if mostly_full else needed):
            remedy = f"If it is a result, complete it, with a {delimiter!r} for each empty cell; if not, remove it."
        elif "".join(cells[len(columns) :]).strip():
            remedy = f"Quote any cell that holds a {delimiter!r}, and remove lines that are not results."
        else:
            continue
        raise bad_input(place, f"it has {len(cells)} cells, and the header has {len(columns)}. {remedy}")


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    marked = filter(None, (_LAST_MARK.search(bare_number(cell)) for cell in set(cells)))
    return {found[1] for found in marked if not _MAY_BE_THOUSANDS.fullmatch(found.string)}


def _settle_numbers(rows: list[tuple[str, dict[str, str]]], delimiter: str) -> None:
    """`2,375` and `1.200` are ambiguous alone, but not beside `0,25` in their column or, failing that, their file."""
    shown = {column: _decimal_marks(cells.get(column, "") for _, cells in rows) for column in _AMOUNTS}
    in_file = set().union(*shown.values())
    for column in (*_AMOUNTS, "input_tokens", "output_tokens"):
        marks = shown.get(column) or in_file
        if marks == {"."} or not (marks or delimiter == ";"):
            continue
        for place, cells in rows:
            digits = bare_number(cells.get(column, ""))
            if THOUSANDS_POINTS.fullmatch(digits):
                if marks != {","} and digits.count(".") == 1:
                    raise bad_input(place, f"{column} is {cells[column]!r}: {either_number(digits)}.")
                cells[column] = digits.replace(".", "")
            elif AMBIGUOUS.fullmatch(digits) and shown.get(column) == {","}:
                cells[column] = digits.replace(",", ".")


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


def json_items(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Each value of JSON Lines, or of a JSON array, however it is laid out."""
    try:
        values = list(json_values(text, json.JSONDecoder()))
    except NotJson as error:
        raise bad_input(f"{path}, line {error.last_line}", f"this is not JSON ({error}). Mend it.") from None
    for line, value in values:
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def object_rows(path: Path, objects: list[tuple[str, dict[str, Any]]]) -> Rows:
    names = {key: column_name(key) for key in {key for _, cells in objects for key in cells}}
    _require_columns(str(path), set(names.values()))
    for place, cells in objects:
        named = {names[key]: value for key, value in cells.items()}
        if len(named) < len(cells):
            _require_columns(place, (names[key] for key in cells))
        if "resolved" not in named:
            raise bad_input(place, "it has no resolved, as other rows do. Add it: true, false, or null for no outcome.")
        yield place, named


def parquet_rows(path: Path) -> Rows:
    import pyarrow.parquet  # Slow to load and large, and most control planes never need it.

    try:
        file = pyarrow.parquet.ParquetFile(path)
        names = {name: column_name(name) for name in file.schema_arrow.names}
        _require_columns(str(path), _names(file.schema_arrow.names))
        if file.metadata.num_rows > MOST_RESULTS:
            raise bad_input(str(path), f"it has over {MOST_RESULTS:,} rows. {IN_PARTS}")
        wanted = [name for name, column in names.items() if column in ImportedRow.model_fields]
        blank, number, size = dict.fromkeys(names.values()), 0, 0
        # In small batches, since a file may unpack to any size.
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted):
            if (size := size + batch.nbytes) > LARGEST_TABLE:
                raise too_large(f"{path}, unpacked,", LARGEST_TABLE, IN_PARTS)
            for cells in batch.to_pylist():
                number += 1
                yield f"{path}, row {number}", blank | {names[name]: value for name, value in cells.items()}
    except (pyarrow.ArrowException, OSError) as error:
        raise bad_input(str(path), f"it cannot be read as Parquet ({error}). Write it again.") from None
