"""What all settings that people write are made of."""

import shlex
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from bobsled.contracts.base import Record
from bobsled.contracts.paths import RelativePath


def _words(value: object) -> object:
    if not isinstance(value, str):
        return value
    lexer = shlex.shlex(value, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    # A command that was copied from a web page may have no-break spaces between its words.
    lexer.whitespace = "".join(filter(str.isspace, value))
    return list(lexer)


def one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


def comma_separated(value: object) -> object:
    """For names, which hold no comma: YAML reads `a, b` without brackets as one."""
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


Argv = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_words)]
Name = Annotated[str, Field(pattern=r"^\w[\w.: -]{0,63}$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0, lt=1 << 53)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Texts = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
Names = Annotated[tuple[str, ...], BeforeValidator(comma_separated)]
Patterns = Annotated[tuple[RelativePath, ...], BeforeValidator(one_or_many)]
VariableNames = Annotated[tuple[VariableName, ...], BeforeValidator(one_or_many)]


class Setting(Record):
    """People write these and `${NAME}` is always text, so numbers and switches are read from strings."""

    model_config = ConfigDict(strict=False)
