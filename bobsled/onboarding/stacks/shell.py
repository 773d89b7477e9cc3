"""Tells a script that could never fail, and so would prove nothing as a check."""

import re
import shlex
from collections.abc import Callable, Iterator

_JOINERS = ("&&", "||", ";", "|", "&")
_ALWAYS_PASS = ("echo", "printf", "true", ":", "tee")


def can_fail(script: str, passes: Callable[[list[str]], bool] = lambda _: False) -> bool:
    """`passes` knows further commands that always do. What is not understood is taken to be able to fail."""
    try:
        commands = list(_commands(script))
    except ValueError:
        return True
    if re.search(r"\bexit\b(?! 0\b)", script):
        return True
    stops_at_a_failure, failing = bool(re.search(r"\bset -\w*e|pipefail", script)), False
    for joiner, words in commands:
        fails = not (words[0] in _ALWAYS_PASS or words[:2] == ["exit", "0"] or passes(words))
        is_carried = failing and (joiner == "&&" or stops_at_a_failure)
        failing = (failing and fails) if joiner == "||" else (fails or is_carried)
    return failing


def _commands(script: str) -> Iterator[tuple[str, list[str]]]:
    """Each with what joins it to the one before."""
    lexer = shlex.shlex(script.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    joiner, words = ";", list[str]()
    for token in (*lexer, ";"):
        if token not in _JOINERS:
            words.append(token)
        elif words:
            yield joiner, words
            joiner, words = token, []
