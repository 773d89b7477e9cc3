"""The one way from a user's file to its text: a read of bounded size, and UTF-8."""

from pathlib import Path

from bobsled.errors import InvalidInput
from bobsled.limits import in_mb

_AS_UTF_8 = "Save it as UTF-8 (in a spreadsheet, as CSV UTF-8; in PowerShell, with `-Encoding utf8`)."


def too_large(name: str | Path, limit: int, remedy: str) -> InvalidInput:
    return InvalidInput("invalid_input", f"{name} is over {in_mb(limit)}, the most that Bobsled reads. {remedy}")


def start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def read_within(path: Path, limit: int, remedy: str) -> bytes:
    # A pipe or a device has no size to ask for.
    if path.stat().st_size > limit or len(data := start_of(path, limit + 1)) > limit:
        raise too_large(path, limit, remedy)
    return data


def decoded(name: str | Path, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput("invalid_input", f"{name}, line {line}: not UTF-8 text. {_AS_UTF_8}") from None
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InvalidInput("invalid_input", f"{name}, line {line}: not UTF-8 text, as it holds NUL bytes. {_AS_UTF_8}")
    return text
