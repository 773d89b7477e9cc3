"""The packages that a diff adds or moves to another version, for the person at the pr gate."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from posixpath import basename
from typing import Any

from bobsled.contracts.edits import Edit

_HOLDS_PACKAGES = re.compile(r"dependenc|^requires?(-dev)?$|packages$|^(sources|overrides|resolutions|patch)$", re.I)


def _tables(data: Any, inside: bool = False) -> Iterator[str]:
    """Every entry under a key that holds packages, in the JSON and TOML manifests of any ecosystem."""
    if isinstance(data, list):
        for item in data:
            yield from [item] if inside and isinstance(item, str) else _tables(item, inside)
    elif isinstance(data, dict):
        for key, value in data.items():
            if inside and not isinstance(value, list):
                yield f"{key} {value if isinstance(value, str) else json.dumps(value, default=str)}"
            else:
                yield from _tables(value, inside or bool(_HOLDS_PACKAGES.search(key)))


def _lines(pattern: str) -> Callable[[str], Iterator[str]]:
    return lambda text: (" ".join(found.split()) for found in re.findall(pattern, text, re.MULTILINE))


_READERS: dict[tuple[str, ...], Callable[[str], Iterator[str]]] = {
    ("package.json", "composer.json"): lambda text: _tables(json.loads(text or "{}")),
    ("pyproject.toml", "Cargo.toml", "Pipfile"): lambda text: _tables(tomllib.loads(text)),
    ("requirements*.txt", "requirements*.in"): _lines(r"^[ \t]*(?!--hash)([^#\s][^#\n\\]*)"),
    ("go.mod",): _lines(r"^(?:require|replace)?[ \t]+(\S+ (?:v\d|=>)[^\n]*)"),
    ("Gemfile",): _lines(r"^[ \t]*gem ([^#\n]+)"),
}


def _reader(path: str) -> Callable[[str], Iterator[str]] | None:
    return next((read for names, read in _READERS.items() if any(fnmatch(basename(path), n) for n in names)), None)


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def dependencies_added(edits: Sequence[Edit]) -> tuple[str, ...]:
    added = []
    for edit in edits:
        if read := _reader(edit.path):
            try:
                before, after = (list(read((data or b"").decode("utf-8-sig"))) for data in (edit.before, edit.after))
            except (ValueError, RecursionError):
                before, after = [], ["(it could not be read; look at the diff)"]
            known = set(before)
            added += [f"{edit.path}: {entry}" for entry in dict.fromkeys(after) if entry not in known]
    return tuple(added)
