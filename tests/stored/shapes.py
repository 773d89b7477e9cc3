"""The fields of every stored record, and which differences from an earlier version's would strand its data."""

import json
from typing import get_args

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from pydantic_core import to_jsonable_python

from bobsled.contracts.change import Landing
from bobsled.contracts.events import PAYLOADS
from bobsled.contracts.evidence import Assessment, Finding, Receipt, Review, Waiver
from bobsled.contracts.gates import Approval, Artifact
from bobsled.contracts.github_mutations import Mutation
from bobsled.contracts.identity import Attempt
from bobsled.contracts.incidents import Maintenance
from bobsled.records.adoptions import Adoption

STORED = (*PAYLOADS.values(), Adoption)
HASHED = (Approval, Artifact, Assessment, Attempt, Finding, Landing, Maintenance, Mutation, Receipt, Review, Waiver)
"""These are parsed, written out again and hashed: into gates' digests, committed records and effects' ids."""
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("pattern", "format"),
)


def _parts(annotation):
    yield annotation
    for inner in get_args(getattr(annotation, "__value__", annotation)):
        yield from _parts(inner)


def records_in(roots):
    found, waiting = {}, list(roots)
    while waiting:
        for part in _parts(waiting.pop()):
            if isinstance(part, type) and issubclass(part, BaseModel) and found.get(part.__name__) is not part:
                assert part.__name__ not in found, f"two stored records are named {part.__name__}"
                found[part.__name__] = part
                waiting += (field.annotation for field in part.model_fields.values())
    return found


def _forms(schema, named):
    """Each kind of value that a JSON schema lets in, such as `array of "passed"` or `string where minLength=1`."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return {name} if "properties" in named[name] else _forms(named[name], named)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return {form for choice in choices for form in _forms(choice, named)}
    if "const" in schema or "enum" in schema:
        return set(map(json.dumps, schema.get("enum") or [schema["const"]]))
    bounds = "".join(f" where {key}={schema[key]}" for key in _BOUNDS if key in schema)
    inside = {
        "array of": schema.get("items"),
        "object of": schema.get("additionalProperties"),
        "object keyed by": schema.get("propertyNames", {"type": "string"} if schema.get("type") == "object" else None),
        **{f"object keyed like {key} of": inner for key, inner in schema.get("patternProperties", {}).items()},
        **{f"array with at {place}": inner for place, inner in enumerate(schema.get("prefixItems", ()))},
    }
    within = (
        f"{how} {form}" for how, inner in inside.items() if isinstance(inner, dict) for form in _forms(inner, named)
    )
    return {schema.get("type", "anything") + bounds, *within}


def _shape(field, forms):
    if field.is_required():
        return {"takes": sorted(forms)}
    default = field.get_default(call_default_factory=True)
    is_unwritten = field.exclude_if and field.exclude_if(default)
    # A record's own shape has the defaults of its fields.
    spelled = default.model_dump(mode="json", exclude_defaults=True) if isinstance(default, BaseModel) else default
    return {"takes": sorted(forms), "added" if is_unwritten else "default": to_jsonable_python(spelled)}


def shapes_of(roots=STORED):
    """For each field of each record: what it takes, and its `default`, or the default with which it was `added`."""
    records = records_in(roots)
    named = models_json_schema([(record, "validation") for record in records.values()], by_alias=False)[1]["$defs"]
    return {
        name: {
            key: _shape(field, _forms(named[name]["properties"][key], named))
            for key, field in record.model_fields.items()
        }
        for name, record in sorted(records.items())
    }


def _is_taken(form, forms):
    """A bound may be dropped, and a word may become any text. A bound that is moved counts as a new one."""
    kind, *bounds = form.split(" where ")
    kinds = {kind, f"{kind.partition('"')[0]}string"} if '"' in kind else {kind}
    return any(other in kinds and set(its) <= set(bounds) for other, *its in (f.split(" where ") for f in forms))


def _faults(old, new, is_hashed):
    if new is None:
        yield "is gone"
    elif old is None:
        if not new.keys() & {"default", "added"}:
            yield "is new, and needs a default"
        elif is_hashed and "added" not in new:
            yield "is new and is hashed, so it needs `= added(DEFAULT)`"
    else:
        yield from (f"can no longer be {form}" for form in old["takes"] if not _is_taken(form, new["takes"]))
        was, now = ([json.dumps(s[key]) for key in ("default", "added") if key in s] for s in (old, new))
        if was and was != now:
            yield f"no longer has the default {was[0]}"
        elif is_hashed and ("added" in old) != ("added" in new):
            yield "is hashed, and its default is no longer written as it was"


def strandings(before, stored=STORED, hashed=HASHED):
    now, hashed = shapes_of(stored), records_in(hashed)
    for name, old in before.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        for key in old | now[name]:
            yield from (f"{name}.{key} {fault}" for fault in _faults(old.get(key), now[name].get(key), name in hashed))
