"""The console, and the few shapes that every view is made of. Loading rich's own would slow every command."""

import os
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import click

from bobsled.cli.render.layout import column_widths, folded, width_of
from bobsled.sdk.words import Tone, tone_of
from bobsled.text import inert

STYLES: dict[Tone, str] = {"good": "green", "bad": "red", "waiting": "yellow", "quiet": "dim", "plain": ""}
_GAP, _MARK = "  ", "│ "


class Text(NamedTuple):
    """Made by `text`, and so inert."""

    plain: str
    style: str = ""
    """Any of `bold`, `dim` and a colour, between spaces."""

    def __str__(self) -> str:
        return self.plain


def terminal_width() -> int | None:
    """None in a pipe, where nothing is folded, so that ids and digests can be searched for."""
    if not sys.stdout.isatty():
        return None
    import shutil

    return shutil.get_terminal_size().columns


@cache
def _has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _painted(part: Text) -> str:
    if not (part.plain and part.style and _has_colour()):
        return part.plain
    words = part.style.split()
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    return click.style(part.plain, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def show(rows: Iterable[Iterable[Text]]) -> None:
    """Many lines in one write."""
    grid = "".join(f"{''.join(map(_painted, row))}\n" for row in rows)
    click.echo(grid, nl=False)


def text(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text("" if value is None else inert(value), style)


def word(value: str) -> Text:
    """A state, outcome or severity, in its colour."""
    return text(value, STYLES[tone_of(value)])


def line(*parts: object) -> None:
    show([map(text, parts)])


def heading(title: str) -> None:
    line("\n", text(title, "bold"))


def quote(body: str) -> None:
    """Someone else's words, marked on every line so that they cannot pass for Bobsled's."""
    width = terminal_width()
    rows = folded(inert(body).rstrip(), max(width - len(_MARK), 1) if width else sys.maxsize)
    show((text(_MARK, "dim"), text(row)) for row in rows)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, whole: int = 1) -> None:
    """The first `whole` columns are never folded: they hold what people copy."""
    cells = [[text(header, "dim") for header in headers]] * any(headers) + [list(map(text, row)) for row in rows]
    room = terminal_width()
    plain = ([cell.plain for cell in row] for row in cells)
    widths = column_widths(plain, whole, room and room - len(_GAP) * (len(headers) - 1))
    show(parts for row in cells for parts in _lines_of(row, widths))


def _lines_of(row: list[Text], widths: list[int]) -> Iterable[list[Text]]:
    for pieces in zip_longest(*map(folded, (cell.plain for cell in row), widths), fillvalue=""):
        parts, space = [], ""
        for cell, piece, width in zip(row, pieces, widths, strict=False):
            # Space is written only before something, so no line ends in it.
            if piece:
                parts += [text(space), cell._replace(plain=piece)]
            space = ("" if piece else space) + " " * (width - width_of(piece)) + _GAP
        yield parts
