"""The content of a diff: for people and reviewers to read, and for rules to judge."""

import os
import re
from collections.abc import Callable
from functools import lru_cache

from bobsled.contracts.edits import Edit
from bobsled.contracts.names import RECORDS_DIR
from bobsled.git.mirror import Entry, Mirror

_CONTENT = ("--", f":(exclude){RECORDS_DIR}")
_EVERY_FILE = ("-r", "--no-renames", "--ignore-submodules=none")
_NOT_TEXT = re.compile("[\x01-\x08\x0e-\x1f\ufffd]")


@lru_cache(maxsize=256)
def _line_counts(mirror: Mirror, old: str, new: str) -> dict[bytes, int | None]:
    """Lines added plus removed; None for a file that git calls binary."""
    rows = mirror.git("diff-tree", *_EVERY_FILE, "-z", "--numstat", old, new, *_CONTENT).split(b"\0")[:-1]
    fields = (row.split(b"\t", 2) for row in rows)
    return {name: None if added == b"-" else int(added) + int(removed) for added, removed, name in fields}


def _shown(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def edits(mirror: Mirror, old: str, new: str, wanted: Callable[[str], bool] = bool) -> list[Edit]:
    """The changed files whose paths are `wanted`, each whole, before and after."""
    if not any(map(wanted, mirror.difference(old, new).content)):
        return []
    fields = mirror.git("diff-tree", *_EVERY_FILE, "-z", old, new, *_CONTENT).split(b"\0")
    rows = {
        n: e.decode().lstrip(":").split() for e, n in zip(fields[::2], fields[1::2], strict=False) if wanted(_shown(n))
    }

    def side(index: int) -> dict[str, bytes]:
        entries = {_shown(name): Entry(row[index], row[index + 2]) for name, row in rows.items() if int(row[index])}
        return dict.fromkeys(entries, b"") | mirror.read({p: e for p, e in entries.items() if e.mode != "160000"})

    before, after, counts = side(0), side(1), _line_counts(mirror, old, new)

    def edit(name: bytes) -> Edit:
        was, now = before.get(_shown(name)), after.get(_shown(name))
        # One NUL must not make a file's lines uncountable.
        whole = sum(data.count(b"\n") for data in (was, now) if data and _is_text(data))
        return Edit(_shown(name), was, now, whole if (lines := counts.get(name)) is None else lines)

    return [edit(name) for name in rows]


def _is_text(data: bytes) -> bool:
    text = data.replace(b"\0", b"").decode(errors="replace")
    return len(_NOT_TEXT.findall(text)) <= len(text) / 10


@lru_cache(maxsize=256)
def _binary(mirror: Mirror, old: str, new: str) -> dict[bytes, bool]:
    """The files that git calls binary, and whether each really is. To git, one NUL is enough."""
    names = {_shown(name): name for name, lines in _line_counts(mirror, old, new).items() if lines is None}
    found = edits(mirror, old, new, names.__contains__) if names else []
    return {names[edit.path]: not any(data and _is_text(data) for data in (edit.before, edit.after)) for edit in found}


def binary_paths(mirror: Mirror, old: str, new: str) -> tuple[str, ...]:
    """The changed files whose content `patch` does not show."""
    return tuple(_shown(name) for name, really in _binary(mirror, old, new).items() if really)


def patch(mirror: Mirror, old: str, new: str) -> bytes:
    command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", "--ignore-submodules=none")
    disguised = [os.fsdecode(name) for name, really in _binary(mirror, old, new).items() if not really]
    plain = mirror.git(*command, old, new, *_CONTENT, *(f":(exclude,literal){path}" for path in disguised))
    forced = (f":(literal){path}" for path in disguised)
    return plain + (mirror.git(*command, "--text", old, new, "--", *forced) if disguised else b"")


def lines_ever_added(mirror: Mirror, old: str, new: str) -> bytes:
    """What any commit between the two added, even if a later one took it out again."""
    log = mirror.git("log", "--format=", "--patch", "--cc", "--text", "--unified=0", "--no-renames", f"{old}..{new}")
    return b"\n".join(line for line in log.split(b"\n") if line.startswith(b"+"))
