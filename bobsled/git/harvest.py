"""Turns a folder that an agent has worked in into a tree, running nothing that the agent left there.

`git add` and `git status` are never used: they enter nested repositories and run their filters.
"""

import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from bobsled.contracts.attempts import Harvest
from bobsled.contracts.base import digest_bytes
from bobsled.git import lfs
from bobsled.git.checkout import Baseline, Checkout
from bobsled.git.command import joined, paths_of, text_of
from bobsled.limits import LARGEST_HARVESTED_FILE, in_mb

_MOST_REFUSALS = 50
_LONGEST_COINCIDENCE = 32
_ENCRYPTS = re.compile("crypt|sops|secret|agenix|vault", re.IGNORECASE)


def harvest(
    checkout: Checkout, baseline: Baseline, secrets: Mapping[str, Collection[bytes]], store: Callable[[], lfs.Store]
) -> Harvest:
    """Every process of the run must have ended. `secrets` has each variable's spellings. May be repeated."""
    with TemporaryDirectory(dir=checkout.state.parent) as scratch:
        index = Path(scratch, "index")
        shutil.copy2(checkout.index, index)
        return _Harvester(checkout, index, baseline, secrets, store).run()


def disarm(folder: Path) -> set[str]:
    """Make the folder safe for git to read, and return the special files, each now a plain one.

    Git would wait for ever on a FIFO named .gitignore, and pass over a folder that it may not read.
    """
    special, pending = set(), [folder]
    while pending:
        current = pending.pop()
        # By its mode, since root may enter any folder but root's sandbox may not.
        if ~current.stat().st_mode & stat.S_IRWXU:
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
    def __init__(
        self,
        checkout: Checkout,
        index: Path,
        baseline: Baseline,
        secrets: Mapping[str, Collection[bytes]],
        store: Callable[[], lfs.Store],
    ) -> None:
        self._checkout = checkout
        self._git = partial(checkout.git, index=index)
        self._baseline = baseline
        self._secrets = secrets
        self._store = cache(store)
        self._made_by_setup = baseline.made_test()
        self._copies = {digest: path for path, digest in baseline.copied.items()}
        self._special = disarm(checkout.folder)

    def run(self) -> Harvest:
        git, baseline = self._git, self._baseline
        touched = {path: status for path, status in self._checkout.touched().items() if not self._left_by_setup(path)}
        if deleted := [path for path, status in touched.items() if status == "D"]:
            git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(deleted))
        others = paths_of(git("ls-files", "-z", "--others", "--exclude-standard"))
        candidates = [path for path, status in touched.items() if status != "D"]
        candidates += [path for path in others if not self._made_by_setup(path) and path not in baseline.copied]
        filters = self._attribute("filter", candidates)
        refused = {path: reason for path in candidates if (reason := self._objection(path, filters.get(path, "")))}
        accepted = [path for path in candidates if path not in refused]
        large = {path for path in accepted if filters.get(path) == "lfs" and self._has_content(path)}
        refused |= self._add([path for path in accepted if path not in large])
        self._add_pointers(large)
        if accepted:
            listed = set(git("ls-files", "-z").stdout.split(b"\0"))
            skipped = [path for path in accepted if os.fsencode(path) not in listed]
            refused = dict.fromkeys(skipped, "git does not allow this name") | refused
        states = self._checkout.submodule_states(baseline.submodules)
        edited = [path for path, state in states.items() if state != baseline.submodule_states.get(path)]
        for submodule in (*edited, *filter(self._was_filled, baseline.empty_submodules)):
            refused[submodule] = "it is a submodule, whose files cannot be changed from here"
        lines = [f"{os.fsencode(path).decode(errors='replace')}: {reason}" for path, reason in sorted(refused.items())]
        if len(lines) > _MOST_REFUSALS:
            lines[_MOST_REFUSALS:] = [f"and {len(lines) - _MOST_REFUSALS} more"]
        return Harvest(tree=text_of(git("write-tree")), refused=tuple(lines))

    def _attribute(self, name: str, paths: list[str]) -> dict[str, str]:
        """The values that the target's rules give to these paths."""
        if f"{name}=".encode() not in self._checkout.rules:
            return {}
        said = self._git("check-attr", "-z", "--stdin", name, stdin=joined(paths)).stdout.split(b"\0")
        values = zip(map(os.fsdecode, said[::3]), map(os.fsdecode, said[2::3]), strict=False)
        return {path: value for path, value in values if value not in ("unspecified", "unset", "set")}

    def _add(self, paths: list[str]) -> dict[str, str]:
        """Returns the files that are not in the encoding that the rules ask for. One would stop all the others."""
        encodings, add = self._attribute("working-tree-encoding", paths), ("update-index", "-z", "--add", "--replace")
        plain = [path for path in paths if path not in encodings]
        if plain:
            self._git(*add, "--stdin", stdin=joined(plain))
        return {
            path: f".gitattributes says that it is in {encoding}, and it is not"
            for path, encoding in encodings.items()
            if self._git(*add, "--stdin", stdin=joined([path]), allow=(0, 128)).returncode
        }

    def _has_content(self, path: str) -> bool:
        file = self._checkout.folder / path
        return not file.is_symlink() and file.stat().st_size > 0 and not lfs.pointed_at(file)

    def _add_pointers(self, paths: Iterable[str]) -> None:
        for path in paths:
            file = self._checkout.folder / path
            blob = text_of(self._git("hash-object", "-w", "--stdin", stdin=self._store().keep(file)))
            mode = "100755" if file.stat().st_mode & stat.S_IXUSR else "100644"
            self._git("update-index", "-z", "--replace", "--index-info", stdin=joined([f"{mode} {blob}\t{path}"]))

    def _left_by_setup(self, path: str) -> bool:
        return path in self._baseline.changed and self._baseline.changed[path] == self._checkout.stamp(path)

    def _was_filled(self, submodule: str) -> bool:
        place = self._checkout.folder / submodule
        return f"{submodule}/" not in self._baseline.made and is_filled(place)

    def _objection(self, path: str, filter_name: str) -> str | None:
        file = self._checkout.folder / path
        found = file.lstat()
        if stat.S_ISDIR(found.st_mode):
            return "it is a nested git repository; remove its .git folder"
        if path in self._special:
            return "it is a FIFO, a socket or a device, which git cannot store"
        if found.st_size > LARGEST_HARVESTED_FILE and filter_name != "lfs":
            return f"it is larger than {in_mb(LARGEST_HARVESTED_FILE)}"
        if stat.S_ISLNK(found.st_mode):
            if file.name.lower() == ".gitmodules":
                return "git does not allow it to be a symlink"
            target = os.readlink(file)  # noqa: PTH115 (Path.readlink would normalize it)
            if self._escapes(path, target) and os.fsencode(target) != self._committed(path):
                return "it is a symlink that leads out of the repository's files"
            return self._new_secret(path, os.fsencode(target))
        if not found.st_mode & stat.S_IRUSR:
            file.chmod(found.st_mode | stat.S_IRUSR)
        if _ENCRYPTS.search(filter_name):
            return f"the filter {filter_name} is meant to encrypt it, and Bobsled runs no filter"
        if filter_name == "lfs" and (digest := lfs.pointed_at(file)) and not self._store().has(digest):
            return "it is a Git LFS pointer to content that is not here; write the content itself"
        if not self._secrets and not self._copies:
            return None
        content = file.read_bytes()
        return self._new_secret(path, content) or self._moved_copy(file, content)

    def _moved_copy(self, file: Path, content: bytes) -> str | None:
        """Renaming a folder takes its ignored files along, perhaps to where nothing ignores them."""
        if not content or not (original := self._copies.get(digest_bytes(content))):
            return None
        if len(content) <= _LONGEST_COINCIDENCE and file.name != PurePosixPath(original).name:
            return None
        # An ignored file is often an unedited copy of a committed example.
        blob = text_of(self._git("hash-object", "--stdin", stdin=content))
        if blob.encode() in self._git("ls-tree", "-r", "--object-only", self._checkout.commit).stdout:
            return None
        return f"it has the content of {original}, an ignored file that was copied from the user's working copy"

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
