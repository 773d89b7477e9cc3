"""Reads what a person types, in the interview or in the dashboard's first form."""

import re
import shlex
from typing import Any

_NEEDS_A_SHELL = re.compile(r"^\w+=|\$[\w(]|[*`]")


def command(text: object) -> object:
    """No shell runs a command, so one that needs a shell is given one."""
    if not isinstance(text, str):
        return text
    if "\n" in text.strip():
        return ["sh", "-ec", text]
    words = shlex.shlex(text, punctuation_chars=True)
    words.whitespace_split = True
    needs_shell = _NEEDS_A_SHELL.search(text) or any(set(word) <= set(words.punctuation_chars) for word in words)
    return ["sh", "-c", text] if needs_shell else text


def pairs(text: str) -> list[str]:
    """`NAME` and `NAME=VALUE` words, between spaces or commas. What is quoted stays as it is."""
    tight = re.sub(r"""('[^']*'|"[^"]*")|\s*=\s*""", lambda found: found[1] or "=", text)
    words = shlex.shlex(tight, posix=True)
    words.whitespace, words.whitespace_split, words.commenters = f"{words.whitespace},", True, ""
    return list(words)


def require_key_variable(runner: dict[str, Any]) -> None:
    """The config is committed, and an error is printed: neither may hold a key that was pasted by mistake."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(runner.get("credential_env") or "_")):
        raise ValueError("Give the name of the variable that holds the key, such as MY_API_KEY, not the key.")
