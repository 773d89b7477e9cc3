"""Checkouts that wait for their next run. Each belongs to one run at a time, and moves by renaming its folder."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from bobsled.environments.files import remove
from bobsled.git.checkout import Checkout
from bobsled.git.command import GitError

_IDLE_SECONDS = 7 * 86_400


def _pool_of(mirror: Path) -> Path:
    return mirror / "pool"


def check_out(checkout: Checkout, rules: bytes, trash: Path) -> None:
    """Write the commit's files, starting from the checkout that was given back last, if there is one."""
    with suppress(OSError, GitError):
        if _take(checkout, trash) and checkout.rules == rules:
            checkout.write_files()
            return
    for folder in (checkout.folder, checkout.state):
        _throw(folder, trash)
    checkout.create(rules)
    checkout.write_files()


def give_back(checkout: Checkout, trash: Path, written_to: bool) -> None:
    """Every process of the run must have ended. A checkout that cannot be cleaned is left to be deleted."""
    with suppress(OSError, GitError):
        remove(checkout.folder / ".git")
        if written_to:
            _scrub(checkout, trash)
        checkout.forget_run()
        slot = checkout.state.with_name("slot")
        slot.mkdir()
        checkout.folder.rename(slot / "files")
        checkout.state.rename(slot / "git")
        _pool_of(checkout.mirror).mkdir(exist_ok=True)
        slot.rename(_pool_of(checkout.mirror) / f"{time.time_ns()}-{os.urandom(4).hex()}")


def remove_idle(mirror: Path, trash: Path) -> None:
    for slot in _pool_of(mirror).glob("[0-9]*"):
        with suppress(FileNotFoundError):
            if time.time() - slot.stat().st_mtime > _IDLE_SECONDS:
                remove(slot.rename(trash / slot.name))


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


def _scrub(checkout: Checkout, trash: Path) -> None:
    """Leave only tracked files that nothing has touched. Git writes the missing ones for the next run.

    `git clean` would keep nested repositories, and git sees neither a folder's mode nor extended attributes.
    No program can set a file's change time, so it shows every write, link, rename and change of mode.
    """
    files = set(checkout.git("ls-files", "-z").stdout.split(b"\0"))
    folders = {path.rpartition(b"/")[0] for path in files}
    for folder in list(folders):
        while folder := folder.rpartition(b"/")[0]:
            folders.add(folder)
    since, plain = checkout.written_at, _marks(os.fsencode(checkout.state))
    root, pending = os.fsencode(checkout.folder) + b"/", [b""]
    if _marks(root[:-1]) != plain:
        raise OSError("the workspace's own folder was altered")
    while pending:
        folder = pending.pop()
        for entry in list(os.scandir(root + folder)):
            path, found = folder + entry.name, entry.stat(follow_symlinks=False)
            if not stat.S_ISDIR(found.st_mode):
                if path not in files or found.st_ctime_ns >= since:
                    os.unlink(entry.path)  # noqa: PTH108 (the names are bytes)
            elif path in folders and _marks(entry.path) == plain:
                pending.append(path + b"/")
            else:
                _throw(Path(os.fsdecode(entry.path)), trash)
        os.utime(root + folder)


def _marks(folder: bytes) -> tuple[object, ...]:
    found = os.lstat(folder)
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
