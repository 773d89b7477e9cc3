"""Changes settings in a config's text, keeping its comments, order and layout.

The text is spliced, not loaded and dumped: a dump moves and drops comments, and lays everything out anew.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ruamel.yaml.error import YAMLError

from bobsled.contracts.names import CONFIG_PATH
from bobsled.decoding import decoded
from bobsled.errors import InvalidInput, Refusal
from bobsled.project.yaml_spans import Span, comments, line_start, lines_of, spans, with_entry, without
from bobsled.project.yaml_text import Place, YamlText

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)[A-Za-z_][\w./-]*( [\w./-]+)*", re.ASCII)
_REMEDY = f"Make this edit by hand in {CONFIG_PATH}"


def edited(source: bytes, settings: Mapping[str, Any]) -> bytes:
    """Merge `settings` in. A value of None removes its key."""
    text = decoded(CONFIG_PATH, source)
    plain = text.replace("\r\n", "\n")
    unended = bool(plain) and not plain.endswith("\n")
    editor = _Editor(plain + "\n" * unended)
    wanted = _merged(editor.data(()), dict(settings))
    try:
        editor.change((), wanted)
        faithful = _as_read(editor.data(())) == _as_read(wanted)
    except (YAMLError, InvalidInput, LookupError):
        faithful = False
    if not faithful:
        raise Refusal("config", f"The way that this part of the config is written cannot be edited here. {_REMEDY}.")
    if lost := comments(plain) - comments(editor.text) - editor.removed_comments:
        raise Refusal("config", f"This would lose the comment `{next(iter(lost))}`. {_REMEDY}, or move the comment.")
    result = editor.text.removesuffix("\n" * unended)
    return result.replace("\n", "\r\n" if "\r\n" in text else "\n").encode()


def _merged(old: Any, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    old = old if isinstance(old, dict) else {}
    merged = old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _as_read(value: Any) -> Any:
    """As `YamlText` would give it: every scalar is text, and what is empty is absent."""
    if isinstance(value, dict):
        return {key: read for key, item in value.items() if (read := _as_read(item)) is not None} or None
    if isinstance(value, list):
        return [_as_read(item) for item in value] or None
    return value if value is None or isinstance(value, str) else json.dumps(value)


class _Editor:
    """Each splice moves what follows it, so values are found anew by their place."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.removed_comments: Counter[str] = Counter()
        # Parsing is slow, and the text is looked at many times between splices.
        self._spans = lru_cache(maxsize=1)(spans)
        self._data = lru_cache(maxsize=1)(lambda text: YamlText(CONFIG_PATH, text).data)
        self._is_json = bool(re.match(r'(?:\s|#.*\n)*\{\s*"', text))

    def data(self, place: Place) -> Any:
        found = self._data(self.text)
        for part in place:
            found = found[part]
        return found

    def _span(self, place: Place) -> Span:
        span = self._spans(self.text)
        for part in place:
            if (position := part if isinstance(part, int) else span.position(part)) is None:
                raise KeyError(part)
            span = span.entries[position].value
        return span

    def _splice(self, start: int, end: int, written: str) -> None:
        self.text = self.text[:start] + written + self.text[end:]

    def change(self, place: Place, wanted: Any, *, is_null: bool = False) -> None:
        old: Any = None if is_null else self.data(place)
        if _as_read(old) == _as_read(wanted):
            return
        if (span := self._span(place)).kind == "alias":
            self._write_out(span)
        self._detach(place, whole=False)
        span = self._span(place)
        if span.kind == "mapping" and isinstance(wanted, dict):
            for key in old | wanted:
                if _as_read(old.get(key)) != _as_read(wanted.get(key)):
                    self._change_key(place, key, wanted.get(key))
        elif span.kind == "sequence" and isinstance(wanted, list):
            self._change_items(place, wanted)
        elif not place:
            self.text += "".join(f"{self._top_entry(key, value)}\n" for key, value in wanted.items())
        else:
            self._detach(place, whole=True)
            span = self._span(place)
            quoted = isinstance(wanted, str) and self.text.startswith('"', span.start)
            written = json.dumps(wanted) if quoted else self._written(wanted)
            self._splice(span.start, span.end, " " * (span.start == span.end) + written)

    def _change_key(self, place: Place, key: str, wanted: Any) -> None:
        position = self._span(place).position(key)
        if position is not None and wanted is not None:
            self.change((*place, key), wanted, is_null=key not in self.data(place))
            return
        if position is not None:
            self._remove(place, position)
        span = self._span(place)
        # A key that `<<` brings in is taken away by a null.
        if wanted is not None or key in (self.data(place) if span.kind == "mapping" else ()):
            one_line = place or span.flow
            entry = f"{self._written(key)}: {self._written(wanted)}" if one_line else self._top_entry(key, wanted)
            if span.kind == "mapping":
                self.text = with_entry(self.text, span, len(span.entries), entry)
            else:
                self.change(place, {key: wanted}, is_null=True)

    def _change_items(self, place: Place, wanted: list[Any]) -> None:
        """Items that stay keep their text, and so their comments."""
        new, position = _as_read(wanted) or [], 0
        while position < len(new):
            old = [_as_read(item) for item in self.data(place)[position:]]
            if old and old[0] not in new[position:]:
                if new[position] in old:
                    self._remove(place, position)
                    continue
                self.change((*place, position), wanted[position])
            elif not old or old[0] != new[position]:
                source = position + old.index(new[position]) if new[position] in old else None
                self._insert(place, position, wanted[position], source)
            position += 1
        for extra in reversed(range(len(new), len(self._span(place).entries))):
            self._remove(place, extra)

    def _insert(self, place: Place, position: int, item: Any, moved_from: int | None) -> None:
        span = self._span(place)
        written = "- " * (not span.flow) + self._written(item)
        if moved_from is not None:
            entry = span.entries[moved_from]
            if not span.flow and (lines := lines_of(self.text, entry)):
                indent = self.text[lines[0] : entry.start]
                written = self.text[entry.start : lines[1] - 1].replace(f"\n{indent}", "\n")
            self.text = without(self.text, span, moved_from)
        self.text = with_entry(self.text, self._span(place), position, written)

    def _remove(self, place: Place, position: int) -> None:
        self._detach((*place, position), whole=True)
        span, before = self._span(place), self.text
        self.text = without(before, span, position)
        if lines_of(before, span.entries[position]):
            self.removed_comments += comments(before) - comments(self.text)

    def _detach(self, place: Place, *, whole: bool) -> None:
        """Aliases of a value must not change with it, so each gets a copy."""
        span = self._span(place)
        names = {part.anchor for part in (span.walk() if whole else [span]) if part.kind != "alias"} - {None}

        def is_its_alias(other: Span) -> bool:
            return other.kind == "alias" and other.anchor in names

        while alias := next(filter(is_its_alias, self._spans(self.text).walk()), None):
            self._write_out(alias)

    def _write_out(self, alias: Span) -> None:
        earlier = (s for s in self._spans(self.text).walk() if s.kind != "alias" and s.start < alias.start)
        self._splice(alias.start, alias.end, self._copy([s for s in earlier if s.anchor == alias.anchor][-1]))

    def _copy(self, span: Span) -> str:
        if span.kind in ("scalar", "alias"):
            source = self.text[span.start : span.end]
            fits = span.kind == "alias" or re.fullmatch(r"[\w./~<-]*", source)
            return (source or "null") if fits else self._written(span.value)
        entries = ", ".join(f"{self._copy(e.key) + ': ' if e.key else ''}{self._copy(e.value)}" for e in span.entries)
        return f"{{{entries}}}" if span.kind == "mapping" else f"[{entries}]"

    def _top_entry(self, key: str, value: Any) -> str:
        if not isinstance(value, dict):
            return f"{self._written(key)}: {self._written(value)}"
        blocks = (e.value for e in self._spans(self.text).entries if e.value.kind == "mapping" and not e.value.flow)
        starts = (block.entries[0].start for block in blocks)
        indent = " " * next((start - line_start(self.text, start) for start in starts), 2)
        lines = (f"\n{indent}{self._written(name)}: {self._written(item)}" for name, item in value.items())
        return f"{self._written(key)}:{''.join(lines)}"

    def _written(self, value: Any) -> str:
        """On one line."""
        if isinstance(value, dict):
            return f"{{{', '.join(f'{self._written(key)}: {self._written(item)}' for key, item in value.items())}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._written, value))}]"
        if isinstance(value, str) and _PLAIN.fullmatch(value) and not self._is_json:
            return value
        return json.dumps(value, ensure_ascii=not str(value).isprintable())
