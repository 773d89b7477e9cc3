"""Edits to a working copy's text files, held back until all of them are known to be safe."""

import codecs
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bobsled.decoding import decoded
from bobsled.errors import InvalidInput
from bobsled.git.user_repository import working_copy

State = Literal["current", "missing", "outdated", "obsolete"]


@dataclass
class Draft:
    """What one real file holds and should hold. None is no file."""

    old: bytes | None
    new: bytes | None

    @property
    def state(self) -> State:
        if self.old == self.new:
            return "current"
        return "missing" if self.old is None else "obsolete" if self.new is None else "outdated"


class WorkingCopy:
    def __init__(self, inside: Path) -> None:
        self.root = working_copy(inside)
        self._drafts: dict[Path, Draft] = {}

    def real(self, name: str) -> Path:
        """The file behind any links."""
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root) or ".git" in path.relative_to(self.root).parts:
            remedy = "Replace the link with a copy, or point it at a file in the repository."
            raise InvalidInput("vendor_file", f"{name} leads out of the working copy, to {path}. {remedy}")
        return path

    def text(self, name: str) -> str:
        return decoded(name, self._draft(name).new or b"")

    def edit(self, name: str, change: Callable[[str, str], str]) -> None:
        """`change` is given the name and the text, which is empty for a new file."""
        draft = self._draft(name)
        mark = codecs.BOM_UTF8 * (draft.old or b"").startswith(codecs.BOM_UTF8)
        draft.new = mark + change(name, self.text(name)).encode()

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def put(self, name: str, text: str) -> None:
        self.edit(name, lambda _name, _old: text)

    def delete(self, name: str) -> None:
        self._draft(name).new = None

    def states(self) -> dict[str, State]:
        return {path.relative_to(self.root).as_posix(): draft.state for path, draft in self._drafts.items()}

    def save(self) -> None:
        changed = {path: draft for path, draft in self._drafts.items() if draft.state != "current"}
        for path in changed:
            folder = next(parent for parent in path.parents if parent.exists())
            if locked := next((p for p in (path, folder) if p.exists() and not os.access(p, os.W_OK)), None):
                raise InvalidInput("vendor_file", f"{locked} is read-only. Make it writable.")
        for path, draft in changed.items():
            if draft.new is None:
                path.unlink()
            else:
                _replace(path, draft.new)

    def _draft(self, name: str) -> Draft:
        if (path := self.real(name)) not in self._drafts:
            try:
                data = path.read_bytes()
            except FileNotFoundError:
                data = None
            except OSError as error:
                obstacle = next(p for p in (path, *path.parents) if os.path.lexists(p)).relative_to(self.root)
                remedy = f"Move {obstacle} out of the way, or mend it."
                raise InvalidInput("vendor_file", f"{name} cannot be read ({error.strerror}). {remedy}") from None
            self._drafts[path] = Draft(data, data)
        return self._drafts[path]


def _replace(path: Path, data: bytes) -> None:
    """In one step, so that a full disk cannot cut the user's text short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spare = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        spare.write_bytes(data)
        if path.exists():
            shutil.copymode(path, spare)
        spare.replace(path)
    finally:
        spare.unlink(missing_ok=True)
