"""A small SVG canvas. A chart needs no script and no font, so it shows in a report, a notebook or a mail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from math import ceil, floor, log10

from bobsled.text import inert_line

WIDTH = 760
BLUE, ORANGE, GREY, INK = "#1f66b3", "#c75b00", "#8a929c", "#1d232b"
_HALO = ' stroke="#fff" stroke-width="4" paint-order="stroke"'


def markup_safe(text: str) -> str:
    return escape(inert_line(text))


@dataclass(frozen=True, repr=False)
class Chart:
    title: str
    svg: str

    def __repr__(self) -> str:
        return f"Chart({self.title!r})"

    def _repr_svg_(self) -> str:
        return self.svg


def page(title: str, style: str, body: str) -> str:
    """One file that runs no script and loads nothing. `body` is markup."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{markup_safe(title)}</title><style>{style}</style></head>\n<body>\n{body}\n</body></html>\n"
    )


def _drawable(value: float) -> float:
    """Near the largest float, a round tick or a span would be infinite."""
    return min(max(value, -1e300), 1e300)


class Scale:
    """Maps values to pixels, between round ticks that span them."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low, high = _drawable(min(values)), _drawable(max(values))
        size = max(abs(low), abs(high))
        # The mean of a constant wavers in its last digit, and no two ticks fit into that.
        span = high - low if high - low > size * 1e-12 else size
        rough = (span if span > 1e-300 else 1) / 6
        unit = 10.0 ** floor(log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first = floor(low / step + 1e-9)
        self.ticks = [step * n for n in range(first, max(ceil(high / step - 1e-9), first + 1) + 1)]
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        share = (_drawable(value) - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start + share * (self.end - self.start)


class Canvas:
    def __init__(self, title: str, height: int) -> None:
        self._title, self._height = title, height
        self._parts = [f'<text x="8" y="20" font-size="14" font-weight="600" fill="{INK}">{markup_safe(title)}</text>']

    def text(self, x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> None:
        place = f'x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
        self._parts.append(f'<text {place} fill="{colour}"{_HALO * (colour != INK)}>{markup_safe(words)}</text>')

    def line(self, points: Sequence[tuple[float, float]], colour: str, width: float = 1.5) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self._parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>')

    def dot(self, x: float, y: float, colour: str, hint: str) -> None:
        place = f'cx="{x:.1f}" cy="{y:.1f}" r="4"'
        self._parts.append(f'<circle {place} fill="{colour}"><title>{markup_safe(hint)}</title></circle>')

    def area(self, points: Sequence[tuple[float, float]], colour: str, opacity: float, hint: str) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        paint = f'fill="{colour}" fill-opacity="{opacity}"'
        self._parts.append(f'<polygon points="{path}" {paint}><title>{markup_safe(hint)}</title></polygon>')

    def x_axis(self, scale: Scale, top: float, bottom: float, spell: Callable[[float], str], name: str) -> None:
        for tick in scale.ticks:
            self.line([(scale(tick), top), (scale(tick), bottom)], "#e3e6ea", 1)
            self.text(scale(tick), bottom + 12, spell(tick), "middle")
        self.text((scale.start + scale.end) / 2, bottom + 30, name, "middle")

    def y_axis(self, scale: Scale, left: float, right: float, spell: Callable[[float], str], name: str) -> None:
        for tick in scale.ticks:
            self.line([(left, scale(tick)), (right, scale(tick))], "#e3e6ea", 1)
            self.text(left - 6, scale(tick), spell(tick), "end")
        self.text(left - 44, scale.end - 18, name)

    def chart(self) -> Chart:
        size = f'viewBox="0 0 {WIDTH} {self._height}" width="{WIDTH}" height="{self._height}"'
        font = 'font-family="system-ui, sans-serif" font-size="12"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} role="img">'
        paper = f'<title>{markup_safe(self._title)}</title><rect width="100%" height="100%" fill="#fff"/>'
        return Chart(self._title, f"{opening}{paper}{''.join(self._parts)}</svg>")
