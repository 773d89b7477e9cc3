"""Bobsled's own bare copy of a repository. Commits, merges and diffs are made here, where no user setting applies."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched
from pathlib import Path

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.identity import Person
from bobsled.contracts.names import RECORDS_DIR
from bobsled.git.command import GitError, configured, paths_of, run_git, text_of
from bobsled.git.fast_import import counted, identity, message_bytes, quoted
from bobsled.git.lineage import Lineage
from bobsled.git.signing import signed_commit, signs_commits

BOBSLED = Person(name="Bobsled", email="bobsled@localhost")
# An agent's .gitattributes must not hide a diff or rewrite bytes.
_NEUTRAL_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !diff !merge\n"
_CACHED = 1024
# What the user has set for strangers' repositories must not stop a copy of their own into the mirror.
LOCAL_FETCH = (
    *("--git-dir=.", *configured("protocol.file.allow=always", "protocol.version=2", "fetch.fsckObjects=false")),
    *("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow"),
)
DIFF_TREE = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none")
# fast-import would compress a pack, and wait for the disk to hold it, only to take it apart.
_LOOSE = configured("fastimport.unpackLimit=1000000", "core.fsync=-pack", "pack.compression=0")
_UNUSED_FOR = "30.days.ago"


@dataclass(frozen=True)
class Entry:
    mode: str
    object_id: str

    @property
    def is_file(self) -> bool:
        """Not a link, a folder or a submodule."""
        return self.mode.startswith("100")


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: tuple[str, ...]


@dataclass(frozen=True)
class Difference:
    """How two trees differ. Content and records are told apart here, once."""

    patch: str
    content: tuple[str, ...]
    records: tuple[str, ...]


def difference_in(listing: bytes) -> Difference:
    """From `DIFF_TREE`. Names that are not UTF-8 are shown escaped; the patch digest has their exact bytes."""
    changed = {n.decode(errors="backslashreplace"): entry + n for entry, n in batched(listing.split(b"\0")[:-1], 2)}
    content = {path: entry for path, entry in changed.items() if not f"{path}/".startswith(f"{RECORDS_DIR}/")}
    records = tuple(path for path in changed if path not in content)
    return Difference(digest_bytes(b"\0".join(content.values())), tuple(content), records)


def has_whole(mirror: Path, commit: str) -> bool:
    # A fetch that was cut short may have left the commit without its files or parents.
    walk = ("rev-list", "--quiet", "--objects", f"{commit}^{{commit}}", "--not", "--all")
    return run_git(mirror, *walk, allow=(0, 1, 128)).returncode == 0


class Mirror:
    def __init__(self, path: Path, source: Path) -> None:
        self.path = path
        self._source = source
        self._present: set[str] = set()
        self._lineage = Lineage()
        self._fetching = threading.Lock()
        # Answers about commits never change.
        self.difference = lru_cache(_CACHED)(self._difference)
        self.merge_base = lru_cache(_CACHED)(self._merge_base)
        self.content = lru_cache(_CACHED)(self._content)
        self.as_seen = lru_cache(_CACHED)(self._as_seen)
        self.entries = lru_cache(_CACHED)(self._entries)

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        return run_git(self.path, *args, stdin=stdin).stdout

    def fetch(self, commit: str) -> str:
        """Make sure that a commit is here with its history, taking it from the user's repository if need be."""
        with self._fetching:
            if commit in self._present:
                return commit
            if not (attributes := self.path / "info" / "attributes").exists():
                self.path.mkdir(parents=True, exist_ok=True)
                self.git("init", "--bare", "--template=", f"--object-format=sha{1 if len(commit) == 40 else 256}")
                attributes.parent.mkdir(exist_ok=True)
                attributes.write_text(_NEUTRAL_ATTRIBUTES)
            if has_whole(self.path, commit):
                self._present.add(commit)
                return commit
            wanted = (*LOCAL_FETCH, str(self._source), f"+{commit}:refs/fetched")
            # The user's settings say which repositories of other owners are safe to read.
            try:
                run_git(self.path, *wanted, user_config=True)
            except GitError:
                self._refuse_partial_clone()
                raise
            self._present.add(commit)
        return commit

    def _refuse_partial_clone(self) -> None:
        asked = ("config", "--name-only", "--get-regexp", r"^remote\..*\.partialclonefilter$")
        if key := text_of(run_git(self._source, *asked, user_config=True, allow=(0, 1, 128))).partition("\n")[0]:
            remedy = f"Fetch the rest with `git config --unset {key} && git fetch --refetch`."
            raise GitError(
                f"{self._source} is a partial clone, and Bobsled needs its files' history. {remedy}"
            ) from None

    def resolve(self, ref: str) -> str | None:
        return text_of(run_git(self.path, "rev-parse", "--verify", "--quiet", ref, allow=(0, 1))) or None

    def commit(
        self,
        ref: str,
        message: str,
        parents: Sequence[str],
        *,
        tree: str | None = None,
        records: Entry | None = None,
        files: Mapping[str, bytes] | None = None,
        keep_records: bool = True,
        author: Person = BOBSLED,
    ) -> Commit:
        """Commit the first parent's tree, or `tree`, with its records dropped or replaced, and `files` added."""
        script = [b"commit %b\nmark :1\n" % ref.encode()]
        script += [b"author %b now\ncommitter %b now\n" % (identity(author), identity(BOBSLED))]
        script += [counted(message_bytes(message)), b"from %b\n" % parents[0].encode()]
        script += [b"merge %b\n" % parent.encode() for parent in parents[1:]]
        if tree:
            script.append(b'M 040000 %b ""\n' % tree.encode())
        if not keep_records:
            script.append(b"D %b\n" % RECORDS_DIR.encode())
        if records:
            script.append(f"M {records.mode} {records.object_id} {RECORDS_DIR}\n".encode())
        script += [b"M 100644 inline %b\n%b" % (quoted(path), counted(data)) for path, data in (files or {}).items()]
        script.append(b'\nget-mark :1\nls :1 ""\n')
        said = self.git(
            *_LOOSE, "fast-import", "--quiet", "--force", "--date-format=now", stdin=b"".join(script)
        ).split()
        return self._remember(Commit(id=said[0].decode(), tree=said[3].decode()), parents)

    def _remember(self, made: Commit, parents: Sequence[str]) -> Commit:
        self._present.add(made.id)
        self._lineage.add(made.id, made.tree, parents)
        return made

    def tree_of(self, commit: str) -> str:
        return self._lineage.tree_of(commit) or self.git("rev-parse", f"{commit}^{{tree}}").decode().strip()

    def commit_for_user(
        self,
        ref: str,
        message: str,
        parents: Sequence[str],
        *,
        tree: str | None = None,
        files: Mapping[str, bytes] | None = None,
        author: Person = BOBSLED,
    ) -> Commit:
        """As `commit`, for one that is to reach a branch of the user's: it is signed if their git settings say so."""
        if not signs_commits(self._source):
            return self.commit(ref, message, parents, tree=tree, files=files, author=author)
        # `ref` must never name the unsigned one, which recovery would take for Bobsled's newest commit.
        draft = self.commit(f"refs/unsigned/{threading.get_native_id()}", message, parents, tree=tree, files=files)
        signed = signed_commit(self._source, self.path, draft.tree, list(parents), message_bytes(message), author)
        self.git("update-ref", ref, signed)
        return self._remember(Commit(id=signed, tree=draft.tree), parents)

    def compact(self) -> None:
        """Pack loose objects and refs, if there are many. It deletes nothing, and otherwise costs one quick look."""
        self.git("-c", "gc.auto=1000", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet", "--no-prune")

    def collect_garbage(self, needed: Callable[[], Iterable[str]]) -> None:
        """Pack, then delete what is old and leads from no ref, no `needed` object and nothing lately asked for."""
        layout = "--format=%(committerdate:unix) %(refname)"
        scratch = map(bytes.split, self.git("for-each-ref", layout, "refs/content", "refs/unsigned").splitlines())
        stale = (ref for made, ref in scratch if int(made) < time.time() - 86_400)
        self.git("update-ref", "--stdin", stdin=b"".join(b"delete %b\n" % ref for ref in stale))
        self.compact()
        with self._fetching:
            asked = "".join(f"{name}\n" for name in {*needed(), *self._present.copy()}).encode()
            lines = self.git("cat-file", "--batch-check=%(objectname)", stdin=asked).decode().splitlines()
            for answers in (self.content, self.as_seen, self.merge_base):
                answers.cache_clear()
            self._present.clear()
            self._lineage.clear()
            self.git("prune", f"--expire={_UNUSED_FOR}", "--", *(line for line in lines if " " not in line))

    def _content(self, *parents: str) -> Commit:
        """A child of these commits that has the first one's tree, without its records."""
        ref = f"refs/content/{threading.get_native_id()}"
        return self.commit(ref, "Leave out Bobsled's records", parents, keep_records=False)

    def _as_seen(self, commit: str, base: str) -> tuple[str, str]:
        """Both as a workspace has them: no diff between the two, with or without their merge base, shows a record."""
        if self.records_of(base) is None:
            return self.content(commit).id, base
        bare = self.content(base).id
        descends = commit != base and self.contains(commit, base)
        return (self.content(commit, bare) if descends else self.content(commit)).id, bare

    def _entries(self, commit: str, *paths: str, recursive: bool = True) -> dict[str, Entry]:
        lines = paths_of(run_git(self.path, "ls-tree", "-z", *["-r"] * recursive, commit, "--", *paths))
        fields = (line.split("\t", 1) for line in lines)
        return {path: Entry(mode=head.split()[0], object_id=head.split()[2]) for head, path in fields}

    def records_of(self, commit: str) -> Entry | None:
        return self.entries(commit, RECORDS_DIR, recursive=False).get(RECORDS_DIR)

    def read(self, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        """The contents of these files, with one process for them all."""
        if not entries:
            return {}
        output = self.git("cat-file", "--batch", stdin="".join(f"{e.object_id}\n" for e in entries.values()).encode())
        contents, position = {}, 0
        for path in entries:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            contents[path], position = output[start:end], end + 1
        return contents

    def _merge_base(self, first: str, second: str) -> str:
        for later, earlier in ((first, second), (second, first)):
            if self._lineage.was_made_on(later, earlier):
                return earlier
        if base := text_of(run_git(self.path, "merge-base", first, second, allow=(0, 1))):
            return base
        raise GitError(f"{first[:12]} and {second[:12]} share no history. Start the branch from the target branch.")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.merge_base(commit, ancestor) == ancestor

    def merge(self, ours: str, theirs: str) -> Merge:
        for later, earlier in ((ours, theirs), (theirs, ours)):
            if self._lineage.was_made_on(later, earlier):
                return Merge(self.tree_of(later), ())
        arguments = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        done = run_git(self.path, *arguments, allow=(0, 1))
        if not done.stdout:
            raise GitError(f"git merge-tree failed; it needs git 2.38 or later: {os.fsdecode(done.stderr)}")
        tree, *conflicts = paths_of(done)
        # A few conflicts, such as a split folder, name no file.
        return Merge(tree, tuple(conflicts) or ("(a renamed folder)",) * done.returncode)

    def _difference(self, old: str, new: str) -> Difference:
        return difference_in(b"" if old == new else self.git(*DIFF_TREE, old, new))

    def touched(self, old: str, new: str) -> frozenset[str]:
        """Every path that a commit between the two touched, even if a later one put it back."""
        names = self.git("log", "--format=", "--name-only", "--no-renames", "-m", "-z", f"{old}...{new}").split(b"\0")
        return frozenset(name.decode(errors="backslashreplace") for name in names if name)

    def with_conflict_markers(self, old: str, new: str) -> tuple[str, ...]:
        """The files in which a conflict that `merge` marked is still marked."""
        pattern = "-G^(<<<<<<<|>>>>>>>) [0-9a-f]{40}"
        return paths_of(
            run_git(self.path, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", pattern, old, new)
        )

    def authors(self, head: str, *known: str) -> tuple[Person, ...]:
        lines = self.git("log", "--format=%an%x00%ae", head, "--not", *known).decode(errors="replace").split("\n")
        people = (line.split("\0") for line in dict.fromkeys(lines) if line)
        # A rebase copies Bobsled's own commits, and they stay Bobsled's.
        return tuple(Person(name=name, email=email) for name, email in people if email != BOBSLED.email)

    def pack(self, commit: str, known: Sequence[str]) -> bytes:
        """The objects of a commit that its `known` ancestors lack."""
        revisions = "".join(f"{line}\n" for line in (commit, *(f"^{ancestor}" for ancestor in known)))
        hasty = ("--window=0", "--compression=1")
        return self.git("pack-objects", "--revs", "--stdout", "--quiet", *hasty, stdin=revisions.encode())
