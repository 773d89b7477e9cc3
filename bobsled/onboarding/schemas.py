"""JSON Schemas for editors. They come from the models, widened to the spellings that the YAML loader takes."""

from typing import Any, get_args

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from bobsled.contracts.bands import BandsFile
from bobsled.contracts.config import CLI_RUNNERS, Config
from bobsled.contracts.outputs import OutputKind, output_schema
from bobsled.contracts.policies import PolicyFile
from bobsled.onboarding.unexpanded import VARIABLE

SCHEMA_MARK = "Written by `bobsled project`, which replaces any edit."
Schema = dict[str, Any]
_SHORTHAND = "shorthand"
_NULL = {"type": "null"}
_AS_TEXT = {
    "integer": r"^\s*[-+]?[0-9][0-9_]*(\.0+)?\s*$",
    "number": r"^\s*[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*$",
    "boolean": "^([01tTfFyYnN]|[tT][rR][uU][eE]|[fF][aA][lL][sS][eE]|[yY][eE][sS]|[nN][oO]|[oO][nN]|[oO][fF][fF])$",
}


def schemas() -> dict[str, Schema]:
    """By file name."""
    config = _for_yaml(Config, variables=True)
    _let_kind_follow_name(config)
    found = {"config": config, "policy": _for_yaml(PolicyFile, variables=False)}
    found["bands"] = _for_yaml(BandsFile, variables=False)
    found |= {f"output-{kind.replace('_', '-')}": _answer(kind) for kind in get_args(OutputKind)}
    header = {"$schema": GenerateJsonSchema.schema_dialect, "$comment": SCHEMA_MARK}
    return {f"{name}.schema.json": header | schema for name, schema in found.items()}


def _answer(kind: OutputKind) -> Schema:
    schema = dict(output_schema(kind))
    full = {"required": schema.pop("required")}
    return schema | {"anyOf": [full, {"required": ["question"]}]}


class _Generator(GenerateJsonSchema):
    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """Asks each validator what it makes of one word, so a new field's shorthand needs no entry here."""
        function = schema["function"]
        made = function["function"]("word") if function["type"] == "no-info" else None
        return super().function_before_schema(schema) | ({_SHORTHAND: made} if isinstance(made, list | dict) else {})

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """Pydantic leaves out keys that are a union, such as the names of routes."""
        keys = schema.get("keys_schema")
        names = {"propertyNames": self.generate_inner(keys)} if keys and keys["type"] == "union" else {}
        return super().dict_schema(schema) | names

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _for_yaml(model: type[BaseModel], *, variables: bool) -> Schema:
    strict = model.model_json_schema(schema_generator=_Generator)
    widen = _Widening([{"$ref": "#/$defs/variable"}] if variables else [])
    definitions = {name: widen(schema) for name, schema in strict.pop("$defs", {}).items()}
    if variables:
        definitions["variable"] = {"type": "string", "pattern": VARIABLE}
    return widen(strict) | {"type": ["object", "null"], "$defs": definitions}


class _Widening:
    """The loader reads every scalar as text, fills in variables, drops nulls and only then converts."""

    def __init__(self, variable: list[Schema]) -> None:
        self._variable = variable

    def __call__(self, strict: Schema, *, optional: bool = False) -> Schema:
        notes = {key: strict[key] for key in ("title", "description", "default") if key in strict}
        forms = self._forms({key: value for key, value in strict.items() if key not in notes})
        forms += [_NULL] * (optional and _NULL not in forms)
        return notes | (forms[0] if len(forms) == 1 else {"anyOf": forms})

    def _forms(self, strict: Schema) -> list[Schema]:
        shorthand = strict.pop(_SHORTHAND, None)
        match strict.get("type"):
            case _ if "anyOf" in strict:
                return [form for option in strict["anyOf"] for form in self._forms(dict(option))]
            case _ if "$ref" in strict and shorthand:
                return [strict, {"type": "string"}]
            case "object":
                # In a mapping with no fields of its own, the one word is a key.
                words = (
                    strict["properties"][key] if "properties" in strict else strict["propertyNames"]
                    for key in shorthand or ()
                )
                bare = [form for word in words for form in self._forms(dict(word))]
                return [self._object(strict), *bare]
            case "array":
                item = strict["items"]
                one = [form for form in self._forms(dict(item)) if form.get("type") != "array"] if shorthand else []
                return [strict | {"items": self(item, optional=True)}, *one]
            case "string" if "enum" in strict or "const" in strict:
                return [strict, *self._variable]
            case "string":
                return [strict | {"type": ["string", "number", "boolean"]}, *self._variable * (len(strict) > 1)]
            case "integer" | "number" | "boolean" as kind:
                digits = [{"enum": [0, 1]}] * (kind == "boolean")
                return [strict, *digits, {"type": "string", "pattern": _AS_TEXT[kind]}, *self._variable]
        return [strict]

    def _object(self, strict: Schema) -> Schema:
        for pattern, value in strict.pop("patternProperties", {}).items():
            strict |= {"propertyNames": {"pattern": pattern}, "additionalProperties": value}
        if isinstance(values := strict.get("additionalProperties"), dict):
            strict["additionalProperties"] = self(values, optional=True)
        if fields := strict.get("properties"):
            required = strict.get("required", ())
            strict["properties"] = {key: self(field, optional=key not in required) for key, field in fields.items()}
        return strict


def _let_kind_follow_name(config: Schema) -> None:
    config["$defs"]["Runner"]["required"].remove("kind")
    runners = config["properties"]["runners"]["anyOf"][0]
    runner = runners["additionalProperties"]
    runners |= {
        "properties": dict.fromkeys(CLI_RUNNERS, runner),
        "additionalProperties": runner | {"required": ["kind"]},
    }
