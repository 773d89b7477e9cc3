"""The workspace's files, reached from outside its sandbox.

A path is first resolved, and that is what gets authorized. It is then opened one folder at a time, following no
symlink, so one that was swapped in meanwhile makes the call fail and leads nowhere.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LARGEST_FILE = 8 << 20
_MOST_LINKS = 40
LONGEST_PATH = 4096
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Denied(Exception):
    """The call is not allowed."""


class Failed(Exception):
    """The call was allowed, and did not work."""


class Files:
    def __init__(self, root: Path, seen_at: str) -> None:
        self._root = root
        self._seen_at = seen_at

    def resolve(self, path: str, follow_last: bool = True) -> str:
        """The path from the workspace's root, with no link or `..` in it. It need not exist. Raises Denied."""
        if "\0" in path or len(path) > LONGEST_PATH:
            raise Denied("That is not a valid path.")
        done: list[str] = []
        pending, followed = self._parts(path, path), 0
        while pending:
            part = pending.pop(0)
            if part.lower() == ".git":
                raise Denied(f"{path} is inside .git, which is not among the repository's files.")
            if part == "..":
                if not done:
                    raise _outside(path)
                done.pop()
            elif (pending or follow_last) and (target := self._link("/".join([*done, part]))):
                if (followed := followed + 1) > _MOST_LINKS:
                    raise Denied(f"{path} has too many symlinks in it.")
                done = [] if target.startswith("/") else done
                pending = self._parts(target, path) + pending
            else:
                done.append(part)
        resolved = "/".join(done) or "."
        if not resolved.isprintable():
            raise Denied("That path has unprintable characters in it.")
        return resolved

    def read(self, path: str) -> bytes:
        with self._parent(path) as (folder, name):
            # Without O_NONBLOCK, opening a FIFO would wait for ever.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise Failed(f"{path} is not a regular file.")
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                content = file.read(LARGEST_FILE + 1)
        finally:
            os.close(descriptor)
        if len(content) > LARGEST_FILE:
            raise Failed(f"{path} is larger than {LARGEST_FILE >> 20} MB. Use `search` on it.")
        return content

    def entries(self, path: str) -> list[str]:
        """A folder's name ends in a slash, and a symlink's in `@`."""
        with self._parent(f"{path}/.") as (folder, _), os.scandir(folder) as found:
            marked = (
                e.name + ("@" if e.is_symlink() else "/" if e.is_dir() else "") for e in found if e.name != ".git"
            )
            return sorted(marked)

    def write(self, path: str, content: bytes) -> None:
        """Replaces the file whole, so another name that is hard-linked to it stays as it was."""
        with self._parent(path, create=True) as (folder, name):
            mode = 0o644
            with suppress(FileNotFoundError):
                mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
                if not stat.S_ISREG(mode):
                    raise Failed(f"{path} is not a regular file.")
            draft = f".{os.urandom(8).hex()}"
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o777, dir_fd=folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(content)
                os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise

    def delete(self, path: str) -> None:
        with self._parent(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def _parts(self, text: str, asked: str) -> list[str]:
        if text.startswith("/") and not f"{text}/".startswith(f"{self._seen_at}/"):
            raise _outside(asked)
        return [part for part in text.removeprefix(self._seen_at).split("/") if part not in ("", ".")]

    def _link(self, path: str) -> str | None:
        try:
            with self._parent(path) as (folder, name):
                return os.readlink(name, dir_fd=folder)
        except (OSError, UnicodeError):
            return None

    @contextmanager
    def _parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
        *names, last = path.split("/")
        folder = os.open(self._root, _FOLDER)
        try:
            for name in names:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                outer, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder, last
        finally:
            os.close(folder)


def _outside(path: str) -> Denied:
    return Denied(f"{path} leads outside the workspace.")
