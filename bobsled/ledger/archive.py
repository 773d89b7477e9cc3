"""Export and import: a folder of plain files that can be checked without DuckDB."""

import json
import shutil
from collections.abc import Iterator
from datetime import datetime
from itertools import batched
from pathlib import Path

from pydantic import ValidationError

from bobsled.contracts.base import Record, canonical_json
from bobsled.contracts.events import PAYLOADS
from bobsled.contracts.evidence import LedgerHead
from bobsled.errors import InvalidInput, Refusal
from bobsled.ledger.files import Files
from bobsled.ledger.schema import GENESIS, SCHEMA_VERSION, StoredEvent, check_version
from bobsled.ledger.store import Ledger
from bobsled.ledger.verify import retained_digests


class Manifest(Record):
    schema_version: int
    head: LedgerHead
    files: tuple[str, ...]


def export_ledger(ledger: Ledger, folder: Path) -> Manifest:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInput("invalid_input", f"{folder} already exists. Name a new or empty folder.")
    manifest = Manifest(schema_version=SCHEMA_VERSION, head=ledger.head, files=tuple(retained_digests(ledger)))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "events.jsonl").open("w", encoding="utf-8") as out:
        for row in ledger.rows(through=manifest.head.seq):
            out.write(canonical_json(row._asdict() | {"at": row.at.isoformat(timespec="microseconds")}) + "\n")
    copies = Files(folder / "files")
    for digest in manifest.files:
        copies.path(digest).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ledger.files.path(digest), copies.path(digest))
    # Last, so that an export that was cut short is not mistaken for a whole one.
    (folder / "manifest.json").write_text(canonical_json(manifest) + "\n", encoding="utf-8")
    return manifest


def _damaged(path: Path, problem: str) -> InvalidInput:
    return InvalidInput("damaged_export", f"{path}: {problem}. Nothing was imported; use an intact export.")


def _rows(folder: Path) -> Iterator[StoredEvent]:
    path, previous = folder / "events.jsonl", GENESIS
    with path.open("rb") as lines:
        for seq, line in enumerate(filter(bytes.strip, lines), 1):
            try:
                fields = json.loads(line)
                row = StoredEvent(**fields | {"at": datetime.fromisoformat(fields["at"])})
            except (ValueError, TypeError, KeyError):
                raise _damaged(path, f"event {seq} is unreadable") from None
            if (row.seq, row.prev_digest, row.digest) != (seq, previous, row.computed_digest()):
                raise _damaged(path, f"the chain breaks at event {seq}")
            previous = row.digest
            yield row


def _require_known(row: StoredEvent, folder: Path) -> StoredEvent:
    """An event that cannot be read could never be taken out again, and nothing could be recorded after it."""
    try:
        PAYLOADS[row.type, row.version].model_validate_json(row.payload)
    except (KeyError, ValidationError):
        what = f"Event {row.seq} of {folder} ({row.type}, version {row.version}) is from a newer Bobsled"
        raise Refusal("newer_ledger", f"{what}. Nothing was imported. Upgrade Bobsled.") from None
    return row


def _checked(ledger: Ledger, folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
        check_version(manifest.schema_version, folder)
        digests = [GENESIS, *(_require_known(row, folder).digest for row in _rows(folder))]
    except (OSError, ValidationError):
        message = f"{folder} is not a whole export. Name a folder that `bobsled ledger export` made."
        raise InvalidInput("invalid_input", message) from None
    if digests[-1] != manifest.head.digest:
        raise _damaged(folder / "events.jsonl", f"it should end at event {manifest.head.seq}")
    copies = Files(folder / "files")
    if lost := next((digest for digest in manifest.files if not copies.is_intact(digest)), None):
        raise _damaged(copies.path(lost), "the file is missing or altered")
    shared = min(ledger.head.seq, manifest.head.seq)
    here = next(ledger.rows(shared - 1, through=shared)).digest if shared else GENESIS
    if here != digests[shared]:
        remedy = "Import it into a new data folder, by setting BOBSLED_HOME."
        raise Refusal("other_ledger", f"This ledger has a different history from {folder}. {remedy}")
    return manifest


def import_ledger(ledger: Ledger, folder: Path) -> int:
    """Restore what this ledger lacks of an export of itself, or all of it if empty. Returns the events added."""
    manifest, before = _checked(ledger, folder), ledger.head.seq
    copies = Files(folder / "files")
    for digest in manifest.files:
        ledger.files.put(copies.read(digest))
    if before == 0:
        ledger.adopt_id(manifest.head.id)
    for rows in batched((row for row in _rows(folder) if row.seq > before), 5000):
        ledger.extend(rows)
    return ledger.head.seq - before
