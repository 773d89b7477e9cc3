"""File operations that stay safe in folders which untrusted programs have written to."""

import os
import stat
from pathlib import Path


def remove(path: Path) -> None:
    """Delete whatever is there. Follows no symlink, and is not stopped by a folder's permissions."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Subfolders are moved up before they are emptied, so no depth of nesting can exceed a path or stack limit.
    path.chmod(stat.S_IRWXU)
    pending = [path]
    while pending:
        folder = pending.pop()
        for entry in list(os.scandir(folder)):
            child = Path(entry.path)
            if entry.is_dir(follow_symlinks=False):
                child.chmod(stat.S_IRWXU)
                pending.append(child.rename(path / os.urandom(12).hex()))
            else:
                child.unlink()
        if folder != path:
            folder.rmdir()
    path.rmdir()


def reclaim(folder: Path) -> None:
    """Make the folder, or take back the rights to it that a program gave up."""
    folder.mkdir(exist_ok=True)
    folder.chmod(stat.S_IRWXU)


def link(path: Path, target: str) -> None:
    """Make `path` a symlink, in place of whatever is there."""
    remove(path)
    path.symlink_to(target)


def write_whole(path: Path, text: str) -> None:
    """Readers see the old file or the new one, never a part. A symlink at `path` is replaced, not followed."""
    draft = path.with_name(f".{os.urandom(8).hex()}")
    with draft.open("x", encoding="utf-8") as file:
        file.write(text)
    draft.replace(path)
