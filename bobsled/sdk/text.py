"""Text from agents and repositories, made harmless for a terminal."""

import re

# Control characters, and the marks that reorder what is shown.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def inert(value: object) -> str:
    """Each control character is shown as its escape, so it can neither act nor hide."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(value).replace("\r\n", "\n"))


def inert_log(line: str) -> str:
    """As `inert`, but a program's colours are noise, not evidence."""
    return inert(_COLOUR.sub("", line).rstrip("\r"))
