"""The console, and the few shapes that every view is made of."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.table import Table
from rich.text import Text as Text

from bobsled.sdk.words import Tone, tone_of
from bobsled.text import inert

STYLES: dict[Tone, str] = {"good": "green", "bad": "red", "waiting": "yellow", "quiet": "dim", "plain": ""}


@cache
def console() -> Console:
    # In a pipe nothing is folded, so that ids and digests can be searched for.
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000)


def text(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text("" if value is None else inert(value), style)


def word(value: str) -> Text:
    """A state, outcome or severity, in its colour."""
    return text(value, STYLES[tone_of(value)])


def line(*parts: object) -> None:
    console().print(Text.assemble(*map(text, parts)), soft_wrap=True)


def heading(title: str) -> None:
    line("\n", text(title, "bold"))


def quote(body: str) -> None:
    """Someone else's words, marked on every line so that they cannot pass for Bobsled's."""
    for row in inert(body).rstrip().split("\n"):
        line(text("│ ", "dim"), row)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, whole: int = 1) -> None:
    """The first `whole` columns are never folded: they hold what people copy."""
    grid = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for position, header in enumerate(headers):
        grid.add_column(text(header), no_wrap=position < whole, overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    console().print(grid)
