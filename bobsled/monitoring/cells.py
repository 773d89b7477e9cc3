"""How people spell times and numbers. A column is read as a whole, since one cell can settle how to read the rest."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import isfinite

from bobsled.contracts.table_text import NOTHING

# 1973 to 2286. In seconds, milliseconds, microseconds and nanoseconds, these ranges do not overlap.
EPOCH_SECONDS = (10**8, 10**10)
COMPACT_HOUR = re.compile(r"20[0-2]\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])([0-5]\d)?")
"""2026030714 and 202603071405, which are also seconds or milliseconds since 1970."""
_LONGEST_CELL = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_CLOCK = re.compile(
    r"(?:,?\s+(?:at\s+)?|T)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([AP])\.?M\.?)?"
    r"\s*(?:Z|UTC|GMT)?\s*(?:([+-])(\d{1,2}):?([0-5]\d)?)?(?:\s+UTC)?$",
    re.IGNORECASE,
)
# With hyphens, 26-03-07 may as well start with its year.
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|(?<!-)\d\d)\b")
_WORDY_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBERS = {
    point: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})([{point}]\d*)?([eE][+-]?\d+)?")
    for point, group in (".,", ",.")
}


class BadCell(Exception):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def microseconds(cells: Sequence[str]) -> list[int]:
    """Since 1970, in UTC. A time with no zone is in UTC."""
    if cells and all(map(COMPACT_HOUR.fullmatch, cells)):
        raise BadCell(0, f"{cells[0]!r} could be a date or a count since 1970. Write times as 2026-03-07T14:05:00Z.")
    day_first = _day_first(cells)
    found = []
    for row, cell in enumerate(cells):
        try:
            found.append(_instant(cell, day_first))
        except (ValueError, OverflowError):
            remedy = "Write it as 2026-03-07T14:05:00Z, with an offset such as +01:00, or as seconds since 1970."
            raise BadCell(row, f"{cell[:60]!r} is not a time. {remedy}") from None
    return found


def _day_first(cells: Sequence[str]) -> bool:
    dates = [(row, found) for row, cell in enumerate(cells) if (found := _YEAR_LAST.match(cell))]
    for _, found in dates:
        if max(int(found[1]), int(found[3])) > 12:
            return int(found[1]) > 12
    for row, found in dates:
        if found[2] != "." and int(found[1]) != int(found[3]):
            raise BadCell(row, f"{found[0]!r} could start with the day or the month. Write dates as 2026-03-07.")
    return True


def _instant(cell: str, day_first: bool) -> int:
    if len(cell) > _LONGEST_CELL:
        raise ValueError(cell)
    if re.fullmatch(r"\d{9,}([.,]\d+)?", cell):
        number = Decimal(cell.replace(",", "."))
        for unit in (1, 10**3, 10**6, 10**9):
            if EPOCH_SECONDS[0] * unit <= number < EPOCH_SECONDS[1] * unit:
                return int(number * 10**6 / unit)
        cell = f"{cell[:8]}T{cell[8:]}" if len(cell) == 14 else ""
    elif re.fullmatch(r"\d+[.,]\d+", cell):
        raise ValueError(cell)
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        moment = _spelt_out(cell, day_first)
    # Programs write the years 1 and 9999 for "never".
    if not 1000 <= moment.year < 3000:
        raise ValueError(cell)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def _spelt_out(cell: str, day_first: bool) -> datetime:
    clock = _CLOCK.search(cell)
    day = _day(cell[: clock.start()] if clock else cell, day_first)
    hour, minute, second, fraction, half, sign, hours, minutes = clock.groups("") if clock else [""] * 8
    if half and int(hour) > 12:
        raise ValueError(cell)
    of_day = int(hour) % 12 + 12 * (half.upper() == "P") if half else int(hour or 0)
    parts = of_day, int(minute or 0), int(second or 0), int(fraction[:6].ljust(6, "0"))
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
    return datetime(day.year, day.month, day.day, *parts, tzinfo=UTC) - offset


@lru_cache(maxsize=1024)
def _day(text: str, day_first: bool) -> date:
    spellings: Sequence[str] = _WORDY_DATES
    if found := _YEAR_LAST.fullmatch(text):
        spellings = [f"{'%d %m' if day_first else '%m %d'} {'%Y' if len(found[4]) == 4 else '%y'}"]
    words = " ".join(re.findall(r"[^-/.,\s]+", _FILLER.sub("", text)))
    for spelling in spellings:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).replace(tzinfo=UTC).date()
    raise ValueError(text)


def numbers(cells: Sequence[str], usual_point: str) -> list[float | None]:
    """None is a missing value. `usual_point` is the mark that needs no proof, in this kind of file, to be decimal."""
    bare = [re.sub(r"^[$€£]\s*|\s*[%$€£]$|(?<=\d)[\s'\u2019](?=\d{3})", "", c).replace("\u2212", "-") for c in cells]
    if (row := next((row for row, cell in enumerate(bare) if len(cell) > 10 * _LONGEST_CELL), None)) is not None:
        raise BadCell(row, f"{cells[row][:60]!r} is too long for a number. Round it, or leave it empty.")
    point = _decimal_mark(bare, usual_point)
    pattern, group = _NUMBERS[point], "," if point == "." else "."
    found: list[float | None] = []
    for row, cell in enumerate(bare):
        value = None
        if cell.lower() not in NOTHING:
            with suppress(ValueError):
                value = float(cell.replace(group, "").replace(",", ".")) if pattern.fullmatch(cell) else None
            if value is None or not isfinite(value):
                remedy = f"Write it like 1234{point}5, with no unit, or leave it empty."
                raise BadCell(row, f"{cells[row][:60]!r} is not a finite number. {remedy}")
        found.append(value)
    _require_one_scale(cells, found)
    return found


def _require_one_scale(cells: Sequence[str], values: Sequence[float | None]) -> None:
    if any(cell.endswith("%") for cell in cells):
        for row, (cell, value) in enumerate(zip(cells, values, strict=True)):
            if value and not cell.endswith("%"):
                raise BadCell(row, f"{cell!r} has no %, as other values do. Write them all alike.")


def _decimal_mark(cells: Sequence[str], usual_point: str) -> str:
    """`1,250` is ambiguous alone, but not in a column that also holds `0,5` or `2.75`."""
    unsure = []
    for row, cell in enumerate(cells):
        if _EITHER_WAY.fullmatch(cell):
            unsure.append((row, cell))
        elif len(fitting := [point for point, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]) == 1:
            return fitting[0]
    for row, cell in unsure:
        if cell[-4] != usual_point:
            fraction, whole = cell.replace(",", "."), cell[:-4] + cell[-3:]
            raise BadCell(row, f"{cell!r} could be {fraction} or {whole}. Write {fraction}0 or {whole}.")
    return usual_point
