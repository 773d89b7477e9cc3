"""A code owner's acknowledgement of commits that Bobsled did not verify. Each is a branch, so clones have it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import AwareDatetime, Field

from bobsled.contracts.base import Record, digest
from bobsled.contracts.gates import Seat
from bobsled.contracts.identity import Person
from bobsled.contracts.tasks import Text
from bobsled.git.command import run_git, text_of
from bobsled.git.history import History
from bobsled.git.mirror import BOBSLED
from bobsled.records.authority import Authority, authority
from bobsled.records.governing import Governing
from bobsled.records.reading import Unreadable, opened, parsed
from bobsled.records.render import RECORDS_BRANCHES, record_file
from bobsled.records.signatures import Statement, statement

_BRANCHES, _FILE = f"{RECORDS_BRANCHES}adopted/", "adoption.json"


class Adoption(Record):
    commits: tuple[Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")], ...]
    reason: Text
    person: Person
    at: AwareDatetime
    signature: str | None = None

    @property
    def statement(self) -> Statement:
        return statement(self.person, "adoption", commits=self.commits, reason=self.reason)


@dataclass(frozen=True)
class Adopted:
    adoption: Adoption
    authority: Authority


def authority_over(commit: str, before: Governing, adoption: Adoption) -> Authority:
    """By the policy before the commit and all that came with it, so that none of them can appoint its adopter."""
    seat, what = Seat(gate="pr", role="code_owner"), f"The adoption of {commit[:12]}"
    return authority(what, seat, adoption.statement, adoption.signature, adoption.at, lambda: [before])


def _recorded(history: History) -> Iterator[Adoption]:
    for tip in history.branches(_BRANCHES).values():
        # One that cannot be read adopts nothing, so its commits stay breaks.
        with suppress(Unreadable):
            data = history.read(history.entries(tip, _FILE)).get(_FILE, b"")
            yield parsed(_FILE, Adoption, opened(_FILE, data).record)


def adoptions_in(history: History) -> dict[str, list[Adoption]]:
    """By commit, whether they hold or not."""
    found: dict[str, list[Adoption]] = {}
    for adoption in _recorded(history):
        for commit in adoption.commits:
            found.setdefault(commit, []).append(adoption)
    return found


def best_of(adoptions: Iterable[Adoption], commit: str, before: Governing) -> Adopted:
    """One that holds, or failing that, one that does not."""
    judged = (Adopted(adoption, authority_over(commit, before, adoption)) for adoption in adoptions)
    return min(judged, key=lambda adopted: len(adopted.authority.breaks))


def write(history: History, adoption: Adoption) -> str:
    """Returns its branch. No two adoptions share one, so pushing never conflicts."""
    blob = history.git("hash-object", "-w", "--stdin", stdin=record_file("adoption", adoption))
    tree = history.git("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n".encode())
    names = {
        f"GIT_{who}_{key.upper()}": getattr(BOBSLED, key)
        for who in ("AUTHOR", "COMMITTER")
        for key in ("name", "email")
    }
    message = f"Adopt {adoption.commits[-1][:12]}"
    commit = text_of(run_git(history.directory, "--git-dir=.", "commit-tree", "-m", message, tree, env=names))
    branch = f"{_BRANCHES}{digest(adoption)[:12]}"
    history.git("update-ref", f"refs/heads/{branch}", commit, "")
    return branch
