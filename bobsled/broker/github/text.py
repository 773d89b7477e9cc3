"""Makes agents' and users' text harmless on GitHub: it notifies nobody, closes nothing, and forges nothing."""

import re

BODY_LIMIT = 65_536
TITLE_LIMIT = 256
_GAP = "\u200b"
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e01ef]")
# A gap goes into each mention, reference, address, comment, order to skip CI and trailer that credits someone.
_LIVE = re.compile(
    r"(?<=@)(?=\w)|(?<=#)(?=\d)|(?<=gh-)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=<)(?=!--)"
    r"|(?<=/issues)(?=/\d)|(?<=/pull)(?=/\d)|(?<=\[)(?=(?:skip|no|ci|actions) (?:ci|skip|actions)\])"
    r"|(?<=skip-checks)(?=:)|(?<=-by)(?=:)",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]|^[-+=:]|(?<=\d)[.)](?= |$)", re.MULTILINE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MARKER = re.compile(r"<!-- bobsled:([a-z_]+):[0-9a-f]{32} -->")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def visible(text: str) -> str:
    """Without the characters that a model reads and a person does not see."""
    return _UNSEEN.sub("", re.sub("\r\n?|[\u2028\u2029]", "\n", text))


def plain(text: str, limit: int = BODY_LIMIT) -> str:
    """For where Markdown is not rendered, such as a commit message."""
    return clipped(_LIVE.sub(_GAP, visible(text)), limit)


def title(text: str) -> str:
    return plain(" ".join(text.split()), TITLE_LIMIT)


def harmless(text: str, limit: int = 4000, *, one_line: bool = False) -> str:
    """Markdown of at most `limit` characters that shows `text` as it is. With `one_line` it fits a table's cell."""
    lines = plain(text, limit).split("\n")
    # Indentation would start a code block, in which the escapes would show.
    flat = (" " if one_line else "\n").join(line.strip() for line in lines).strip()
    escaped = _MARKUP.sub(r"\\\g<0>", flat).translate(_ENTITIES)
    return escaped if len(escaped) <= limit else re.sub(r"&\w*$", "", escaped[: limit - 1]).rstrip("\\") + "…"


def fenced(text: str, limit: int = 4000) -> str:
    """A code block of up to `limit` characters, which `text` cannot close. It must start a line, unindented."""
    content = plain(text, limit).replace("```", f"`{_GAP}`{_GAP}`{_GAP}")
    return f"```text\n{clipped(content, limit)}\n```"


def marker(kind: str, mutation_id: str) -> str:
    return f"<!-- bobsled:{kind}:{mutation_id} -->"


def markers(body: str, kind: str) -> list[str]:
    return [found[0] for found in _MARKER.finditer(body) if found[1] == kind]


def marked(body: str, *marks: str) -> str:
    """A body that GitHub will take, and that can be found again."""
    ending = "\n\n" + "\n".join(marks)
    return clipped(body.rstrip(), BODY_LIMIT - len(ending)) + ending


def is_bobsleds(body: str) -> bool:
    """A reply that quotes Bobsled is not."""
    return _MARKER.fullmatch(body.rstrip().rpartition("\n")[2]) is not None
