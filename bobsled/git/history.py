"""Reads a repository's history without writing to it, with the same few processes however long it is."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import batched
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from bobsled.contracts.names import POLICY_DIR, RECORDS_DIR
from bobsled.git.command import GitError, run_git, text_of
from bobsled.git.mirror import DIFF_TREE, Difference, Entry, Mirror, difference_in
from bobsled.git.user_repository import not_a_repository

_FOLDER, _SUBMODULE = "40000", "160000"
# So few requests fit in any pipe, so writing them never waits for their answers to be read.
_AT_ONCE = 50
Pipe = Popen[bytes]


@dataclass(frozen=True)
class Logged:
    id: str
    tree: str
    parents: tuple[str, ...]
    author: str
    at: str
    subject: str
    claims: str
    """The change that its Bobsled-Change trailer names. Anyone can write one, so it proves nothing."""


def git_directory(path: Path) -> Path:
    """Of a working copy or a bare repository."""
    done = run_git(path, "rev-parse", "--absolute-git-dir", user_config=True, allow=(0, 128))
    if done.returncode:
        raise not_a_repository(path, done.stderr, "a Git repository", "Run this inside a clone.")
    return Path(text_of(done))


class History:
    def __init__(self, directory: Path, objects: Pipe, differences: Pipe, while_open: ExitStack) -> None:
        self.directory, self._open = directory, while_open
        self._objects, self._differences = objects, differences
        # diff-tree repeats a line that names no object, which marks the end of each answer.
        self._end = f"-{secrets.token_hex(16)}\n".encode()
        self.tree = lru_cache(256)(self._tree)
        # Git reads the whole folder of records to answer either, so each is asked once.
        self.difference, self.folder = cache(self._difference), cache(self._find_records)

    def git(self, *args: str, stdin: bytes = b"", allow: tuple[int, ...] = (0,)) -> str:
        return text_of(run_git(self.directory, "--git-dir=.", *args, stdin=stdin, allow=allow))

    def resolve(self, revision: str) -> str | None:
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return self.git(*arguments, allow=(0, 1, 128)) or None

    def line(self, *revisions: str) -> list[Logged]:
        """The first-parent line, oldest first. `revisions` may end in `--` and paths."""
        layout = "--format=%H%x00%T%x00%P%x00%an <%ae>%x00%cI%x00%s%x00%(trailers:key=Bobsled-Change,valueonly)%x00"
        options = ("--first-parent", "--reverse", "--no-commit-header", layout)
        fields = self.git("rev-list", *options, *revisions)
        return [
            Logged(commit.strip(), tree, tuple(parents.split()), author, at, subject, claims.strip())
            for commit, tree, parents, author, at, subject, claims in batched(fields.split("\0")[:-1], 7)
        ]

    def ancestry(self, tips: Iterable[str], without: str) -> dict[str, list[str]]:
        """The parents of each commit that leads to one of the tips, and not to `without`."""
        asked = "".join(f"{name}\n" for name in (*tips, f"^{without}")).encode()
        rows = map(str.split, self.git("rev-list", "--parents", "--stdin", stdin=asked).splitlines())
        return {commit: parents for commit, *parents in rows}

    def branches(self, prefix: str) -> dict[str, str]:
        """The newest commit of each local or remote branch under a prefix, by the rest of its name."""
        order, layout = ("--sort=-refname", "--sort=committerdate"), "--format=%(objectname) %(refname)"
        listed = self.git("for-each-ref", *order, layout, f"refs/heads/{prefix}", f"refs/remotes/*/{prefix}**")
        rows = (row.split(" ", 1) for row in listed.split("\n") if row)
        return {ref.split(f"/{prefix}", 1)[1]: commit for commit, ref in rows}

    def is_cut_off(self, commit: Logged) -> bool:
        """Whether a shallow clone ends here."""
        return not commit.parents and self._read([commit.id])[0].split(b"\n")[1].startswith(b"parent ")

    def _read(self, names: list[str]) -> list[bytes]:
        pipe, found = self._objects, []
        assert pipe.stdout
        for batch in batched(names, _AT_ONCE):
            self._ask(pipe, "".join(f"{name}\n" for name in batch).encode())
            for name in batch:
                if len(header := pipe.stdout.readline().split()) != 3:
                    raise self._damaged(name)
                found.append(pipe.stdout.read(int(header[2]) + 1)[:-1])
        return found

    def _ask(self, pipe: Pipe, request: bytes) -> None:
        assert pipe.stdin
        pipe.stdin.write(request)
        pipe.stdin.flush()

    def _damaged(self, what: str) -> GitError:
        return GitError(f"{self.directory} lacks {what}. Use a full clone, made with no --filter.")

    def _tree(self, name: str) -> dict[str, Entry]:
        data, width, entries, position = self._read([name])[0], len(name.partition("^")[0]) // 2, {}, 0
        while position < len(data):
            end = data.index(b"\0", position)
            mode, entry = os.fsdecode(data[position:end]).split(" ", 1)
            position = end + 1 + width
            entries[entry] = Entry(mode.lstrip("0"), data[end + 1 : position].hex())
        return entries

    def root(self, commit: str) -> dict[str, Entry]:
        return self.tree(f"{commit}^{{tree}}")

    def find(self, commit: str, path: str) -> Entry | None:
        *folders, name = path.split("/")
        entries = self.root(commit)
        for folder in folders:
            entries = self.tree(found.object_id) if (found := entries.get(folder)) and found.mode == _FOLDER else {}
        return entries.get(name)

    def _walk(self, path: str, entry: Entry | None) -> Iterator[tuple[str, Entry]]:
        if entry and entry.mode == _FOLDER:
            for name, inner in self.tree(entry.object_id).items():
                yield from self._walk(f"{path}/{name}", inner)
        elif entry and entry.mode != _SUBMODULE:
            yield path, entry

    def entries(self, commit: str, *paths: str) -> dict[str, Entry]:
        """The files at or under these paths."""
        return {name: entry for path in paths for name, entry in self._walk(path, self.find(commit, path))}

    def read(self, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        return dict(zip(entries, self._read([entry.object_id for entry in entries.values()]), strict=True))

    def _find_records(self, commit: str, name: str) -> Entry | None:
        # The folder above has an entry for every change ever made, so searching it is left to git.
        pipe = self._objects
        assert pipe.stdout
        if not name.isprintable():
            return None
        self._ask(pipe, os.fsencode(f"{commit}:{RECORDS_DIR}/{name}\n"))
        if not (header := pipe.stdout.readline().split()) or not header[-1].isdigit():
            return None
        pipe.stdout.read(int(header[2]) + 1)
        return Entry(_FOLDER, header[0].decode()) if header[1] == b"tree" else None

    def has_records(self, commit: str, name: str) -> bool:
        return self.folder(commit, name) is not None

    def record_entries(self, commit: str, name: str) -> dict[str, Entry]:
        """The files in one folder of the records, by their paths inside it."""
        return {path[1:]: entry for path, entry in self._walk("", self.folder(commit, name))}

    def records(self, commit: str, name: str) -> dict[str, bytes]:
        return self.read(self.record_entries(commit, name))

    def content(self, commit: str) -> str:
        """The id that the commit's tree has without the records."""
        root, width = dict(self.root(commit)), len(commit)
        if (policy := root.get(POLICY_DIR)) and policy.mode == _FOLDER:
            rest = {n: e for n, e in self.tree(policy.object_id).items() if f"{POLICY_DIR}/{n}" != RECORDS_DIR}
            root[POLICY_DIR] = Entry(_FOLDER, _tree_id(rest, width))
            if not rest:
                del root[POLICY_DIR]
        return _tree_id(root, width)

    @cached_property
    def scratch(self) -> Mirror:
        """For merges, which write objects. It borrows this repository's, and lasts as long as the history is open."""
        path = Path(self._open.enter_context(tempfile.TemporaryDirectory()))
        objects = self.git("rev-parse", "--path-format=absolute", "--git-path", "objects")
        (path / "objects" / "info").mkdir(parents=True)
        (path / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects))
        return Mirror(path, self.directory)

    def _difference(self, old: Logged | None, new: Logged) -> Difference:
        pipe, answer = self._differences, bytearray()
        assert pipe.stdout
        self._ask(pipe, f"{old.tree if old else _tree_id({}, len(new.id))} {new.tree}\n".encode() + self._end)
        while not answer.endswith(self._end):
            if not (more := os.read(pipe.stdout.fileno(), 1 << 16)):
                raise self._damaged(f"part of {new.id}")
            answer += more
        if answer == self._end:
            raise self._damaged(f"the tree of {new.id}, or of its parent")
        return difference_in(bytes(answer).removesuffix(self._end).partition(b"\n")[2])


def _tree_id(entries: Mapping[str, Entry], width: int) -> str:
    body = b"".join(os.fsencode(f"{e.mode} {name}\0") + bytes.fromhex(e.object_id) for name, e in entries.items())
    return hashlib.new("sha1" if width == 40 else "sha256", b"tree %d\0%b" % (len(body), body)).hexdigest()


@contextmanager
def history_of(path: Path) -> Iterator[History]:
    directory = git_directory(path)
    # None of the user's settings applies, no object is replaced, and nothing is fetched.
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": ""}
    git = ("git", "--git-dir=.", "--no-replace-objects", "-c", "core.fsmonitor=false")
    commands = (("cat-file", "--batch"), (*DIFF_TREE, "--stdin"))
    with ExitStack() as stack:
        pipes = (
            Popen([*git, *command], cwd=directory, env=env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            for command in commands
        )
        objects, differences = map(stack.enter_context, pipes)
        yield History(directory, objects, differences, stack)
