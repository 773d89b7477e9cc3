"""A code owner's acknowledgement of commits that Bobsled did not verify. Each is a branch, so clones have it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, Field

from bobsled.contracts.base import Record, digest
from bobsled.contracts.gates import Seat
from bobsled.contracts.identity import Person
from bobsled.contracts.tasks import Text
from bobsled.git.command import run_git, text_of
from bobsled.git.history import History, Logged, history_of
from bobsled.git.mirror import BOBSLED
from bobsled.records.authority import Authority, authority
from bobsled.records.governing import Policies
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


def authority_over(commit: Logged, adoption: Adoption, policies: Policies) -> Authority:
    """By the policy before the commit, so that a commit cannot appoint the person who adopts it."""
    policy, seat = policies.at(commit.parents[0] if commit.parents else None), Seat(gate="pr", role="code_owner")
    what = f"The adoption of {commit.id[:12]}"
    return authority(what, seat, adoption.statement, adoption.signature, adoption.at, lambda: [policy])


def _recorded(history: History) -> Iterator[Adoption]:
    for tip in history.branches(_BRANCHES).values():
        # One that cannot be read adopts nothing, so its commits stay breaks.
        with suppress(Unreadable):
            data = history.read(history.entries(tip, _FILE)).get(_FILE, b"")
            yield parsed(_FILE, Adoption, opened(_FILE, data)[1])


def adoptions_in(history: History, policies: Policies) -> dict[str, Adopted]:
    """By commit: an adoption that holds, or failing that, one that does not."""
    recorded, found = list(_recorded(history)), dict[str, Adopted]()
    commits = {commit.id: commit for commit in history.commits({c for one in recorded for c in one.commits})}
    for adoption in recorded:
        for commit in (commits[name] for name in adoption.commits if name in commits):
            if commit.id not in found or found[commit.id].authority.breaks:
                found[commit.id] = Adopted(adoption, authority_over(commit, adoption, policies))
    return found


def adopted_commits(repository: Path) -> dict[str, Adoption]:
    """The commits that a code owner has adopted, in a repository that has the records branches."""
    with history_of(repository) as history:
        found = adoptions_in(history, Policies(history))
    return {commit: adopted.adoption for commit, adopted in found.items() if not adopted.authority.breaks}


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
