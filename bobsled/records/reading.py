"""A change's folder of records, read back into the change that the workflow's guards can judge."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from bobsled.contracts.base import Record, digest, digest_bytes
from bobsled.contracts.change import Change, Landing
from bobsled.contracts.evidence import Assessment, Finding, Receipt, Review, Waiver
from bobsled.contracts.gates import Approval, Artifact
from bobsled.contracts.identity import Attempt
from bobsled.contracts.incidents import Maintenance
from bobsled.records.render import FORMAT_VERSION, INDEX

_KINDS: dict[str, tuple[type[Record], str, dict[str, str]]] = {
    # The record, the field of the change that holds it, and what is left out when it is committed.
    "provenance": (Artifact, "artifacts", {}),
    "approval": (Approval, "approvals", {}),
    "receipt": (Receipt, "receipts", {}),
    "review": (Review, "reviews", {"candidate_id": ""}),
    "finding": (Finding, "findings", {}),
    "waiver": (Waiver, "waivers", {}),
    "assessment": (Assessment, "assessments", {}),
    "attempt": (Attempt, "attempts", {"site": ""}),
    "landing": (Landing, "landing", {}),
    "maintenance": (Maintenance, "maintenance", {}),
}
_NAMES = re.compile(
    r"(intent|spec|plan)\.(md|provenance\.json)|review\.md|landing\.json|maintenance\.(md|json)|(approvals|evidence)/[\w.]+-[\w.-]+\.json"
)
_NOT_COMMITTED = {
    "repository_id": "", "repository": "", "execution": "", "head": "", "state": "awaiting_pr_approval",
    "stage": "awaiting_pr_approval",
}  # fmt: skip


class Break(NamedTuple):
    """A link of the chain that does not hold."""

    link: str
    message: str


class Unreadable(Exception):
    def __init__(self, name: str, why: str) -> None:
        self.found = Break("records", f"{name} {why}.")


class _Listed(Record):
    name: str
    digest: str
    stale: bool


class _Index(Record):
    files: tuple[_Listed, ...]


class Written(NamedTuple):
    """A record as it was committed. Digests are of this, so a newer Bobsled gets the same ones."""

    kind: str
    record: dict[str, Any]
    digest: str


@dataclass(frozen=True)
class Recorded:
    change: Change
    files: Mapping[str, bytes]
    written: Mapping[tuple[str, str], Written]
    """By kind and id."""
    breaks: tuple[Break, ...]
    """Where the files differ from their index."""

    def digest_of(self, kind: str, record_id: str) -> str:
        return self.written[kind, record_id].digest


def opened(name: str, data: bytes) -> Written:
    try:
        match from_json(data, allow_inf_nan=False):
            case {"format": version, "kind": str(kind), "record": dict(record)} if version == FORMAT_VERSION:
                return Written(kind, record, digest(record))
    except ValueError:
        raise Unreadable(name, "is not JSON") from None
    raise Unreadable(name, f"is no record of format {FORMAT_VERSION}. If a newer Bobsled wrote it, upgrade")


def parsed[R: Record](name: str, shape: type[R], record: object) -> R:
    try:
        return shape.model_validate_json(to_json(record))
    except ValidationError as error:
        first = error.errors()[0]
        raise Unreadable(name, f"is malformed ({'.'.join(map(str, first['loc']))}: {first['msg']})") from None


@lru_cache(maxsize=256)
def _read(name: str, data: bytes, is_stale: bool) -> tuple[Written, Record]:
    """Remembered, since a change's records branch repeats the files that it arrived with."""
    written = opened(name, data)
    if written.kind not in _KINDS:
        raise Unreadable(name, "is of an unknown kind. If a newer Bobsled wrote it, upgrade")
    shape, _, left_out = _KINDS[written.kind]
    given = {key: value for key, value in written.record.items() if key != "made_by"} | left_out
    return written, parsed(name, shape, given | ({"stale": is_stale} if "stale" in shape.model_fields else {}))


def read_records(files: Mapping[str, bytes]) -> Recorded:
    """Raises Unreadable when there is no telling what they say."""
    if INDEX not in files:
        raise Unreadable(INDEX, "is missing")
    index = opened(INDEX, files[INDEX]).record
    rows, _ = index.pop("files", None), index.pop("simulated", None)
    listed = parsed(INDEX, _Index, {"files": rows}).files
    fields: defaultdict[str, tuple[Any, ...]] = defaultdict(tuple)
    written: dict[tuple[str, str], Written] = {}
    for file in listed:
        # No review sees this folder, so nothing that could run may ride in it.
        if not _NAMES.fullmatch(file.name):
            raise Unreadable(file.name, "is not the name of a record")
        if file.name.endswith(".json") and file.name in files:
            found, record = _read(file.name, files[file.name], file.stale)
            fields[_KINDS[found.kind][1]] += (record,)
            if (key := (found.kind, found.record.get("id", found.record.get("name", file.name)))) in written:
                raise Unreadable(file.name, f"repeats the {found.kind} {key[1]}")
            written[key] = found
    # Whatever else the index says about the change is not evidence: that comes only from the files.
    single = {field: next(iter(fields.pop(field, ())), None) for field in ("landing", "maintenance")}
    blank = {field: None if field in single else () for _, field, _ in _KINDS.values()}
    change = parsed(INDEX, Change, index | _NOT_COMMITTED | blank | {"updated_at": index.get("created_at")})
    return Recorded(change.but(**fields, **single), files, written, _against_index(listed, files))


def _against_index(listed: tuple[_Listed, ...], files: Mapping[str, bytes]) -> tuple[Break, ...]:
    digests = {file.name: file.digest for file in listed}
    said = (
        *(f"{name} is missing" for name in digests if name not in files),
        *(f"{name} was added to the records" for name in files if name not in digests and name != INDEX),
        *(f"{name} was altered" for name, wanted in digests.items() if digest_bytes(files.get(name, b"")) != wanted
          and name in files),
    )  # fmt: skip
    return tuple(Break("records", f"{text}, by the digests in {INDEX}.") for text in said)
