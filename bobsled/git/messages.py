"""Commit messages from the repository's template. No title or summary can add a trailer, or hide one."""

import re
from collections.abc import Mapping

_TRAILER = re.compile(r"[\w-]+\s*:")
# To git, these end the message.
_DIVIDER = re.compile(r"---|# -+ >8")
_HYPHENATED_TRAILER = re.compile(r"\w+(-\w+)+\s*:")
_SKIPS_CI = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]", re.IGNORECASE)
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def commit_message(template: str, title: str, trailers: Mapping[str, str], summary: str = "") -> str:
    """`trailers` are named without `Bobsled-`. Those named Change and Task also fill `{change}` and `{task}`."""
    values = {"title": title, "change": trailers.get("Change", ""), "task": trailers.get("Task", "")}
    values = {name: _one_line(value) for name, value in values.items()}
    subject, *body = template.split("\n")
    # Indented, an agent's words cannot be read as trailers.
    quoted = "\n".join(f"  {_inert(line)}".rstrip() for line in summary.strip().splitlines())
    lines = [quoted if line.strip() == "{summary}" else _filled(line, values, _TRAILER) for line in body]
    paragraphs = list(filter(str.strip, re.split(r"\n{2,}", "\n".join(lines).strip("\n"))))
    block = [f"Bobsled-{name}: {_one_line(value)}" for name, value in trailers.items()]
    # Git reads only the last paragraph, so the template's own trailers join Bobsled's.
    if paragraphs and all(map(_TRAILER.match, paragraphs[-1].split("\n"))):
        block.insert(0, paragraphs.pop())
    parts = (_filled(subject, values, _HYPHENATED_TRAILER), *paragraphs, "\n".join(block))
    return "\n\n".join(filter(None, parts)) + "\n"


def _filled(line: str, values: Mapping[str, str], trailer: re.Pattern[str]) -> str:
    text = line.format_map(values).rstrip()
    is_users = _TRAILER.match(line)
    return f"  {text}" if not is_users and (trailer.match(text) or _DIVIDER.match(text)) else text


def _one_line(text: str) -> str:
    return _inert(" ".join(text.split()))


def _inert(text: str) -> str:
    return _SKIPS_CI.sub(r"(\1)", _CONTROL.sub("", text))
