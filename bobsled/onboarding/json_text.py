"""Edits a JSON file by splicing its text, so that all the rest stays as its author wrote it."""

import json
import re
from dataclasses import dataclass
from typing import Any

from bobsled.onboarding.blocks import error_at, newline_of

Place = tuple[str | int, ...]
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class _Member:
    start: int
    """Of its key, if it has one."""
    value_start: int
    end: int
    value: Any


class JsonText:
    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._newline = newline_of(text)
        self.text = text if text.strip() else "{}" + self._newline
        try:
            json.loads(self.text)
        except json.JSONDecodeError as error:
            remedy = "Correct it; JSON has no comments and no trailing commas."
            raise error_at(name, text, error.pos, f"not valid JSON ({error.msg}). {remedy}") from None
        first = re.search(r'^([ \t]*)"', self.text, re.MULTILINE)
        self._step = first[1] if first else "  "

    def get[T: (list[Any], dict[str, Any])](self, place: Place, kind: type[T]) -> T:
        """The list or object at a place; an empty one if it is absent."""
        if place and isinstance(place[-1], str) and place[-1] not in self.get(place[:-1], dict):
            return kind()
        found = self._find(place)
        if not isinstance(found.value, kind):
            what = f"`{'.'.join(map(str, place))}`" if place else "the file"
            shape = "a list, [...]" if kind is list else "an object, {...}"
            raise error_at(self._name, self.text, found.start, f"{what} must be {shape}. Correct it, or remove it.")
        return found.value

    def append(self, place: tuple[str, ...], item: object) -> None:
        """Add to a list, making it and the objects above it if need be."""
        value: object = [item]
        if place[-1] in self.get(place[:-1], dict):
            self._insert(place, "", item)
            return
        while len(place) > 1 and place[-2] not in self.get(place[:-2], dict):
            place, value = place[:-1], {place[-1]: value}
        self._insert(place[:-1], f"{json.dumps(place[-1])}: ", value)

    def remove(self, place: Place, index: int) -> None:
        """Take an item out of a list, with its comma."""
        holder = self._find(place)
        items = self._members(holder)
        if index:
            self._splice(items[index - 1].end, items[index].end, "")
        elif len(items) > 1:
            self._splice(items[0].start, items[1].start, "")
        else:
            self._splice(holder.value_start, holder.end, "[]")

    def _insert(self, place: Place, label: str, value: object) -> None:
        holder = self._find(place)
        members = list(self._members(holder).values())
        if not members:
            outer = self._newline + self._indent_at(holder.value_start)
            if not place or "\n" in self.text.strip():
                added = self._laid_out(label, value, outer + self._step) + outer
            else:
                added = label + json.dumps(value)
            self._splice(holder.value_start + 1, holder.end - 1, added)
            return
        last = max(members, key=lambda member: member.end)
        if "\n" in self.text[holder.value_start : last.start]:
            added = self._laid_out(label, value, self._newline + self._indent_at(last.start))
        else:
            added = f" {label}{json.dumps(value)}"
        self._splice(last.end, last.end, f",{added}")

    def _laid_out(self, label: str, value: object, margin: str) -> str:
        return f"\n{label}{json.dumps(value, indent=self._step)}".replace("\n", margin)

    def _indent_at(self, offset: int) -> str:
        line_start = self.text.rfind("\n", 0, offset) + 1
        return self.text[line_start : self._past(_INDENT, line_start)]

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]

    def _past(self, pattern: re.Pattern[str], offset: int) -> int:
        return found.end() if (found := pattern.match(self.text, offset)) else offset

    def _value_from(self, offset: int) -> _Member:
        start = self._past(_BETWEEN, offset)
        value, end = json.JSONDecoder().raw_decode(self.text, start)
        return _Member(start, start, end, value)

    def _members(self, holder: _Member) -> dict[str | int, _Member]:
        members: dict[str | int, _Member] = {}
        offset = holder.value_start + 1
        while self._past(_BETWEEN, offset) < holder.end - 1:
            first = self._value_from(offset)
            if isinstance(holder.value, dict):
                key, second = first.value, self._value_from(first.end)
            else:
                key, second = len(members), first
            members[key], offset = _Member(first.start, second.start, second.end, second.value), second.end
        return members

    def _find(self, place: Place) -> _Member:
        found = self._value_from(0)
        for key in place:
            found = self._members(found)[key]
        return found
