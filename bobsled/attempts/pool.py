"""Checkouts that wait for their next run. Each belongs to one run at a time, and moves by renaming its folder."""

import mmap
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from bobsled.environments.files import remove
from bobsled.git.checkout import Checkout
from bobsled.git.command import GitError

_IDLE_SECONDS = 7 * 86_400


def _pool_of(mirror: Path) -> Path:
    return mirror / "pool"


def check_out(checkout: Checkout, rules: bytes, trash: Path, to_read: bool) -> None:
    """Write the commit's files, starting from the checkout that was given back last, if there is one."""
    with suppress(OSError, GitError):
        if _take(checkout, trash) and checkout.rules == rules:
            # Git looks at every file again unless the run only reads: a lost file would be harvested as a deletion.
            if not (to_read and checkout.is_whole()):
                checkout.write_files()
            return
    for folder in (checkout.folder, checkout.state):
        _throw(folder, trash)
    checkout.create(rules)
    checkout.write_files()


def give_back(checkout: Checkout, trash: Path, written_to: bool) -> None:
    """Every process of the run must have ended. A checkout that cannot be cleaned is left to be deleted."""
    with suppress(OSError, GitError):
        if written_to and not _times_show_every_write(checkout.state):
            return
        remove(checkout.folder / ".git")
        if written_to and _scrub(checkout, trash) > 0:
            checkout.give_up_files()
        checkout.forget_run()
        slot = checkout.state.with_name("slot")
        slot.mkdir()
        checkout.folder.rename(slot / "files")
        checkout.state.rename(slot / "git")
        _pool_of(checkout.mirror).mkdir(exist_ok=True)
        slot.rename(_pool_of(checkout.mirror) / f"{time.time_ns()}-{os.urandom(4).hex()}")


def take_idle(mirror: Path, trash: Path) -> Iterator[Path]:
    """Move the checkouts that no run has wanted for a week into `trash`."""
    for slot in _pool_of(mirror).glob("[0-9]*"):
        with suppress(FileNotFoundError):
            if time.time() - slot.stat().st_mtime > _IDLE_SECONDS:
                yield slot.rename(trash / slot.name)


def _take(checkout: Checkout, trash: Path) -> bool:
    for folder in (checkout.folder, checkout.state):
        _throw(folder, trash)
    for slot in sorted(_pool_of(checkout.mirror).glob("[0-9]*"), reverse=True):
        # Of several runs that reach for one slot, one rename succeeds.
        with suppress(OSError):
            own = slot.rename(checkout.state.with_name(slot.name))
            (own / "files").rename(checkout.folder)
            (own / "git").rename(checkout.state)
            own.rmdir()
            return True
    return False


def _scrub(checkout: Checkout, trash: Path) -> int:
    """Leave only tracked files that nothing has touched. Returns 0 only if git has none to write again.

    `git clean` would keep nested repositories, and git sees neither a folder's mode nor extended attributes.
    No program can set a file's change time, so it shows every write, link, rename and change of mode.
    """
    tracked: defaultdict[str, set[str]] = defaultdict(set)
    for path in os.fsdecode(checkout.git("ls-files", "-z").stdout).split("\0")[:-1]:
        folder, _, name = path.rpartition("/")
        tracked[folder].add(name)
    for folder in list(tracked):
        while folder := folder.rpartition("/")[0]:
            tracked.setdefault(folder, set())
    since, plain = checkout.written_at, _marks(checkout.state)
    if _marks(checkout.folder) != plain:
        raise OSError("the workspace's own folder was altered")
    missing, folders = sum(map(len, tracked.values())), [""]
    for folder in folders:
        place, names = checkout.folder / folder, tracked[folder]
        with _opened(place) as descriptor:
            for entry in list(os.scandir(descriptor)):
                if entry.is_dir(follow_symlinks=False):
                    path = f"{folder}/{entry.name}".removeprefix("/")
                    if path in tracked and _marks(place / entry.name) == plain:
                        # A folder that was moved here brings files with old change times. Git tells them apart.
                        missing += entry.stat(follow_symlinks=False).st_ctime_ns >= since
                        folders.append(path)
                    else:
                        _throw(place / entry.name, trash)
                elif entry.name in names and entry.stat(follow_symlinks=False).st_ctime_ns < since:
                    missing -= 1
                else:
                    os.unlink(entry.name, dir_fd=descriptor)
            os.utime(descriptor)
    # Git would leave an emptied folder in a checkout of a commit that does not have it.
    for folder in reversed(folders[1:] if missing else []):
        with suppress(OSError):
            (checkout.folder / folder).rmdir()
    return missing


def _times_show_every_write(folder: Path) -> bool:
    """On tmpfs, a write through a memory map that was read first leaves the file's times as they were."""
    with TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"a")
        os.utime(file.fileno(), (0, 0))
        with mmap.mmap(file.fileno(), 1) as mapped:
            mapped[0] += 1
        return os.fstat(file.fileno()).st_mtime > 0


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _marks(folder: Path) -> tuple[object, ...]:
    found = folder.lstat()
    names = os.listxattr(folder, follow_symlinks=False) if hasattr(os, "listxattr") else []
    return found.st_mode, found.st_uid, found.st_gid, {name: os.getxattr(folder, name) for name in names}


def _throw(path: Path, trash: Path) -> None:
    """Moving a large folder takes no time. The trash is deleted with the run's folder, in the background."""
    if path.is_symlink() or not path.is_dir():
        remove(path)
        return
    trash.mkdir(exist_ok=True)
    path.chmod(stat.S_IRWXU)
    path.rename(trash / os.urandom(8).hex())
