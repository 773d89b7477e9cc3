"""Turns a folder that an agent has worked in into a tree, running nothing that the agent left there.

`git add` and `git status` are never used: they enter nested repositories and run their filters.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from bobsled.contracts.attempts import Harvest
from bobsled.git.checkout import DROPPINGS, Baseline, Checkout
from bobsled.git.command import paths_of, text_of

_LARGEST_FILE = 100 << 20
_MOST_REFUSALS = 50


def harvest(checkout: Checkout, baseline: Baseline, secrets: Mapping[str, Collection[bytes]]) -> Harvest:
    """Every process of the run must have ended. `secrets` has each variable's spellings. May be repeated."""
    with TemporaryDirectory(dir=checkout.index.parent) as scratch:
        index, excludes = Path(scratch, "index"), Path(scratch, "excludes")
        shutil.copy2(checkout.index, index)
        excludes.write_text("\n".join(DROPPINGS))
        return _Harvester(replace(checkout, index=index), baseline, secrets).run(excludes)


def disarm(folder: Path) -> set[str]:
    """Make the folder safe for git to read, and return the special files, each now a plain one.

    Git would wait for ever on a FIFO named .gitignore, and pass over a folder that it may not read.
    """
    special, pending = set(), [folder]
    while pending:
        current = pending.pop()
        if not os.access(current, os.R_OK | os.W_OK | os.X_OK):
            current.chmod(stat.S_IRWXU)
        for entry in list(os.scandir(current)):
            if entry.is_dir(follow_symlinks=False):
                if entry.name != ".git" or current != folder:
                    pending.append(Path(entry.path))
            elif not entry.is_file(follow_symlinks=False) and not entry.is_symlink():
                path = Path(entry.path)
                path.unlink()
                path.write_text("# This was a special file.\n")
                special.add(str(path.relative_to(folder)))
    return special


class _Harvester:
    def __init__(self, checkout: Checkout, baseline: Baseline, secrets: Mapping[str, Collection[bytes]]) -> None:
        self._checkout = checkout
        self._baseline = baseline
        self._secrets = secrets
        self._made_by_setup = baseline.made_test()
        self._special = disarm(checkout.folder)

    def run(self, excludes: Path) -> Harvest:
        git = self._checkout.git
        touched = {path: status for path, status in self._checkout.touched().items() if not self._left_by_setup(path)}
        if deleted := [path for path, status in touched.items() if status == "D"]:
            git("update-index", "-z", "--force-remove", "--stdin", stdin=_joined(deleted))
        others = paths_of(git("ls-files", "-z", "--others", f"--exclude-from={excludes}", "--exclude-standard"))
        candidates = [path for path, status in touched.items() if status != "D"]
        candidates += [path for path in others if not self._made_by_setup(path)]
        refused = {path: reason for path in candidates if (reason := self._objection(path))}
        if accepted := [path for path in candidates if path not in refused]:
            added = git("update-index", "-z", "--add", "--replace", "--stdin", stdin=_joined(accepted))
            if added.stderr:
                skipped = set(accepted).difference(paths_of(git("ls-files", "-z")))
                refused |= dict.fromkeys(skipped, "git does not allow this name")
        for submodule in filter(self._was_filled, self._baseline.submodules):
            refused[submodule] = "it is a submodule, whose files cannot be changed from here"
        lines = [f"{os.fsencode(path).decode(errors='replace')}: {reason}" for path, reason in sorted(refused.items())]
        if len(lines) > _MOST_REFUSALS:
            lines[_MOST_REFUSALS:] = [f"and {len(lines) - _MOST_REFUSALS} more"]
        return Harvest(tree=text_of(git("write-tree")), refused=tuple(lines))

    def _left_by_setup(self, path: str) -> bool:
        return path in self._baseline.changed and self._baseline.changed[path] == self._checkout.stamp(path)

    def _was_filled(self, submodule: str) -> bool:
        place = self._checkout.folder / submodule
        return f"{submodule}/" not in self._baseline.made and is_filled(place)

    def _objection(self, path: str) -> str | None:
        file = self._checkout.folder / path
        found = file.lstat()
        if stat.S_ISDIR(found.st_mode):
            return "it is a nested git repository; remove its .git folder"
        if path in self._special:
            return "it is a FIFO, a socket or a device, which git cannot store"
        if found.st_size > _LARGEST_FILE:
            return f"it is larger than {_LARGEST_FILE >> 20} MB"
        if stat.S_ISLNK(found.st_mode):
            if file.name.lower() == ".gitmodules":
                return "git does not allow it to be a symlink"
            target = os.readlink(file)  # noqa: PTH115 (Path.readlink would normalize it)
            if self._escapes(path, target) and os.fsencode(target) != self._committed(path):
                return "it is a symlink that leads out of the repository's files"
            return self._new_secret(path, os.fsencode(target))
        if not found.st_mode & stat.S_IRUSR:
            file.chmod(found.st_mode | stat.S_IRUSR)
        return self._new_secret(path, file.read_bytes()) if self._secrets else None

    def _escapes(self, path: str, target: str) -> bool:
        root = os.path.realpath(self._checkout.folder)
        as_written = os.path.normpath(PurePosixPath(path).parent / target)
        as_followed = os.path.relpath(os.path.realpath(self._checkout.folder / path), root)
        return any(place.split("/")[0].lower() in ("", "..", ".git") for place in (as_written, as_followed))

    def _new_secret(self, path: str, content: bytes) -> str | None:
        """A value that the commit's own version of the file holds just as often is not the agent's doing."""
        for name, spellings in self._secrets.items():
            for spelling in spellings:
                if spelling in content and content.count(spelling) > self._committed(path).count(spelling):
                    return f"it holds the value of {name}"
                if spelling in os.fsencode(path) and not self._committed(path):
                    return f"its name holds the value of {name}"
        return None

    def _committed(self, path: str) -> bytes:
        return self._checkout.git("cat-file", "blob", f"{self._checkout.commit}:{path}", allow=(0, 128)).stdout


def is_filled(submodule: Path) -> bool:
    """Whether a submodule's place holds anything but the empty folder that a checkout leaves."""
    return submodule.is_symlink() or submodule.is_file() or (submodule.is_dir() and any(submodule.iterdir()))


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
