"""What all settings that people write are made of."""

import re
import shlex
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from bobsled.contracts.base import Record
from bobsled.contracts.paths import WrittenPattern

_QUOTED = re.compile(r"""\\\W|'[^']*'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"&&|\|\||;(?= )|(?<= )(?:\||[12]?>>?|2>&1)(?= |$)")


def _words(value: object) -> object:
    """`a && b` would run only `a`, and might pass."""
    if not isinstance(value, str):
        return value
    command = value.replace("\\\n", "").strip()
    bare = _QUOTED.sub("_", command)
    if "\n" in bare:
        raise ValueError("each line would not be a command of its own; give one command, or use [sh, -ec, 'LINES']")
    if operator := _FOR_A_SHELL.search(bare):
        raise ValueError(f"no shell runs this, so `{operator[0]}` would be an argument; use [sh, -c, 'COMMAND']")
    if re.search("[\\\\\u201c\u201d]| \u2018", bare):
        raise ValueError("write it with straight quotes, and with `/` in paths")
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    # A command that was copied from a web page may have no-break spaces between its words.
    lexer.whitespace = "".join(filter(str.isspace, command))
    return list(lexer)


def _patterns(value: object) -> object:
    # Also what YAML makes of a list whose dashes, or the spaces after them, were left out.
    if isinstance(value, str) and re.search(r"[\s,]|^-", value.strip()):
        raise ValueError("this may be several paths; write a list, such as [src/app, My Files]")
    return one_or_many(value)


def one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def comma_separated(value: object) -> object:
    """For names, which hold no comma: YAML reads `a, b` without brackets as one."""
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


ANY_CASE = BeforeValidator(_lower_case)
Argv = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_words)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Name = Annotated[str, Field(pattern=r"^\w[\w.: -]{0,63}$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0, lt=1 << 53)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Texts = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
Names = Annotated[tuple[str, ...], BeforeValidator(comma_separated)]
Patterns = Annotated[tuple[WrittenPattern, ...], BeforeValidator(_patterns)]
VariableNames = Annotated[tuple[VariableName, ...], BeforeValidator(one_or_many)]


class Setting(Record):
    """People write these and `${NAME}` is always text, so numbers and switches are read from strings."""

    model_config = ConfigDict(strict=False)
