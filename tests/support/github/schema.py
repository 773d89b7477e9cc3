"""Holds the fake to GitHub's published schema, as githubkit packages it. That is imported on first use."""

import json
from datetime import datetime
from functools import cache
from importlib import import_module
from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter

_BLANKS = {str: "unused", int: 1, float: 1, bool: False, datetime: "2020-01-01T00:00:00Z", list: [], dict: {}}


class SchemaViolation(AssertionError):
    pass


def model(name):
    return getattr(import_module("githubkit_schemas.v2022_11_28.models"), name)


def _options(annotation):
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for part in get_args(annotation) for option in _options(part)]
    return [annotation]


def _is_model(option):
    return isinstance(option, type) and issubclass(option, BaseModel)


@cache
def _fields(shape):
    return {f.alias or name: (_options(f.annotation), f.is_required()) for name, f in shape.model_fields.items()}


def _blank(options):
    if NoneType in options:
        return None
    if get_origin(first := options[0]) is Literal:
        return get_args(first)[0]
    return _filled([first], {}) if _is_model(first) else _BLANKS[get_origin(first) or first]


def _filled(options, value):
    if isinstance(value, list):
        items = [item for option in options if get_origin(option) is list for item in _options(get_args(option)[0])]
        return [_filled(items, item) for item in value]
    if not isinstance(value, dict):
        return value
    # The models would let a misspelt field through.
    if not (shape := next((it for it in filter(_is_model, options) if value.keys() <= _fields(it).keys()), None)):
        raise SchemaViolation(f"{options} has no place for some of {sorted(value)}")
    return {
        name: _filled(kinds, value[name]) if name in value else _blank(kinds)
        for name, (kinds, required) in _fields(shape).items()
        if required or name in value
    }


_adapter = cache(TypeAdapter)


def shaped(name, value):
    """The value, with blanks in the required fields that it leaves out. Raises unless it is then a valid `name`."""
    whole = _filled([model(name)], value)
    _adapter(model(name)).validate_json(json.dumps(whole), strict=True)
    return whole


def check_request(name, body):
    if shaped(name, body) != body:
        raise SchemaViolation(f"{body} lacks something that {name} requires")


@cache
def rule_schema(kind):
    """Rules have numbered schemas, told apart by their `type`."""
    names = (f"RepositoryRuleDetailedOneof{number}" for number in count())
    return next(name for name in names if get_args(model(name).model_fields["type"].annotation) == (kind,))
