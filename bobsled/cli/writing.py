"""Files that a command writes where its caller says."""

from pathlib import Path

from bobsled.errors import InvalidInput


def write(path: Path, content: str | bytes) -> None:
    """Makes any folders on the way."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    except OSError as error:
        why = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InvalidInput("invalid_input", f"{path} cannot be written: {why}. Choose another place.") from None
