"""YAML that people write: read as plain text values, with the line of every key for error messages."""

import difflib
import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from bobsled.decoding import decoded, too_large
from bobsled.errors import InvalidInput
from bobsled.limits import DEEPEST_YAML, LARGEST_SETTINGS_FILE, MOST_YAML_VALUES, in_mb

Place = tuple[str | int, ...]
_NO_BREAK = "\N{NO-BREAK SPACE}"
_TOO_LARGE = (
    f"it is too large: with its aliases written out, it may have {MOST_YAML_VALUES:,} values, "
    f"{DEEPEST_YAML} levels and {in_mb(LARGEST_SETTINGS_FILE)}. Split it, or shorten it."
)


class _TooLarge(ComposerError):
    pass


class _Composer(Composer):
    """Stops at the limits, not after them, and notes the first tag."""

    values = depth_now = 0
    tag: Any = None

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        self.values += not (isinstance(parent, MappingNode) and index is None)
        if self.values > MOST_YAML_VALUES or self.depth_now > DEEPEST_YAML:
            raise _TooLarge(problem_mark=event.start_mark)
        if self.tag is None and (tag := getattr(event, "tag", None)) and not tag.startswith("tag:yaml.org"):
            self.tag = event
        self.depth_now += 1
        node = super().compose_node(parent, index)
        self.depth_now -= 1
        return node


class YamlText:
    """Every scalar stays a string, so `model: 4.10` and `[sleep, 5]` mean what they say; the schema converts."""

    def __init__(self, name: str, source: bytes | str, first_line: int = 1) -> None:
        self.name = name
        self._first_line = first_line
        self._lines: dict[Place, int] = {}
        self._values = self._characters = 0
        if len(source) > LARGEST_SETTINGS_FILE:
            raise too_large(name, LARGEST_SETTINGS_FILE, "Split it, or shorten it.")
        text = re.sub(r"\r\n?", "\n", decoded(name, source) if isinstance(source, bytes) else source)
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer = _Composer
        yaml.composer.warn_double_anchors = False
        try:
            root = yaml.compose(text)
        # The parser trips on a `%YAML` version that it does not know, and on an escape such as "\\U99999999".
        except (YAMLError, AssertionError, LookupError, ValueError, OverflowError) as error:
            raise self._syntax_error(error, text) from None
        self._tag = yaml.composer.tag
        self.data: Any = self._plain(root, ()) if root else None

    def error(self, place: Place, problem: str) -> InvalidInput:
        known = next((place[:size] for size in range(len(place), 0, -1) if place[:size] in self._lines), None)
        line = f", line {self._lines[known]}" if known else ""
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
        return InvalidInput("config", f"{self.name}{line}{f', {key}' if key else ''}: {problem}")

    def validate[T](self, shape: type[T], data: object) -> T:
        if self._tag:
            # `! grep -r TODO .` would lose its `!`, and pass when it should fail.
            where = f"{self.name}, line {self._tag.start_mark.line + self._first_line}"
            raise InvalidInput("config", f"{where}: YAML takes a leading `!` for a tag, and drops it. Quote the value.")
        try:
            return TypeAdapter(shape).validate_python(data)
        except ValidationError as error:
            # A misspelt key also makes a required one missing; the misspelling is the cause.
            first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
            place = first["loc"][: first["loc"].index("[key]")] if "[key]" in first["loc"] else first["loc"]
            raise self.error(place, _explain(first, shape)) from None

    def _syntax_error(self, error: Exception, text: str) -> InvalidInput:
        mark = getattr(error, "problem_mark", None)
        index = error.position if isinstance(error, ReaderError) else mark.index if mark else None
        where, near = self.name, ""
        if index is not None:
            start = text.rfind("\n", 0, index) + 1
            where += f", line {text.count('\n', 0, start) + self._first_line}, column {index - start + 1}"
            near = text[text.rfind("\n", 0, max(start - 1, 0)) + 1 : index + 80]
        if isinstance(error, _TooLarge):
            return InvalidInput("config", f"{where}: {_TOO_LARGE}")
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        return InvalidInput("config", f"{where}: not valid YAML ({problem}). {_remedy(problem, near)}")

    def _plain(self, node: Node, place: Place) -> Any:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if self._values > MOST_YAML_VALUES or len(place) > DEEPEST_YAML or self._characters > LARGEST_SETTINGS_FILE:
            raise self.error(place[:1], _TOO_LARGE)
        self._lines.setdefault(place, node.start_mark.line + self._first_line)
        if isinstance(node, ScalarNode):
            absent = str(node.tag).endswith(":null") and not (place and isinstance(place[-1], int) and node.value)
            return None if absent else self._text(node, place)
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        items = (self._plain(item, (*place, index)) for index, item in enumerate(node.value))
        return [item for item in items if item is not None]

    def _text(self, node: ScalarNode, place: Place) -> str:
        if not node.style:
            # Text that was copied from a web page or a chat has these for spaces.
            return str(node.value).replace(_NO_BREAK, " ").strip(" ")
        try:
            # JSON spells a character such as an emoji in two halves.
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self.error(
                place, "a `\\u` escape in it is half of a character. Write the character itself."
            ) from None

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise self.error(place, "a key must be plain text. Quote the value if it holds braces.")
            key = self._text(key_node, place)
            self._characters += len(key)
            self._lines[(*place, key)] = key_node.start_mark.line + self._first_line
            if key_node.value.startswith(_NO_BREAK):
                raise self.error((*place, key), "it is indented with no-break spaces. Type ordinary ones.")
            if key in own:
                raise self.error((*place, key), "this key is given twice. Keep one.")
            value = self._plain(value_node, (*place, key))
            parts = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(part, dict) for part in parts):
                merged |= {name: item for part in reversed(parts) for name, item in part.items()}
            else:
                own[key] = value
        return {key: value for key, value in (merged | own).items() if value is not None}


def _remedy(problem: str, near: str) -> str:
    if _NO_BREAK in near:
        return "There are no-break spaces here, as in text copied from a web page. Type ordinary ones."
    if "```" in near:
        return "Remove the ``` lines around it."
    if "another document" in problem:
        return "Remove this `---` line."
    if "escape" in problem:
        return "In double quotes a backslash starts an escape. Use single quotes, and `/` in paths."
    return "Write `key: value`, indent with spaces, and quote values that hold `: `, `${`, or a leading `*`."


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
