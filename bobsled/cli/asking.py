"""Asking the person at the terminal for what a command's options left out."""

import click

from bobsled.cli.options import at_terminal
from bobsled.errors import BobsledError, InvalidInput
from bobsled.text import inert


def confirm(question: str, otherwise: str) -> None:
    """Ends the command, saying `otherwise`, unless the answer is yes."""
    if not click.confirm(inert(question)):
        raise BobsledError("declined", otherwise)


def given(option: str, value: str | None, kind: click.Choice[str] | None = None) -> str:
    """The option's value, or else the answer to a prompt."""
    if value is not None:
        return value
    if not at_terminal():
        raise InvalidInput("usage", f"--{option} is needed when there is no terminal. Add it.")
    return str(click.prompt(inert(option.capitalize()), type=kind))
