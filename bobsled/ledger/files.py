"""Bulk data, kept as files named by their digests."""

import hashlib
import io
import os
import tempfile
from pathlib import Path

from bobsled.contracts.base import digest_bytes
from bobsled.errors import BobsledError
from bobsled.ledger.room import naming_a_full_disk

_PARTIAL = "partial-"
_CHUNK = 1 << 16


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, digest: str) -> Path:
        return Path(self._location(digest))

    def _location(self, digest: str) -> str:
        return f"{self.root}/{digest[:2]}/{digest}"

    def put(self, data: bytes) -> str:
        digest = digest_bytes(data)
        if not self.is_intact(digest):
            path = self.path(digest)
            with naming_a_full_disk(self.root.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self.root, prefix=_PARTIAL, delete_on_close=False) as partial:
                    partial.write(data)
                    partial.flush()
                    os.fsync(partial.fileno())
                    Path(partial.name).replace(path)
        return digest

    def clear_partials(self) -> None:
        """At start-up: what a crash left half written."""
        for partial in self.root.glob(f"{_PARTIAL}*"):
            partial.unlink()

    def read(self, digest: str) -> bytes:
        path = self.path(digest)
        if path.exists() and digest_bytes(data := path.read_bytes()) == digest:
            return data
        raise BobsledError(
            "lost_file",
            f"The retained file {path} is missing or altered. Restore it with `bobsled ledger import BACKUP`; "
            "`bobsled ledger verify` lists every loss.",
        )

    def is_intact(self, digest: str) -> bool:
        """Most files are small, and pathlib, a buffer and `file_digest` would each take longer than hashing one."""
        found = hashlib.sha256()
        try:
            with io.FileIO(self._location(digest)) as file:
                while chunk := file.read(_CHUNK):
                    found.update(chunk)
        except FileNotFoundError:
            return False
        return found.hexdigest() == digest
