"""Git LFS by its files alone. Running git-lfs in a workspace would obey the .lfsconfig that an agent left there."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Self

from bobsled.git.command import configured, run_git, text_of

_LARGEST_POINTER = 1024
_MOST_ARGUMENTS = 1000
_POINTER = re.compile(rb"version https://git-lfs\.\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")


def pointed_at(file: Path) -> str | None:
    """The digest that a pointer names; None for any other file."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size >= _LARGEST_POINTER:
        return None
    found = _POINTER.fullmatch(file.read_bytes())
    return found[1].decode() if found else None


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def of(cls, repository: Path) -> Self:
        common = run_git(repository, "rev-parse", "--path-format=absolute", "--git-common-dir", user_config=True)
        storage = run_git(repository, "config", "--type=path", "--default=lfs", "lfs.storage", user_config=True)
        return cls(Path(text_of(common), text_of(storage), "objects"))

    def has(self, digest: str) -> bool:
        return self._place(digest).is_file()

    def fill(self, pointer: Path, digest: str) -> bool:
        """Put the content in the pointer's place. Returns whether the store has it whole."""
        if not self._has_whole(digest):
            return False
        shutil.copyfile(self._place(digest), pointer)
        return True

    def keep(self, file: Path) -> bytes:
        """Store a file's content, and return its pointer."""
        digest = _digest_of(file)
        if not self._has_whole(digest):
            place = self._place(digest)
            place.parent.mkdir(parents=True, exist_ok=True)
            draft = shutil.copyfile(file, self.folder.parent / f"bobsled-{os.urandom(8).hex()}")
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(place)
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {file.stat().st_size}\n".encode()

    def _has_whole(self, digest: str) -> bool:
        return self.has(digest) and _digest_of(self._place(digest)) == digest

    def _place(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest[2:4] / digest


def upload(mirror: Path, working_copy: Path, url: str, env: Mapping[str, str], revisions: Sequence[str]) -> None:
    """Send the content that these commits point at, as the pre-push hook would. Sending it twice does no harm."""
    store = Store.of(working_copy)
    if not store.folder.exists():
        return
    # With `-m`, since a task's work is in a merge commit when the target has moved.
    added = run_git(mirror, "log", "--format=", "--patch", "-m", "--unified=0", "-G^oid sha256:", *revisions).stdout
    named = {digest.decode() for digest in re.findall(rb"^\+oid sha256:([0-9a-f]{64})", added, re.MULTILINE)}
    if not (digests := sorted(filter(store.has, named))):
        return
    # The server is the one that the user's own files name, never one that the commits do.
    asked = (("config", "lfs.url"), ("config", "--file=.lfsconfig", "lfs.url"))
    servers = filter(None, (text_of(run_git(working_copy, *one, user_config=True, allow=(0, 1))) for one in asked))
    settings = [f"lfs.storage={store.folder.parent}", f"remote.upload.url={url}"]
    if server := next(servers, None):
        settings.append(f"lfs.url={server}")
    for batch in batched(digests, _MOST_ARGUMENTS):
        run_git(mirror, *configured(*settings), "lfs", "push", "--object-id", "upload", *batch, env=env)


def _digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
