"""Replaces secrets with keyed hashes, before anything is written."""

import builtins
import hmac
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

# Anything shorter matches by chance, and its replacements would give it away.
_SHORTEST_SECRET = 4
_SHORTEST_LINE = 16


def spellings(secret: str) -> set[bytes]:
    """The ways a program is likely to print this value."""
    plain = {secret, secret.strip(), *(line for line in secret.splitlines() if len(line) >= _SHORTEST_LINE)}
    plain = {text for text in plain if len(text) >= _SHORTEST_SECRET}
    escaped = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for text in plain for only_ascii in (True, False)}
    nested = {json.dumps(text, ensure_ascii=False)[1:-1] for text in escaped}
    slashed = {text.replace("/", "\\/") for text in escaped}
    quoted = {quote(_encoded(text), safe="") for text in plain}
    return {_encoded(text) for text in plain | escaped | nested | slashed | quoted}


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Redactor:
    """The same secret always gets the same label, so logs can be compared without holding it."""

    def __init__(self, secrets: Mapping[str, str], key: builtins.bytes) -> None:
        self._labels = {
            spelling: f"[redacted:{name}:{hmac.new(key, _encoded(value), 'sha256').hexdigest()[:8]}]".encode()
            for name, value in sorted(secrets.items())
            for spelling in spellings(value)
        }
        longest_first = sorted(self._labels, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)) or b"(?!)")

    def bytes(self, b: builtins.bytes) -> builtins.bytes:
        return self._pattern.sub(lambda found: self._labels[found[0]], b) if self._labels else b

    def text(self, s: str) -> str:
        """Always valid Unicode, even when `s` holds half of a surrogate pair."""
        return self.bytes(_encoded(s)).decode(errors="replace")

    def value(self, value: Any) -> Any:
        """A JSON value with every string in it redacted."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def settle(self, data: builtins.bytes) -> tuple[builtins.bytes, builtins.bytes]:
        """Splits a stream's bytes so far: those that are safe, redacted, and an end that may begin a secret."""
        if not self._labels:
            return data, b""
        cut = min(_start_of_unfinished(data, spelling) for spelling in self._labels)
        for found in self._pattern.finditer(data):
            if found.start() < cut < found.end():
                cut = found.end()
        return self.bytes(data[:cut]), data[cut:]


def _start_of_unfinished(data: bytes, spelling: bytes) -> int:
    start = data.find(spelling[:1], max(0, len(data) - len(spelling) + 1))
    while start >= 0 and not spelling.startswith(data[start:]):
        start = data.find(spelling[:1], start + 1)
    return start if start >= 0 else len(data)


class RedactedStream:
    """Redacts one stream, however it is cut into chunks."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        safe, self._held = self._redactor.settle(self._held + chunk)
        return safe

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self._redactor.bytes(held)
