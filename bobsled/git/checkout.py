"""A commit's files in a folder. Git reads them only through the mirror and an index that no agent can reach."""

import os
import shutil
import subprocess
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bobsled.contracts.base import Record
from bobsled.git.command import paths_of, run_git

DROPPINGS = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".nox/"),
    *(".venv/", "*.egg-info/", ".coverage", "node_modules/", ".eslintcache", ".DS_Store"),
)
"""What tools leave behind. A repository that wants one of these says so in .gitignore, with a `!` line."""

_LFS_POINTER = b"version https://git-lfs."
_LARGEST_POINTER = 1024
_TIME_LIMIT_SECONDS = 300


class Baseline(Record):
    """How the folder differed from its commit before any agent or check ran: set-up's doing."""

    submodules: tuple[str, ...] = ()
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
    index: Path

    def git(self, *args: str, stdin: bytes = b"", allow: Container[int] = (0,)) -> subprocess.CompletedProcess[bytes]:
        env = {"GIT_DIR": str(self.mirror), "GIT_WORK_TREE": str(self.folder), "GIT_INDEX_FILE": str(self.index)}
        return run_git(self.folder, *args, stdin=stdin, env=env, allow=allow, timeout=_TIME_LIMIT_SECONDS)

    def write_files(self) -> None:
        self.folder.mkdir()
        self.git("read-tree", "-u", "--reset", self.commit)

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
            "info/attributes": "* -text -filter -ident -working-tree-encoding\n",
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
        if (self.mirror / "shallow").exists():
            shutil.copy(self.mirror / "shallow", repository)

    def survey(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The submodules and the Git LFS pointers of a folder that nothing has touched yet."""
        entries = [entry.partition("\t") for entry in paths_of(self.git("ls-files", "-z", "--stage"))]
        submodules = tuple(path for details, _, path in entries if details.startswith("160000"))
        files = [path for details, _, path in entries if details.startswith("100")]
        attributes = (self.folder / path for path in files if path.rpartition("/")[2] == ".gitattributes")
        if not any(b"filter=lfs" in file.read_bytes() for file in attributes):
            return submodules, ()
        return submodules, tuple(path for path in files if _is_pointer(self.folder / path))

    def touched(self) -> dict[str, str]:
        """The tracked files that may differ from the index, each with git's status letter."""
        fields = paths_of(self.git("diff-files", "-z", "--name-status", "--no-renames", "--ignore-submodules=all"))
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def stamps(self) -> dict[str, str]:
        return {path: self.stamp(path) for path in self.touched()}

    def stamp(self, path: str) -> str:
        """Differs after any write to the file."""
        try:
            found = (self.folder / path).lstat()
        except OSError:
            return "absent"
        return f"{found.st_ino}:{found.st_size}:{found.st_ctime_ns}"

    def untracked(self) -> tuple[str, ...]:
        """Ignored or not. A folder with nothing tracked in it is one entry."""
        return paths_of(self.git("ls-files", "-z", "--others", "--directory", "--no-empty-directory"))


def _config(sha256: bool) -> str:
    layout = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256" if sha256 else "bare = false"
    return f"[core]\n{layout}\n[user]\nname = Agent\nemail = agent@bobsled.invalid\n[gc]\nauto = 0\n"


def _is_pointer(file: Path) -> bool:
    return file.stat().st_size < _LARGEST_POINTER and file.read_bytes().startswith(_LFS_POINTER)
