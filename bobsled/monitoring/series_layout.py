"""Where a metric file keeps its times, values and names, and its rows as text."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

from bobsled.contracts.table_text import JSON_START, SPREADSHEET_ERROR, NotJson, json_values, words_of

_TIME_WORDS = {"timestamp", "time", "stamp", "date", "datetime", "ts", "t", "at", "epoch", "unix", "when", "ds", "day"}
_TIME_QUALIFIERS = {"utc", "gmt", "iso", "8601", "s", "ms", "us", "ns", "sec", "seconds", "millis", "milliseconds"}
_TIME_QUALIFIERS |= {"created", "recorded", "measured", "observed", "event", "sample"}
_VALUES = ("value", "metric value", "values", "val", "v", "y", "measurement", "reading")
_NAMES = ("metric", "metric name", "name", "series", "series name")
_NOT_A_POINT = 'this is not a JSON object. Write each point as {"timestamp": ..., "value": ...}.'
NAME_KEYS = tuple(name.replace(" ", "_") for name in _NAMES)

Row = tuple[int, str, str, str]
"""A line number, and the time, value and name on it."""


class BadLine(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Columns:
    headers: tuple[str, ...]
    time: tuple[int, ...]
    """One column, or a date and a time of day."""
    value: int
    name: int | None

    def row(self, line: int, cells: Sequence[str]) -> Row:
        time = " ".join(cells[column].strip() for column in self.time)
        name = "" if self.name is None else cells[self.name].strip()
        if not name.isprintable():
            raise BadLine(line, f"the name {name[:60]!r} has a character that does not show. Take it out.")
        return line, time, cells[self.value].strip(), normalize("NFC", name)


@dataclass(frozen=True)
class Table:
    header_line: int
    delimiter: str
    columns: Columns


def _words(header: str) -> str:
    return " ".join(words_of(header))


def _time_columns(names: Sequence[str]) -> tuple[int, ...]:
    words = [set(name.split()) - _TIME_QUALIFIERS for name in names]
    found = [column for column, own in enumerate(words) if own and own <= _TIME_WORDS]
    if stamps := [column for column in found if words[column] in ({"timestamp"}, {"time", "stamp"})]:
        return tuple(stamps)
    return tuple(sorted(found, key=lambda column: words[column] == {"time"}))


def columns_in(line: int, headers: Sequence[str], metric: str | None) -> Columns:
    names = [_words(header) for header in headers]
    time = _time_columns(names)
    if not time:
        raise BadLine(line, "no column holds the time. Start with a header such as `timestamp,value`.")
    if len(time) > 1 and [names[column].split()[0] for column in time] not in (["date", "time"], ["day", "time"]):
        raise BadLine(line, "several columns may hold the time. Name only one of them `timestamp`.")
    name = next((names.index(word) for word in _NAMES if word in names), None)
    others = [c for c, word in enumerate(names) if word and c not in (*time, name) and not word.startswith("unnamed")]
    asked = [column for column in others if metric and names[column] == _words(metric)]
    plain = [_words(re.sub(r"[(\[].*", "", header)) for header in headers]
    usual = next(filter(None, ([column for column in others if plain[column] == word] for word in _VALUES)), None)
    values = asked or usual or others
    if len(values) != 1:
        found = ", ".join(repr(headers[column]) for column in values)
        problem = f"any of {found} may hold the value" if values else "no column holds the value"
        raise BadLine(line, f"{problem}. Name one column `value`.")
    return Columns(tuple(headers), time, values[0], name)


def table_in(text: str, metric: str | None) -> Table:
    """A title may stand above the header, and may even mention a date."""
    candidates = []
    for number, line in enumerate(islice(io.StringIO(text[:100_000], newline=""), 50), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [_words(cell) for cell in cells]
            if sum(map(bool, names)) > 1 and _time_columns(names):
                labels = sum(not name[0].isdigit() for name in names if name)
                candidates.append(((any(n in _VALUES for n in names), labels > 1), number, delimiter, cells))
    _, number, delimiter, cells = max(candidates, key=lambda found: found[0], default=(None, 1, ",", []))
    return Table(number, delimiter, columns_in(number, cells, metric))


def csv_rows(text: str, table: Table) -> Iterator[Row]:
    columns, width = table.columns, len(table.columns.headers)
    needed = max(*columns.time, columns.value, columns.name or 0) + 1
    lines = islice(io.StringIO(text, newline=""), table.header_line, None)
    reader = csv.reader(lines, delimiter=table.delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line = table.header_line + reader.line_num
            if (
                not "".join(cells).strip()
                or _is_comment(cells[0])
                or (cells[0].lstrip("\ufeff"), *cells[1:]) == columns.headers
            ):
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                remedy = f"Quote any cell that holds a {table.delimiter!r}, and remove lines that are not points."
                raise BadLine(line, f"it has {len(cells)} cells, and the header has {width}. {remedy}")
            yield columns.row(line, cells)
    except csv.Error as error:
        raise BadLine(table.header_line + reader.line_num, f"{error}. Check its quotes.") from None


def _is_comment(first: str) -> bool:
    return first.startswith("#") and not SPREADSHEET_ERROR.fullmatch(first)


def json_objects(text: str, whole: bool = True) -> Iterator[tuple[int, dict[str, object]]]:
    """The objects of JSON Lines or of one array, with their lines. Numbers stay as they were written."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    if (opening := JSON_START.match(text)) and opening[1][0] == "[" and whole and not text.rstrip().endswith("]"):
        raise BadLine(text.rstrip().count("\n") + 1, "the list has no closing `]`, so it was cut off. Export it again.")
    try:
        for line, value in json_values(text, decoder, between=",[]"):
            if not isinstance(value, dict):
                raise BadLine(line, _NOT_A_POINT)
            yield line, value
    except NotJson as error:
        raise BadLine(error.line, _NOT_A_POINT) from None


def json_rows(text: str, metric: str | None) -> Iterator[Row]:
    known: dict[tuple[str, ...], Columns] = {}
    for line, item in json_objects(text):
        if (keys := tuple(item)) not in known:
            known[keys] = columns_in(line, keys, metric)
        yield known[keys].row(line, ["" if value is None else str(value) for value in item.values()])
