"""The target's first-parent line, and which of its commits each change arrived in."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from bobsled.contracts.change import Change, Landing
from bobsled.contracts.names import CONFIG_PATH, RECORDS_DIR
from bobsled.git.history import History, Logged
from bobsled.git.mirror import Difference
from bobsled.records.reading import Unreadable, opened, parsed, read_records
from bobsled.records.render import LANDING, RECORDS_BRANCHES

_LONGEST_REBASE = 250


@dataclass(frozen=True)
class Span:
    """Positions on the line. A merge or a squash is one commit, and a rebase is several."""

    change_id: str
    first: int
    last: int

    @property
    def positions(self) -> range:
        return range(self.first, self.last + 1)


def changes_in(difference: Difference) -> list[str]:
    """The changes whose records it touches."""
    return list(dict.fromkeys(path[len(RECORDS_DIR) + 1 :].partition("/")[0] for path in difference.records))


class Timeline:
    def __init__(self, history: History, tip: str, landings: Mapping[str, Landing]) -> None:
        self.history = history
        self.commits = history.line(tip)
        self.position = {commit.id: position for position, commit in enumerate(self.commits)}
        self.branches = history.branches(RECORDS_BRANCHES)
        self._landings = landings

    @cached_property
    def set_up(self) -> int:
        """The first commit with a config or a record. Nothing up to it could have gone through Bobsled."""
        touching = self.history.line(self.commits[-1].id, "--", CONFIG_PATH, RECORDS_DIR)
        return self.position[touching[0].id] if touching else len(self.commits)

    @cached_property
    def _aside(self) -> dict[str, list[str]]:
        return self.history.ancestry(self.branches.values(), without=self.commits[-1].id)

    def behind_records_of(self, change_id: str) -> list[str]:
        """The commits of its records branch that the target lacks, by any parent, the tip first."""
        found, seen = [tip] if (tip := self.branches.get(change_id)) else [], set[str]()
        for commit in found:
            unseen = [parent for parent in self._aside.get(commit, ()) if parent in self._aside and parent not in seen]
            seen.update(unseen)
            found += unseen
        return found

    def touches_records(self, change_id: str, after: str, up_to: str) -> bool:
        """Whether a commit between these two does, if both are on the line."""
        between = range(self.position.get(after, len(self.commits)) + 1, self.position.get(up_to, 0) + 1)
        return any(change_id in changes_in(self.difference(position)) for position in between)

    def since(self, old: str | None) -> range:
        """The positions of `old..tip`."""
        if old is None or old in self.position:
            return range(self.position[old] + 1 if old else 0, len(self.commits))
        count = len(self.history.line(self.commits[-1].id, f"^{old}"))
        return range(len(self.commits) - count, len(self.commits))

    def before(self, position: int) -> Logged | None:
        return self.commits[position - 1] if position else None

    def ids(self, first: int, last: int) -> Iterator[str]:
        """From one position to another, either way."""
        step = 1 if last >= first else -1
        return (self.commits[position].id for position in range(first, last + step, step))

    def difference(self, position: int) -> Difference:
        return self.history.difference(self.before(position), self.commits[position])

    def span(self, change_id: str, position: int) -> Span | None:
        """The landing that the commit is part of, given that it touches this change's records. None: it edits them."""
        if (span := self._as_recorded(change_id)) and position in span.positions:
            return span if self._is_new(span) else None
        span = Span(change_id, position, position)
        return self._as_it_looks(span) if self._is_new(span) else None

    def _is_new(self, span: Span) -> bool:
        base = self.before(span.first)
        had = base is not None and self.history.has_records(base.id, span.change_id)
        return not had and self.history.has_records(self.commits[span.last].id, span.change_id)

    def _as_recorded(self, change_id: str) -> Span | None:
        landing = self._landings.get(change_id)
        branch = None if landing else self.branches.get(change_id)
        if branch and (entry := self.history.record_entries(branch, change_id).get(LANDING)):
            with suppress(Unreadable):
                data = self.history.read({LANDING: entry})[LANDING]
                landing = parsed(LANDING, Landing, opened(LANDING, data).record)
        if landing is None or landing.base not in self.position or landing.commit not in self.position:
            return None
        span = Span(change_id, self.position[landing.base] + 1, self.position[landing.commit])
        return span if span.first == span.last or self._could_be_rebased(span) else None

    def _could_be_rebased(self, span: Span) -> bool:
        return all(
            len(self.commits[position].parents) == 1 and set(changes_in(self.difference(position))) <= {span.change_id}
            for position in span.positions
        )

    def _change_at(self, span: Span) -> Change | None:
        with suppress(Unreadable):
            return read_records(self.history.records(self.commits[span.last].id, span.change_id)).change
        return None

    def _as_it_looks(self, span: Span) -> Span:
        """With no record of the landing, a rebase shows by the trailers of Bobsled's own commits."""
        change = self._change_at(span) if self._could_be_rebased(span) else None
        if change is None or change.lands_on != "github":
            return span
        for position in range(span.last + 1, min(span.last + _LONGEST_REBASE, len(self.commits))):
            if not self._could_be_rebased(Span(span.change_id, position, position)):
                break
            if self.commits[position].claims == span.change_id:
                span = Span(span.change_id, span.first, position)
        # A branch that brought its own diff has commits from before its first record.
        patch = (change := self._change_at(span)) and change.candidate and change.candidate.patch
        for first in range(span.first, max(span.first - _LONGEST_REBASE, 0), -1):
            if not self._could_be_rebased(Span(span.change_id, first, first)):
                break
            if self.history.difference(self.before(first), self.commits[span.last]).patch == patch:
                return Span(span.change_id, first, span.last)
        return span
