"""The content of a diff: for people and reviewers to read, and for rules to judge."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from bobsled.contracts.edits import Edit
from bobsled.contracts.names import RECORDS_DIR
from bobsled.errors import Refusal
from bobsled.git.command import run_git
from bobsled.git.mirror import Entry, Mirror
from bobsled.git.sizes import require_readable_change
from bobsled.limits import LARGEST_CHANGED_FILES, LARGEST_DIFF, in_mb

_CONTENT = ("--", f":(exclude){RECORDS_DIR}")
_EVERY_FILE = ("-r", "--no-renames", "--ignore-submodules=none")
_CONTROLS = bytes((*range(0x01, 0x09), *range(0x0E, 0x20)))
_AT_ONCE = 1 << 20


@lru_cache(maxsize=256)
def _line_counts(mirror: Mirror, old: str, new: str) -> dict[bytes, int | None]:
    """Lines added plus removed; None for a file that git calls binary. Whatever loads content asks this first."""
    require_readable_change(mirror, old, new)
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

    counts, before, after = _line_counts(mirror, old, new), side(0), side(1)

    def edit(name: bytes) -> Edit:
        was, now = before.get(_shown(name)), after.get(_shown(name))
        # One NUL must not make a file's lines uncountable.
        whole = sum(data.count(b"\n") for data in (was, now) if data and _is_text(data))
        return Edit(_shown(name), was, now, whole if (lines := counts.get(name)) is None else lines)

    return [edit(name) for name in rows]


def _is_text(data: bytes) -> bool:
    odd = characters = 0
    for start in range(0, len(data), _AT_ONCE):
        part = data[start : start + _AT_ONCE].replace(b"\0", b"")
        text = part.decode(errors="replace")
        odd += len(part) - len(part.translate(None, _CONTROLS)) + text.count("\ufffd")
        characters += len(text)
    return odd <= characters / 10


@lru_cache(maxsize=256)
def _binary(mirror: Mirror, old: str, new: str) -> dict[bytes, bool]:
    """The files that git calls binary, and whether each really is. To git, one NUL is enough."""
    names = {_shown(name): name for name, lines in _line_counts(mirror, old, new).items() if lines is None}
    found = edits(mirror, old, new, names.__contains__) if names else []
    return {names[edit.path]: not any(data and _is_text(data) for data in (edit.before, edit.after)) for edit in found}


def binary_paths(mirror: Mirror, old: str, new: str) -> tuple[str, ...]:
    """The changed files whose content `patch` does not show."""
    return tuple(_shown(name) for name, really in _binary(mirror, old, new).items() if really)


@contextmanager
def _output(mirror: Mirror, command: tuple[str, ...], *args: str) -> Iterator[Path]:
    """On disk, so that its size is known before it is loaded."""
    with tempfile.NamedTemporaryFile(dir=mirror.path, prefix="tmp_diff_") as file:
        # Not `--output`, which git refuses for a merge's combined diff.
        run_git(mirror.path, *command, *args, stdout=file)
        yield Path(file.name)


def patch(mirror: Mirror, old: str, new: str) -> bytes:
    """All of it, or a refusal."""
    command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", "--ignore-submodules=none")
    disguised = [os.fsdecode(name) for name, really in _binary(mirror, old, new).items() if not really]
    plain = (old, new, *_CONTENT, *(f":(exclude,literal){path}" for path in disguised))
    forced = ("--text", old, new, "--", *(f":(literal){path}" for path in disguised))
    whole = b""
    for arguments in (plain, forced) if disguised else (plain,):
        with _output(mirror, command, *arguments) as file:
            if len(whole) + file.stat().st_size > LARGEST_DIFF:
                raise Refusal(
                    "review",
                    f"The diff is over {in_mb(LARGEST_DIFF)}, the most that Bobsled loads; it is never cut. Split the "
                    f"change, or read it with `git diff {old[:12]} {new[:12]}` and decide with --digest.",
                )
            whole += file.read_bytes()
    return whole


def lines_ever_added(mirror: Mirror, old: str, new: str) -> bytes:
    """What any commit between the two added, even if a later one took it out again."""
    command = ("log", "--format=", "--patch", "--cc", "--text", "--unified=0", "--no-renames")
    require_readable_change(mirror, old, new)
    with _output(mirror, command, f"{old}..{new}") as file, file.open("rb") as log:
        if file.stat().st_size > LARGEST_CHANGED_FILES:
            problem = f"The commits change over {in_mb(LARGEST_CHANGED_FILES)} in all, too much to search for secrets."
            raise Refusal("repository", f"{problem} Squash them, or split the change.")
        added = bytearray()
        for line in log:
            added += line * line.startswith(b"+")
    return bytes(added)
