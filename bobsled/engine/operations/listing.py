"""Listing a repository's effects or incidents, and finding one by the start of its id."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from bobsled.errors import InvalidInput

_RECENT = 20


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


def open_and_recent[T](found: Sequence[T], is_open: Callable[[T], bool]) -> list[T]:
    """`found` is oldest first."""
    return [each for number, each in enumerate(found) if is_open(each) or number >= len(found) - _RECENT]


def named[T: _Identified](found: Iterable[T], prefix: str, noun: str) -> T:
    matching = [each for each in found if each.id.startswith(prefix)]
    if len(matching) != 1:
        problem = f"could be several {noun}s" if matching else f"is no {noun} of this repository"
        raise InvalidInput(f"unknown_{noun}", f"{prefix!r} {problem}. `bobsled {noun}s list` shows their ids.")
    return matching[0]
