"""What a mirror remembers of the commits that it made, so that most questions about them need no git."""

from collections.abc import Sequence
from itertools import islice

_MOST_COMMITS = 2048
_NEAREST = 32


class Lineage:
    def __init__(self) -> None:
        self._made: dict[str, tuple[str, tuple[str, ...]]] = {}

    def add(self, commit: str, tree: str, parents: Sequence[str]) -> None:
        if len(self._made) >= _MOST_COMMITS:
            self.clear()
        self._made[commit] = tree, tuple(parents)

    def clear(self) -> None:
        self._made.clear()

    def tree_of(self, commit: str) -> str | None:
        return made[0] if (made := self._made.get(commit)) else None

    def was_made_on(self, commit: str, ancestor: str) -> bool:
        """False proves nothing: only the nearest commits are followed."""
        line = [commit]
        for each in islice(line, _NEAREST):
            line += made[1] if (made := self._made.get(each)) else ()
        return ancestor in line
