"""Asks for a structured answer in the form that each runner takes, and finds one in a message."""

import json
import re
from collections.abc import Callable
from typing import Any

from bobsled.contracts.outputs import OutputKind, output_schema
from bobsled.limits import DEEPEST_JSON

_STRICT_KEYWORDS = ("type", "enum", "description", "$ref", "minItems", "maxItems", "minimum")


def object_in(message: str) -> dict[str, Any] | None:
    """The JSON object that a message consists of, bare or fenced. One amid prose may be a quotation, so is not it."""
    text = message.strip()
    if text.startswith("```") and text.endswith("```"):
        text = re.sub(r"(?i)\Ajson", "", text.strip("`"))
    return parse_object(text, _unambiguous)


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if any(value[key] != item for key, item in pairs):
        raise ValueError("a key has two values")
    return value


def parse_object(text: str, make: Callable[[list[tuple[str, Any]]], object] | None = None) -> dict[str, Any] | None:
    try:
        value = json.loads(text, parse_constant=lambda _: None, object_pairs_hook=make)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and _is_shallow(value) else None


def _is_shallow(value: object) -> bool:
    """Redaction and validation recurse, so what they get must not be nested without end."""
    level = [value]
    for _ in range(DEEPEST_JSON):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not (level := [item for container in containers for item in container]):
            return True
    return False


def open_schema(kind: OutputKind) -> dict[str, Any]:
    """A schema that a lone `question` also meets. Providers refuse alternatives at the top, so words say the rest."""
    schema = output_schema(kind)
    required = ", ".join(schema.pop("required"))
    return schema | {"description": f"Give all of: {required}. Or, if you cannot go on, give only `question`."}


def strict_schema(kind: OutputKind) -> dict[str, Any]:
    """For OpenAI's strict mode, where every key is required, no other is allowed, and null stands for absent."""
    return _strict(open_schema(kind))


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    strict = {keyword: schema[keyword] for keyword in _STRICT_KEYWORDS if keyword in schema}
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(option) for option in schema["anyOf"]]
    if "$defs" in schema:
        strict["$defs"] = {name: _strict(part) for name, part in schema["$defs"].items()}
    if "properties" in schema:
        required = schema.get("required", ())
        properties = {name: _strict(part) for name, part in schema["properties"].items()}
        strict["properties"] = {name: part if name in required else _or_null(part) for name, part in properties.items()}
        strict |= {"required": list(properties), "additionalProperties": False}
    return strict


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    null = {"type": "null"}
    return schema if null in schema.get("anyOf", ()) else {"anyOf": [schema, null]}
