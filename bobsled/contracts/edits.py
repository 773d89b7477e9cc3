"""One file of a diff, for the code that judges what is in it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    path: str
    before: bytes | None
    """None when the file is new, as `after` is when it is deleted."""
    after: bytes | None
    lines: int
    """Added plus removed."""
