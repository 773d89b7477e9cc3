"""Follows a file of JSON Lines that a CLI is writing. Only for a CLI that runs no code of the repository's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bobsled.runners.answers import parse_object
from bobsled.runners.lines import Lines

_AT_ONCE = 1 << 20


class Tail:
    def __init__(self, folder: Path, pattern: str, holding: bytes) -> None:
        self._folder = folder
        self._pattern = pattern
        self._holding = holding
        self._file: Path | None = None
        self._offset = 0
        self._lines = Lines()

    def new_records(self) -> Iterator[dict[str, Any]]:
        self._file = self._file or next(self._folder.glob(self._pattern), None)
        if self._file is None:
            return
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            file.seek(self._offset)
            while added := file.read(_AT_ONCE):
                self._offset += len(added)
                for line in self._lines.feed(added):
                    if self._holding in line and (record := parse_object(line.decode(errors="replace"))):
                        yield record
