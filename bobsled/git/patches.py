"""A patch, taken apart into files and numbered lines."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_SAID_BY_THE_PATH = ("index ", "--- ", "+++ ")


class PatchLine(NamedTuple):
    kind: str
    """`+`, `-`, a space, or `@` for a line that git says and the file does not hold."""
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class FilePatch:
    path: str
    lines: list[str]

    @cached_property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.lines)

    @cached_property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.lines)


def _unquoted(name: str) -> str:
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace") if name.startswith('"') else name


def split_by_file(patch: str) -> list[FilePatch]:
    """One for each path. Git gives a file that changes its type, say to a link, as a removal and an addition."""
    files: dict[str, list[str]] = {}
    # A file's own lines all begin with a marker, so none can pass for this header.
    for section in f"\n{patch}".removesuffix("\n").split("\ndiff --git ")[1:]:
        head, hunk, body = section.partition("\n@@")
        names, *said = head.split("\n")
        renamed = next((line.removeprefix("rename to ") for line in said if line.startswith("rename to ")), None)
        path = _unquoted(renamed) if renamed else _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")
        notes = [line for line in said if not line.startswith(_SAID_BY_THE_PATH)]
        files.setdefault(path, []).extend(notes + (f"@@{body}".split("\n") if hunk else []))
    return [FilePatch(path, lines) for path, lines in files.items()]


def numbered(lines: Sequence[str]) -> Iterator[PatchLine]:
    old = new = 0
    for line in lines:
        kind = line[:1]
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        if kind not in ("+", "-", " "):
            yield PatchLine("@", None, None, line)
            continue
        yield PatchLine(kind, None if kind == "+" else old, None if kind == "-" else new, line[1:])
        old, new = old + (kind != "+"), new + (kind != "-")
