"""The fields of every stored record, and which differences from an earlier version's would strand its data."""

from typing import Literal, get_args, get_origin

from pydantic import BaseModel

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


def _choices(field):
    literals = (part for part in _parts(field.annotation) if get_origin(part) is Literal)
    return sorted({str(choice) for literal in literals for choice in get_args(literal)})


def shapes_of(roots=STORED):
    """For each record, its fields, each with the words that it is limited to."""
    return {
        name: {key: _choices(field) for key, field in record.model_fields.items()}
        for name, record in sorted(records_in(roots).items())
    }


def strandings(before, stored=STORED, hashed=HASHED):
    records, hashed = records_in(stored), records_in(hashed)
    for name, old in before.items():
        if name not in records:
            yield f"{name} is gone"
            continue
        fields = records[name].model_fields
        for key, choices in old.items():
            if key not in fields:
                yield f"{name}.{key} is gone"
            elif (now := _choices(fields[key])) and (lost := set(choices) - set(now)):
                yield f"{name}.{key} can no longer be {min(lost)}"
        for key, field in ((key, field) for key, field in fields.items() if key not in old):
            if field.is_required():
                yield f"{name}.{key} is new, and needs a default"
            elif name in hashed and not (field.exclude_if and field.exclude_if(field.get_default())):
                yield f"{name}.{key} is new and is hashed, so it needs `= added(DEFAULT)`"
