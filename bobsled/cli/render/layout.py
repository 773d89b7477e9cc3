"""Fitting a table's text into a terminal's columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

_NARROWEST = 8


def width_of(line: str) -> int:
    """In columns: a Chinese character or an emoji takes two, and an accent none."""
    if line.isascii():
        return len(line)
    from rich.cells import cell_len

    return cell_len(line)


def _lines(cell: str) -> list[str]:
    return cell.expandtabs().split("\n")


def column_widths(rows: Iterable[Sequence[str]], whole: int, room: int | None) -> list[int]:
    """The widest columns give way first, and the first `whole` never do. What still does not fit runs over."""
    columns = zip_longest(*rows, fillvalue="")
    widths = [max(width_of(line) for cell in column for line in _lines(cell)) for column in columns]
    if room is None:
        return widths
    fixed, rest = widths[:whole], widths[whole:]
    fitting = (cap for cap in range(room, _NARROWEST, -1) if sum(fixed) + sum(min(w, cap) for w in rest) <= room)
    cap = next(fitting, _NARROWEST)
    return fixed + [min(width, cap) for width in rest]


def folded(cell: str, width: int) -> Iterator[str]:
    """Its lines, broken between words where that is possible."""
    for line in _lines(cell):
        if width_of(line) <= width:
            yield line
            continue
        piece = ""
        for word in re.findall(r"\S+| ", re.sub(r"\s", " ", line)):
            for unit in (word,) if width_of(word) <= width else word:
                if width_of(piece + unit) <= width:
                    piece += unit
                else:
                    yield piece.rstrip()
                    piece = unit.lstrip()
        yield from [piece.rstrip()] * bool(piece.strip())
