"""Whether the real command line would understand a command, found out without running it."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby

import click

from bobsled.cli.main import cli


def invocations(line: str) -> Iterator[list[str]]:
    """The arguments of each `bobsled` command in a line of shell."""
    lexer = shlex.shlex(line.replace("\\\n", "").partition("<<")[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for _, part in groupby(lexer, lambda word: set(word) <= set(lexer.punctuation_chars)):
        program, *arguments = [*dropwhile(lambda word: re.match(r"\w+=", word), part)] or [""]
        if program.rpartition("/")[2] == "bobsled":
            yield arguments


def _resolved(words: list[str]) -> tuple[click.Context, list[str]]:
    context = click.Context(cli, info_name="bobsled", help_option_names=["-h", "--help"])
    while isinstance(group := context.command, click.Group) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
        name, *words = words
        if not (command := group.get_command(context, name)):
            raise click.UsageError(f"`{context.command_path}` has no command {name}")
        context = click.Context(command, info_name=name, parent=context)
    return context, words


def check_whole(words: list[str]) -> None:
    """Values are not converted, since the files and changes that they name do not exist."""
    context, rest = _resolved(words)
    values, extra, _ = context.command.make_parser(context).parse_args(rest)
    if extra:
        raise click.UsageError(f"`{context.command_path}` takes no {extra[0]}")
    for parameter in context.command.params:
        if parameter.required and not isinstance(values.get(parameter.name), str | list | tuple):
            raise click.MissingParameter(ctx=context, param=parameter)


def check_mention(span: str) -> None:
    """In a sentence a command may lack its arguments, but it and its options must exist."""
    context, rest = _resolved(span.split()[1:])
    known = {name for parameter in context.command.get_params(context) for name in parameter.opts}
    for option in re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(rest).partition(" -- ")[0]):
        if option not in known and not context.command.context_settings.get("ignore_unknown_options"):
            raise click.UsageError(f"`{context.command_path}` has no option {option}")
