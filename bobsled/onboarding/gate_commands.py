"""The commands that are a person's to run, and finding one in a line of shell. Hooks load this, so it stays light."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile

GATE_COMMANDS = (
    "approve",
    "reject",
    "rework",
    "review",
    "waive",
    "resume",
    "repo trust",
    "repo adopt",
    "repo add --trust",
    "ledger accept-loss",
    "grant",
    "release",
    "rollback",
    "effects resolve",
    "ui",
)
INSTEAD = "Show the person what is waiting and the command, and let them run it."

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?[ \t]*['\"\\]?(\w+)['\"]?([^\n]*\n)(?:[^\n]*\n)*?\t*\1$", re.MULTILINE)
_TOKEN = re.compile(r"""#[^\n]*|([;&|()`\n])|((?:\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|[^\s;&|()`'"\\])++)""", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\((.*?)\)", re.DOTALL)
_BEFORE_PROGRAM = re.compile(r"\w+=.*|if|then|elif|else|while|until|do|[!{]", re.DOTALL)
_SHELLS = {"sh", "bash", "zsh", "dash", "eval"}
_LAUNCHERS = {"env", "command", "exec", "time", "timeout", "nohup", "nice", "sudo", "xargs"}
_LAUNCHERS |= {"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "pixi", "conda", "mise"}


def gate_command_in(script: str) -> str | None:
    """The first that a script runs. This catches an agent's honest mistake, not one that hides the command."""
    for words in _simple_commands(script):
        words = list(dropwhile(_BEFORE_PROGRAM.fullmatch, words))
        names = [word.rpartition("/")[2] for word in words]
        for position, name in enumerate(names if names and names[0] in _LAUNCHERS else names[:1]):
            rest = words[position + 1 :]
            if name == "bobsled" and (found := _gate_command(rest)):
                return found
            if name in _SHELLS and (found := gate_command_in(" ".join(dropwhile(_is_option, rest)))):
                return found
    return None


def _is_option(word: str) -> bool:
    return word.startswith("-")


def _simple_commands(script: str) -> Iterator[list[str]]:
    words: list[str] = []
    for operator, word in _TOKEN.findall(_HERE_DOCUMENT.sub(r"\2", script).replace("\\\n", "")):
        if operator:
            yield words
            words = []
        elif word:
            words += shlex.split(word)
            for inner in () if word.startswith("'") else _SUBSTITUTION.findall(word):
                yield from _simple_commands(inner)
    yield words


def _gate_command(arguments: list[str]) -> str | None:
    pairs = zip(["", *arguments], arguments, strict=False)
    plain = [word for before, word in pairs if before != "--repo" and not _is_option(word)]
    for command in GATE_COMMANDS:
        name, _, option = command.partition(" --")
        if plain[: name.count(" ") + 1] == name.split() and (not option or f"--{option}" in arguments):
            return None if arguments[-1] in ("--help", "-h") else command
    return None
