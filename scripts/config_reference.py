"""The reference of every key in .bobsled/, from the records that load them and the line under each field."""

import ast
import inspect
import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bobsled.contracts.bands import BandsFile
from bobsled.contracts.config import Config, Privileged
from bobsled.contracts.policies import PolicyFile

Model = type[BaseModel]
INTRODUCTION = """\
Every key of the files in `.bobsled/`. [Configuration](configuration.md) says how they are read and trusted.
An unknown key is an error.

- A **command** is a list of words, or a string that is split like a shell's words. No shell runs it.
- A list of one text may be written as just that text. `NAME`: is a mapping whose keys you choose.
- A **privileged** key, with all that is under it, takes effect once you [trust](configuration.md#trust) its value.
"""
_FILES: tuple[tuple[str, Model, str], ...] = (
    ("`config.yaml`", Config, "Any value may hold a [variable](configuration.md#variables), as `${NAME}`."),
    ("`bands.yaml`", BandsFile, "See [control bands](bands.md). It is read only from a trusted repository."),
    ("A policy's header", PolicyFile, "See [policies](policies.md). `owner` and `rule` are privileged."),
)
_SCALARS = {str: "text", int: "integer", float: "number", bool: "boolean"}
_PLURALS = {"text": "texts", "command": "commands"}


@cache
def _lines_under_fields(model: type) -> dict[str, str]:
    body = ast.parse(inspect.getsource(model)).body[0].body
    return {
        field.target.id: " ".join(below.value.value.split())
        for field, below in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _meaning(model: Model, key: str) -> str:
    for base in model.__mro__:
        if key in getattr(base, "model_fields", ()) and key in _lines_under_fields(base):
            return _lines_under_fields(base)[key]
    raise LookupError(f"{model.__name__}.{key} is not described. Put a docstring under the field.")


def _options(annotation: Any, rules: Sequence[Any] = ()) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Each type that a value may have, with the constraints on it."""
    origin, inside = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        found = (rule for note in inside[1:] for rule in (note.metadata if isinstance(note, FieldInfo) else [note]))
        yield from _options(inside[0], [*found, *rules])
    elif origin in (Union, UnionType):
        for option in inside:
            yield from _options(option, rules)
    elif annotation is not NoneType:
        yield annotation, rules


def _words_of(annotation: Any) -> list[str]:
    return [word for option, _ in _options(annotation) if get_origin(option) is Literal for word in get_args(option)]


def _one_of(words: list[str]) -> str:
    *others, last = (f"`{word}`" for word in words)
    return f"{', '.join(others)} or {last}" if others else last


def _bounds(rules: Sequence[Any]) -> str:
    """Of two bounds on one side, the later is the field's own."""
    sides = ({"gt": ">", "ge": "≥"}, {"le": "≤"})
    found = ([f"{side[key]} {getattr(it, key)}" for it in rules for key in side if hasattr(it, key)] for side in sides)
    return ", ".join(bounds[-1] for bounds in found if bounds)


class _Table:
    """One record's keys. The records under those keys get tables of their own, after it."""

    def __init__(self, model: Model, path: str = "") -> None:
        self._model, self._path, self._below = model, path, []

    def lines(self) -> Iterator[str]:
        marks_privilege = self._model is Config
        columns = ["Key", "Type", "Default", *["Privileged"] * marks_privilege, "Meaning"]
        yield f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}"
        for key, field in self._model.model_fields.items():
            kind = self._type(field.annotation, f"{self._path}.{key}".lstrip("."), field.metadata)
            privileged = ["yes" if Privileged in field.metadata else "no"] * marks_privilege
            yield f"| {' | '.join([f'`{key}`', kind, _default(field), *privileged, _meaning(self._model, key)])} |"
        yield ""
        for table in self._below:
            yield f"### `{table._path}`\n"
            yield from table.lines()

    def _type(self, annotation: Any, path: str, rules: Sequence[Any] = ()) -> str:
        if words := _words_of(annotation):
            return _one_of(words)
        ((kind, rules),) = _options(annotation, rules)
        origin, inside = get_origin(kind), get_args(kind)
        if origin is tuple and any(getattr(rule, "min_length", 0) for rule in rules):
            return "command"
        if origin is tuple:
            item = self._type(inside[0], f"{path}[]")
            return f"list of {_PLURALS.get(item, item)}"
        if origin is dict:
            names = _one_of(_words_of(inside[0]) or ["NAME"])
            return f"{names}: {self._type(inside[1], f'{path}.NAME')}"
        if issubclass(kind, BaseModel):
            return self._record(kind, path)
        return f"{_SCALARS[kind]} {_bounds(rules)}".rstrip()

    def _record(self, model: Model, path: str) -> str:
        if issubclass(self._model, model):
            return f"`{{{', '.join(model.model_fields)}}}`"
        self._below.append(_Table(model, path))
        return f"[keys](#{''.join(letter for letter in path.lower() if letter not in '.[]')})"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, (), {}, ""):
        return ""
    return f"`{value if isinstance(value, str) and '{' not in value else json.dumps(value)}`"


def config_reference() -> Iterator[str]:
    yield INTRODUCTION
    for title, model, about in _FILES:
        yield f"## {title}\n\n{about}\n"
        yield from _Table(model).lines()
