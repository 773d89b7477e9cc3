"""The caches: folded state and the typed tables, stored with the event they reflect."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from bobsled.contracts import views
from bobsled.contracts.base import canonical_json
from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.repository import Repository
from bobsled.errors import InvalidInput
from bobsled.ledger.store import Ledger

# Raise this when the fold or a table changes shape: caches of another version are rebuilt.
CACHE_VERSION = 1


def _columns(text: str, **typed: str) -> dict[str, str]:
    """Column names in order; those not given a type are text."""
    return {name: typed.get(name, "VARCHAR") for name in text.split()}


TABLES = {
    "changes": _columns(
        "id title state stage risk declared_risk origin quick branch target repository repository_id creator gate "
        "blocked run rounds_used cost_usd cost_complete simulated landed_commit created_at updated_at",
        quick="BOOLEAN", run="INTEGER", rounds_used="INTEGER", cost_usd="DOUBLE", cost_complete="BOOLEAN",
        simulated="BOOLEAN", created_at="TIMESTAMP", updated_at="TIMESTAMP",
    ),
    "attempts": _columns(
        "change_id id task_id run role profile execution runner model resolved_model resolved_models model_source "
        "provider family outcome failure cost_usd input_tokens output_tokens simulated policy prompt transcript "
        "started_at ended_at",
        run="INTEGER", resolved_models="VARCHAR[]", cost_usd="DOUBLE", input_tokens="BIGINT", output_tokens="BIGINT",
        simulated="BOOLEAN", started_at="TIMESTAMP", ended_at="TIMESTAMP",
    ),
    "receipts": _columns(
        "change_id id task_id attempt_id kind name subject outcome argv workspace commit tree base started_at "
        "ended_at exit_code output_digest log flaky simulated stale",
        argv="VARCHAR[]", started_at="TIMESTAMP", ended_at="TIMESTAMP", exit_code="INTEGER", flaky="BOOLEAN",
        simulated="BOOLEAN", stale="BOOLEAN",
    ),
    "approvals": _columns(
        "change_id id gate role policy digest commit actor comment queued at stale",
        queued="BOOLEAN", at="TIMESTAMP", stale="BOOLEAN",
    ),
    "findings": _columns(
        "change_id id review_id attempt_id role reviewer severity message path line open waived simulated stale",
        line="BIGINT", open="BOOLEAN", waived="BOOLEAN", simulated="BOOLEAN", stale="BOOLEAN",
    ),
    "repositories": _columns("id path default_branch trusted removed", trusted="BOOLEAN", removed="BOOLEAN"),
}  # fmt: skip
READABLE = ("events", *TABLES)
_ALL = TABLES | {"states": _columns("id kind state")}
_KEYS = {name: "change_id" if "change_id" in columns else "id" for name, columns in _ALL.items()}


@dataclass
class Unsaved:
    """What has changed since the caches were last written."""

    changes: dict[str, Change] = field(default_factory=dict)
    repositories: dict[str, Repository] = field(default_factory=dict)
    receipts: list[Receipt] = field(default_factory=list)
    """Those of `bobsled check`, which belong to no change."""

    def copy(self) -> "Unsaved":
        return Unsaved(dict(self.changes), dict(self.repositories), list(self.receipts))

    def forget(self, saved: "Unsaved") -> None:
        """Drop what was saved, but not what has changed again since."""
        self.changes = {key: c for key, c in self.changes.items() if saved.changes.get(key) is not c}
        self.repositories = {key: r for key, r in self.repositories.items() if saved.repositories.get(key) is not r}
        self.receipts = self.receipts[len(saved.receipts) :]


def receipt_with_log(ledger: Ledger, receipt: Receipt) -> views.Row:
    log = str(ledger.files.path(receipt.output_digest)) if receipt.output_digest else None
    return views.receipt_row(receipt) | {"log": log}


class Tables:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def saved_seq(self) -> int | None:
        """The last event that the caches reflect; None if they cannot be used."""
        with self._ledger.cursor() as cursor:
            found = cursor.execute("SELECT value FROM meta WHERE key = 'caches'").fetchone()
        version, seq = json.loads(found[0]) if found else (None, 0)
        return seq if version == CACHE_VERSION and 0 <= seq <= self._ledger.head.seq else None

    def save(self, unsaved: Unsaved, seq: int, *, replace: bool = False) -> None:
        keys = json.dumps([*unsaved.changes, *unsaved.repositories])
        with self._ledger.cursor() as cursor:
            cursor.begin()
            for name, rows in self._rows(unsaved).items():
                if replace:
                    columns = ", ".join(f'"{column}" {kind}' for column, kind in _ALL[name].items())
                    cursor.execute(f"CREATE OR REPLACE TABLE {name} ({columns})")
                if rows:
                    cursor.execute(f"DELETE FROM {name} WHERE {_KEYS[name]} IN (SELECT unnest(?::VARCHAR[]))", [keys])
                    select = f"SELECT unnest(r) FROM (SELECT unnest(from_json(?, '{json.dumps([_ALL[name]])}')) r)"
                    cursor.execute(f"INSERT INTO {name} {select}", [json.dumps(rows)])
            cursor.execute("INSERT OR REPLACE INTO meta VALUES ('caches', ?)", [json.dumps([CACHE_VERSION, seq])])
            cursor.commit()

    def _rows(self, unsaved: Unsaved) -> dict[str, list[views.Row]]:
        rows: dict[str, list[views.Row]] = {name: [] for name in _ALL}
        rows["receipts"] += [receipt_with_log(self._ledger, receipt) for receipt in unsaved.receipts]
        for repository in unsaved.repositories.values():
            rows["repositories"].append(dict(repository) | {"trust": None, "trusted": repository.trust is not None})
            rows["states"].append({"id": repository.id, "kind": "repository", "state": canonical_json(repository)})
        for change in unsaved.changes.values():
            waiting = {"gate": change.gate and change.gate.name, "blocked": change.blocked and change.blocked.reason}
            rows["changes"].append(views.change_row(change) | waiting)
            kind = "ended" if change.at_rest else "live"
            rows["states"].append({"id": change.id, "kind": kind, "state": canonical_json(change)})
            parts = {
                "attempts": [
                    a | {"failure": a["failure"] and a["failure"]["kind"]} for a in views.attempt_rows(change)
                ],
                "receipts": [receipt_with_log(self._ledger, receipt) for receipt in change.receipts],
                "approvals": views.approval_rows(change),
                "findings": views.finding_rows(change),
            }
            for name, part in parts.items():
                rows[name] += [row | {"change_id": change.id} for row in part]
        return rows

    def repositories(self) -> list[Repository]:
        return [Repository.model_validate_json(state) for state in self._states("kind = 'repository'")]

    def live_changes(self) -> list[Change]:
        return [Change.model_validate_json(state) for state in self._states("kind = 'live'")]

    def changes(self, ids: Sequence[str]) -> list[Change]:
        states = self._states("id IN (SELECT unnest(?::VARCHAR[]))", json.dumps(ids)) if ids else []
        return [Change.model_validate_json(state) for state in states]

    def change_index(self) -> dict[str, str]:
        """Every change's id, oldest first, with its repository's."""
        with self._ledger.cursor() as cursor:
            return dict(cursor.execute("SELECT id, repository_id FROM changes ORDER BY created_at, id").fetchall())

    def fingerprint(self) -> str:
        """A digest of every cached row, to show that a rebuild changed nothing."""
        rows = " UNION ALL ".join(f"SELECT md5(t::VARCHAR) AS row FROM {name} t" for name in _ALL)
        with self._ledger.cursor() as cursor:
            return str(cursor.execute(f"SELECT sha256(string_agg(row ORDER BY row)) FROM ({rows})").fetchall()[0][0])

    def _states(self, condition: str, *parameters: str) -> list[str]:
        with self._ledger.cursor() as cursor:
            return [
                row[0] for row in cursor.execute(f"SELECT state FROM states WHERE {condition}", parameters).fetchall()
            ]

    def as_arrow(self, name: str) -> bytes:
        """A whole table as an Arrow stream. Users' SQL runs on such copies, never on the ledger."""
        import pyarrow  # Slow to load and large, and most control planes never need it.

        if name not in READABLE:
            raise InvalidInput("invalid_input", f"There is no table {name}. The tables are: {', '.join(READABLE)}.")
        sink = pyarrow.BufferOutputStream()
        with self._ledger.cursor() as cursor:
            reader = cursor.sql(f"SELECT * FROM {name}").to_arrow_reader()
            with pyarrow.ipc.new_stream(sink, reader.schema) as writer:
                for batch in reader:
                    writer.write_batch(batch)
        return bytes(sink.getvalue())
