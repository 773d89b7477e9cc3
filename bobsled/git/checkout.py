"""A commit's files in a folder. Git reads them only through the mirror and an index that no agent can reach."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bobsled.contracts.base import Record, digest_bytes
from bobsled.git.attributes import NO_CONVERSION, layout_of
from bobsled.git.command import joined, paths_of, run_git

DROPPINGS = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".nox/"),
    *(".venv/", "*.egg-info/", ".coverage", "node_modules/", ".eslintcache", ".DS_Store"),
)
"""What tools leave behind. A repository that wants one of these says so in .gitignore, with a `!` line."""

_TIME_LIMIT_SECONDS = 300


class Baseline(Record):
    """How the folder differed from its commit before any agent or check ran: set-up's doing."""

    submodules: dict[str, str] = {}
    """Those that are checked out, nested ones too, each with its commit."""
    submodule_states: dict[str, str] = {}
    empty_submodules: tuple[str, ...] = ()
    copied: dict[str, str] = {}
    """The user's ignored files, each with its digest. They never enter a commit."""
    made: tuple[str, ...] = ()
    """Untracked files, and folders with a final slash."""
    changed: dict[str, str] = {}
    """Tracked files, each with its stamp."""
    claimed: tuple[str, ...] = ()
    """Files among `made` that an agent has since written by name, through the broker."""

    def made_test(self) -> Callable[[str], bool]:
        """Tells whether an untracked path is one of `made`, or inside one, and not claimed."""
        made, claimed = set(self.made), set(self.claimed)
        return lambda path: (
            path not in claimed and (path in made or any(f"{up}/" in made for up in PurePosixPath(path).parents))
        )


