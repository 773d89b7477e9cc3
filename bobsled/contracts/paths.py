"""Repository paths and the patterns that name them: a file, a folder or a glob."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def relative_path(text: str) -> str:
    """Normalize a path or pattern, refusing one that could leave the repository."""
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if not text.strip() or text.startswith("/") or ".." in parts or "\0" in text:
        raise ValueError(f"{text!r} must be a path inside the repository, such as src/app.py or src/**")
    return "/".join(parts) or "."


RelativePath = Annotated[str, AfterValidator(relative_path)]

_MATCHING_NOTHING = {
    r"\\|^~/": "write it from the repository's root, with forward slashes",
    r"^!": "a pattern cannot be negated; list what it should match",
    r"\{[^{}]*,[^{}]*\}": "braces are not expanded; give each pattern by itself",
    r"^[\u201c\u201d\u2018\u201e]": "use straight quotes",
    r"^\s|\s$|, |[\u200b\ufeff]": "take out the stray space or comma",
}


def _meant_as_written(pattern: str) -> str:
    """A rule whose pattern can match nothing would pass every change."""
    if remedy := next((remedy for sign, remedy in _MATCHING_NOTHING.items() if re.search(sign, pattern)), None):
        raise ValueError(f"{pattern!r} would match nothing: {remedy}")
    return pattern


WrittenPattern = Annotated[RelativePath, AfterValidator(_meant_as_written)]


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    # Brackets stay literal: web frameworks put them in file names.
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", "**" if pattern == "." else pattern)
    return re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces) + "(?:/.*)?", re.DOTALL)


@lru_cache(maxsize=4096)
def _stems(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.split(r"[*?]", f"{pattern}/".removeprefix("./"))[0] for pattern in patterns)


def may_overlap(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether a pattern of each could name one path. Past a wildcard, they are taken to."""
    ours, theirs = _stems(first), _stems(second)
    return any(stem.startswith(theirs) for stem in ours) or any(stem.startswith(ours) for stem in theirs)


@lru_cache(maxsize=16)
def any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """For a long list that is put to every path of a diff: its `fullmatch` is `matches` in one call."""
    return re.compile("|".join(_compiled(pattern).pattern for pattern in patterns), re.DOTALL)


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names this path or a folder above it."""
    return any(_compiled(pattern).fullmatch(path) for pattern in patterns)
