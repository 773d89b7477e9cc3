"""YAML that people write: read as plain text values, with the line of every key for error messages."""

import difflib
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from bobsled.errors import InvalidInput

Place = tuple[str | int, ...]
_MOST_VALUES = 50_000
_DEEPEST = 30


class YamlText:
    """Every scalar stays a string, so `model: 4.10` and `[sleep, 5]` mean what they say; the schema converts."""

    def __init__(self, name: str, source: bytes | str, first_line: int = 1) -> None:
        self.name = name
        self._first_line = first_line
        self._lines: dict[Place, int] = {}
        self._values = 0
        try:
            root = YAML(typ="safe", pure=True).compose(source)
        except (YAMLError, RecursionError) as error:
            raise self._syntax_error(error) from None
        self.data: Any = self._plain(root, ()) if root else None

    def error(self, place: Place, problem: str) -> InvalidInput:
        known = next((place[:size] for size in range(len(place), 0, -1) if place[:size] in self._lines), None)
        line = f", line {self._lines[known]}" if known else ""
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
        return InvalidInput("config", f"{self.name}{line}{f', {key}' if key else ''}: {problem}")

    def validate[T](self, shape: type[T], data: object) -> T:
        try:
            return TypeAdapter(shape).validate_python(data)
        except ValidationError as error:
            # A misspelt key also makes a required one missing; the misspelling is the cause.
            first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
            place = first["loc"][: first["loc"].index("[key]")] if "[key]" in first["loc"] else first["loc"]
            raise self.error(place, _explain(first, shape)) from None

    def _syntax_error(self, error: Exception) -> InvalidInput:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + self._first_line}, column {mark.column + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        remedy = "Save it as UTF-8, indent with spaces, and quote values that hold `: `, `${`, or a leading `*`."
        return InvalidInput("config", f"{self.name}{where}: not valid YAML ({problem}). {remedy}")

    def _plain(self, node: Node, place: Place) -> Any:
        self._values += 1
        if self._values > _MOST_VALUES or len(place) > _DEEPEST:
            raise self.error(place[:1], "its aliases or nesting make it too large. Write the values out.")
        self._lines.setdefault(place, node.start_mark.line + self._first_line)
        if isinstance(node, ScalarNode):
            absent = str(node.tag).endswith(":null") and not (place and isinstance(place[-1], int) and node.value)
            return None if absent else str(node.value)
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        items = (self._plain(item, (*place, index)) for index, item in enumerate(node.value))
        return [item for item in items if item is not None]

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise self.error(place, "a key must be plain text. Quote the value if it holds braces.")
            key = str(key_node.value)
            self._lines[(*place, key)] = key_node.start_mark.line + self._first_line
            if key in own:
                raise self.error((*place, key), "this key is given twice. Keep one.")
            value = self._plain(value_node, (*place, key))
            if key == "<<" and isinstance(value, dict):
                merged |= value
            else:
                own[key] = value
        return {key: value for key, value in (merged | own).items() if value is not None}


def texts(data: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Every value in a document, with its place."""
    if isinstance(data, str):
        yield place, data
    elif data:
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from texts(item, (*place, key))


def _model_in(shape: Any) -> type[BaseModel] | None:
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return shape
    return next(filter(None, map(_model_in, get_args(shape))), None)


def _keys_at(shape: Any, place: Place) -> list[str]:
    model = _model_in(shape)
    for part in place:
        if model and part in model.model_fields:
            model = _model_in(model.model_fields[str(part)].annotation)
    return list(model.model_fields) if model else []


def _explain(error: ErrorDetails, shape: Any) -> str:
    place, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        keys = _keys_at(shape, place[:-1])
        close = difflib.get_close_matches(str(place[-1]).lower(), keys, n=1)
        return f"unknown key. Did you mean `{close[0]}`?" if close else f"unknown key. Use one of: {', '.join(keys)}."
    if kind == "missing":
        return f"this key is required. Add `{place[-1]}: ...`."
    if kind in ("model_type", "dict_type"):
        return "expected `key: value` pairs here. Write one per line, indented under their parent."
    if kind == "tuple_type":
        return "expected a list here. Write it as [first, second]."
    if kind == "too_short":
        return "this list is empty. Give it an entry, or remove the key."
    if place[:1] == ("schema_version",):
        return "this Bobsled reads schema_version 1. Set it to 1, or upgrade Bobsled."
    return f"{error['msg'].removeprefix('Value error, ')}. Correct the value."