@dataclass(frozen=True)
class Checkout:
    mirror: Path
    commit: str
    folder: Path
    state: Path
    """A git folder for this checkout alone: its index, and the rules by which its files are converted."""

    def git(
        self, *args: str, stdin: bytes = b"", allow: Container[int] = (0,), index: Path | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        env = {
            "GIT_DIR": str(self.state),
            "GIT_OBJECT_DIRECTORY": str(self.mirror / "objects"),
            "GIT_WORK_TREE": str(self.folder),
            "GIT_INDEX_FILE": str(index or self.index),
        }
        return run_git(self.folder, *args, stdin=stdin, env=env, allow=allow, timeout=_TIME_LIMIT_SECONDS)

    @property
    def index(self) -> Path:
        return self.state / "index"

    @property
    def rules(self) -> bytes:
        return (self.state / "info/attributes").read_bytes()

    @property
    def written_at(self) -> int:
        """By the file system's clock. A file whose change time is earlier is as git wrote it."""
        return (self.state / "written").stat().st_ctime_ns

    def submodule(self, path: str, commit: str) -> "Checkout":
        state = self.state / "submodules" / digest_bytes(os.fsencode(path))
        return Checkout(self.mirror, commit, self.folder / path, state)

    def create(self, rules: bytes) -> None:
        for folder in (self.folder, self.state / "refs", self.state / "info"):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.mirror / "config", self.state)
        (self.state / "HEAD").write_text("ref: refs/heads/work\n")
        (self.state / "info/attributes").write_bytes(rules)
        (self.state / "info/exclude").write_text("\n".join((*DROPPINGS, "")))

    def write_files(self) -> None:
        """Only the files that differ from the index are written."""
        self.git("read-tree", "-u", "--reset", self.commit)
        (self.state / "written").write_text(layout_of(self.mirror, self.commit).tree)

    def is_whole(self) -> bool:
        """Whether the commit's files were all written, and none has been given up since."""
        return (self.state / "written").read_text() == layout_of(self.mirror, self.commit).tree

    def give_up_files(self) -> None:
        (self.state / "written").write_text("")

    def settle(self) -> None:
        """Note the files that git calls modified before any run: LFS content, or line ends committed wrongly."""
        if self.rules != NO_CONVERSION or (self.state / "has-lfs").exists():
            (self.state / "unsettled").write_text(json.dumps(self.stamps()))

    def forget_run(self) -> None:
        shutil.rmtree(self.state / "submodules", ignore_errors=True)
        for name in ("unsettled", "has-lfs"):
            (self.state / name).unlink(missing_ok=True)

    def _unsettled(self) -> dict[str, str]:
        file = self.state / "unsettled"
        return json.loads(file.read_bytes()) if file.exists() else {}

    def stored_in_lfs(self, other_rules: bytes) -> set[str]:
        """By this checkout's rules, or by the others."""
        own, paths = self.rules, set[str]()
        if not (with_lfs := {rules for rules in (own, other_rules) if b"filter=lfs" in rules}):
            return paths
        (self.state / "has-lfs").touch()
        try:
            for rules in with_lfs:
                (self.state / "info/attributes").write_bytes(rules)
                paths.update(paths_of(self.git("ls-files", "-z", ":(attr:filter=lfs)")))
        finally:
            (self.state / "info/attributes").write_bytes(own)
        return paths

    def write_repository(self, base: str, borrow_from: str | None) -> None:
        """Give the folder a `.git` of its own. It borrows the objects at `borrow_from`, or else gets a copy."""
        repository = self.folder / ".git"
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
            (repository / folder).mkdir(parents=True)
        files = {
            "HEAD": "ref: refs/heads/work\n",
            "refs/heads/work": f"{self.commit}\n",
            "refs/heads/base": f"{base}\n",
            "config": _config(sha256=len(self.commit) == 64),
            "info/attributes": os.fsdecode(self.rules),
            "info/exclude": "\n".join((*DROPPINGS, "")),
        }
        if borrow_from:
            files["objects/info/alternates"] = f"{borrow_from}\n"
        else:
            tips = f"{self.commit}\n{base}\n".encode()
            run_git(self.mirror, "pack-objects", "--quiet", "--revs", f"{repository}/objects/pack/pack", stdin=tips)
        for name, text in files.items():
            (repository / name).write_bytes(os.fsencode(text))
        # The copy keeps its time, by which git knows which entries it cannot trust.
        shutil.copy2(self.index, repository / "index")
        if unsettled := self._unsettled():
            hide = ("update-index", "-z", "--assume-unchanged", "--stdin")
            self.git(*hide, stdin=joined(unsettled), index=repository / "index")
        if (self.mirror / "shallow").exists():
            shutil.copy(self.mirror / "shallow", repository)

    def touched(self) -> dict[str, str]:
        """The tracked files that may differ from the index, each with git's status letter."""
        fields = paths_of(self.git("diff-files", "-z", "--name-status", "--no-renames", "--ignore-submodules=all"))
        unsettled, found = self._unsettled(), zip(fields[1::2], fields[::2], strict=True)
        return {path: status for path, status in found if path not in unsettled or unsettled[path] != self.stamp(path)}

    def stamps(self) -> dict[str, str]:
        return {path: self.stamp(path) for path in self.touched()}

    def stamp(self, path: str) -> str:
        """Differs after any write to the file."""
        try:
            found = (self.folder / path).lstat()
        except OSError:
            return "absent"
        return f"{found.st_ino}:{found.st_size}:{found.st_ctime_ns}"

    def untracked(self, copied: Iterable[str] = ()) -> tuple[str, ...]:
        """Ignored or not. A folder with nothing tracked in it is one entry, unless a `copied` file is below it."""
        found = paths_of(self.git("ls-files", "-z", "--others", "--directory", "--no-empty-directory"))
        if not (opened := {f"{up}/" for path in copied for up in PurePosixPath(path).parents}.intersection(found)):
            return found
        inside = paths_of(self.git("ls-files", "-z", "--others", "--", *(f":(literal){folder}" for folder in opened)))
        return (*(path for path in found if path not in opened), *inside)

    def submodule_states(self, submodules: Mapping[str, str]) -> dict[str, str]:
        """Each differs after an edit in that submodule, or a new file that it does not ignore."""
        return {path: self._submodule_state(path, commit) for path, commit in submodules.items()}

    def _submodule_state(self, path: str, commit: str) -> str:
        inner = self.submodule(path, commit)
        if not inner.folder.is_dir() or inner.folder.resolve() != self.folder.resolve() / path:
            return "gone"
        new = paths_of(inner.git("ls-files", "-z", "--others", "--exclude-standard"))
        return digest_bytes(json.dumps([inner.stamps(), new]).encode())


def _config(sha256: bool) -> str:
    layout = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256" if sha256 else "bare = false"
    return f"[core]\n{layout}\n[user]\nname = Agent\nemail = agent@bobsled.invalid\n[gc]\nauto = 0\n"
