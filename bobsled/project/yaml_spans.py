"""Where each value stands in YAML text, and how to put one entry in or take one out, touching nothing else."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ruamel.yaml import YAML, events

_COMMA = re.compile(r"(?:\s|#.*\n)*,")
_DASH = re.compile(r"(?:\s|#.*\n|[&!]\S*\s)*-")
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(?:#.*)?\n")


@dataclass
class Span:
    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int
    end: int
    value: str = ""
    anchor: str | None = None
    """The name that it is given or, for an alias, refers to."""
    flow: bool = False
    entries: list["Entry"] = field(default_factory=list)

    def walk(self) -> Iterator["Span"]:
        yield self
        for entry in self.entries:
            yield from entry.key.walk() if entry.key else ()
            yield from entry.value.walk()

    def position(self, key: str) -> int | None:
        return next((n for n, entry in enumerate(self.entries) if entry.key and entry.key.value == key), None)


@dataclass
class Entry:
    start: int
    """Of its key, or of its dash."""
    key: Span | None
    value: Span


def spans(text: str) -> Span:
    stream = iter(YAML(typ="safe", pure=True).parse(text))

    def read(event: events.Event, after: int) -> Span:
        start, end, anchor = event.start_mark.index, event.end_mark.index, getattr(event, "anchor", None)
        if isinstance(event, events.AliasEvent):
            return Span("alias", start, end, anchor=anchor)
        if isinstance(event, events.ScalarEvent):
            if start == end:
                # The parser puts a value that is left out at whatever comes next.
                start = end = after + len(re.split("(?<=[:-])", text[after:end], maxsplit=1)[0])
            return Span("scalar", start, start + len(text[start:end].rstrip()), event.value, anchor)
        is_mapping, flow = isinstance(event, events.MappingStartEvent), bool(getattr(event, "flow_style", False))
        span = Span("mapping" if is_mapping else "sequence", start, start, anchor=anchor, flow=flow)
        while not isinstance(event := next(stream), events.CollectionEndEvent):
            first = read(event, span.end)
            if is_mapping:
                span.entries.append(Entry(first.start, first, read(next(stream), first.end)))
            else:
                dash = None if flow else _DASH.match(text, span.end)
                span.entries.append(Entry(dash.end() - 1 if dash else first.start, None, first))
            span.end = span.entries[-1].value.end
        span.end = event.end_mark.index if flow else span.end
        return span

    first = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
    return read(first, 0) if first else Span("scalar", len(text), len(text))


def comments(text: str) -> Counter[str]:
    outside, position = [], 0
    for span in spans(text).walk():
        if span.kind == "scalar":
            outside.append(text[position : span.start])
            position = span.end
    return Counter(found.strip() for part in (*outside, text[position:]) for found in re.findall("#.*", part))


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def lines_of(text: str, entry: Entry) -> tuple[int, int] | None:
    """Its whole lines, if it shares them with nothing but a comment."""
    start, rest = line_start(text, entry.start), _REST_OF_LINE.match(text, entry.value.end)
    return (start, rest.end()) if rest and not text[start : entry.start].strip() else None


def without(text: str, parent: Span, position: int) -> str:
    entry, later = parent.entries[position], parent.entries[position + 1 :]
    start, end = lines_of(text, entry) or (entry.start, entry.value.end)
    if not parent.flow:
        # A first key may share its line with a dash.
        return text[:start] + text[later[0].start if later and end == entry.value.end else end :]
    if comma := _COMMA.match(text, entry.value.end):
        return text[:start] + (text[end:] if end >= comma.end() else text[comma.end() :].lstrip(" "))
    if position and (comma := _COMMA.match(text, parent.entries[position - 1].value.end)):
        return text[: comma.end() - 1] + text[comma.end() : start].rstrip(" ") + text[end:]
    return text[:start] + text[end:]


def with_entry(text: str, parent: Span, position: int, written: str) -> str:
    """`written` has its dash, if it needs one, and no comma."""
    if not parent.entries:
        return text[: parent.end - 1] + written + text[parent.end - 1 :]
    beside = parent.entries[max(position - 1, 0)]
    end, lines = beside.value.end, lines_of(text, beside)
    if parent.flow and not lines:
        at, written = (end, f", {written}") if position else (beside.start, f"{written}, ")
        return text[:at] + written + text[at:]
    indent = " " * (beside.start - line_start(text, beside.start))
    has_comma = parent.flow and bool(_COMMA.match(text, end))
    line = indent + written.replace("\n", f"\n{indent}") + "," * (has_comma or (parent.flow and not position)) + "\n"
    if position:
        at = text.index("\n", end) + 1
        return text[:end] + "," * (parent.flow and not has_comma) + text[end:at] + line + text[at:]
    # Comments above the first entry stay with it.
    at = line_start(text, beside.start)
    while at and text[(above := line_start(text, at - 1)) : at].lstrip().startswith("#"):
        at = above
    return text[:at] + line + text[at:]
