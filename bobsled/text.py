"""Text from agents and repositories, made harmless for a terminal, a page or a chart."""

import re

_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
# Unicode's default ignorables, which take in the marks that reorder text, and its own line breaks.
_INVISIBLE = (
    r"\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    r"\ufeff\uffa0\ufff0-\ufffb\ufffe\uffff\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_EMOJI, _JOINING = r"\u2139-\u2bff\U0001f000-\U0001faff", r"\u0620-\u0dff"
# Emoji, and Arabic and Indic scripts, are spelt with a single selector or joiner, which shows in their shape.
_SPELLING = (
    rf"(?<=[{_EMOJI}])\ufe0f|(?<=[{_EMOJI}\ufe0f])\u200d(?=[{_EMOJI}])|(?<=[{_JOINING}])[\u200c\u200d](?=[{_JOINING}])"
)
_ACTIVE = re.compile(rf"[{_CONTROLS}{_INVISIBLE}]")
_SPELT = re.compile(_SPELLING)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def inert(value: object) -> str:
    """Each control or invisible character is shown as its escape, so it can neither act nor hide."""
    return _ACTIVE.sub(_shown, str(value).replace("\r\n", "\n"))


def inert_line(value: object) -> str:
    """As `inert`, for a label or a table's cell, which a line break would end."""
    return inert(value).replace("\n", "\\n").replace("\t", "\\t")


def _shown(found: re.Match[str]) -> str:
    return found[0] if _SPELT.match(found.string, found.start()) else found[0].encode("unicode_escape").decode()


def inert_log(line: str) -> str:
    """As `inert`, but a program's colours are noise, not evidence."""
    return inert(_COLOUR.sub("", line).rstrip("\r"))
