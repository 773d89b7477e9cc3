"""The caches: folded state and the typed tables, stored with the event they reflect."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import batched

from bobsled.contracts import views
from bobsled.contracts.base import canonical_json
from bobsled.contracts.budgets import Spend
from bobsled.contracts.change import Change
from bobsled.contracts.events import Journalled
from bobsled.contracts.identity import Pause
from bobsled.contracts.metrics import PointFile
from bobsled.contracts.repository import Repository
from bobsled.errors import InvalidInput
from bobsled.ledger.columns import INTERNAL, JOURNALS, READABLE, TABLES, change_rows, entry_rows
from bobsled.ledger.inserting import insert_many
from bobsled.ledger.metric_views import METRICS
from bobsled.ledger.points import UNSEALED, load_file, naive
from bobsled.ledger.store import Ledger, one_of

# Raise this when the fold or a table changes shape: caches of another version are rebuilt.
CACHE_VERSION = 13
_ALL = TABLES | INTERNAL
_KEYS = {name: "change_id" if "change_id" in columns else "id" for name, columns in _ALL.items()}
_LISTED = """(SELECT unnest(from_json(?, '["VARCHAR"]')))"""
# Failures of the machine or the provider are not the pair's.
_PAIR_RESULTS = """
SELECT to_json(t) FROM (
    SELECT role, runner, model, a.simulated, count(*) AS attempts, count_if(outcome = 'succeeded') AS succeeded,
           count(passed) AS verified, count(*) FILTER (passed) AS passed, avg(a.cost_usd) AS cost_usd,
           bool_or(a.cost_estimated) AS cost_estimated, avg(epoch(ended_at - started_at)) AS seconds
    FROM attempts a JOIN changes c ON c.id = a.change_id
    LEFT JOIN (SELECT attempt_id, bool_and(ok) AS passed FROM (
        SELECT attempt_id, bool_or(outcome IN ('passed', 'skipped')) AS ok FROM receipts
        WHERE kind = 'check' AND subject = 'candidate' GROUP BY attempt_id, name) GROUP BY attempt_id) r
    ON r.attempt_id = a.id
    WHERE repository_id = ? AND outcome IN ('succeeded', 'failed')
      AND coalesce(failure, '') NOT IN ('environment', 'setup', 'login', 'quota', 'overload')
    GROUP BY ALL ORDER BY ALL) t
"""
Folded = Change | Repository | Pause | Journalled


@dataclass
class Unsaved:
    """What has changed since the caches were last written."""

    states: dict[str, Folded] = field(default_factory=dict)
    rows: list[tuple[str, views.Row]] = field(default_factory=list)
    """Rows that one event makes, and nothing changes later, each with its table."""

    def copy(self) -> "Unsaved":
        return Unsaved(dict(self.states), list(self.rows))

    def forget(self, saved: "Unsaved") -> None:
        """Drop what was saved, but not what has changed again since."""
        self.states = {key: state for key, state in self.states.items() if saved.states.get(key) is not state}
        self.rows = self.rows[len(saved.rows) :]


class Tables:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        with ledger.cursor() as cursor:
            cursor.execute(UNSEALED)

    def saved_seq(self) -> int | None:
        """The last event that the caches reflect; None if they cannot be used."""
        with self._ledger.cursor() as cursor:
            found = cursor.execute("SELECT value FROM meta WHERE key = 'caches'").fetchone()
        version, seq = json.loads(found[0]) if found else (None, 0)
        return seq if version == CACHE_VERSION and 0 <= seq <= self._ledger.head.seq else None

    def save(self, unsaved: Unsaved, seq: int, *, replace: bool = False) -> None:
        with self._ledger.writing(), self._ledger.cursor() as cursor:
            cursor.begin()
            for name, rows in self._rows(unsaved).items():
                if replace:
                    columns = ", ".join(f'"{column}" {kind}' for column, kind in _ALL[name].items())
                    cursor.execute(f"CREATE OR REPLACE TABLE {name} ({columns})")
                if name == "metric_points":
                    # Each of these rows stands for a file of points, which DuckDB reads by itself.
                    for batch in rows:
                        load_file(cursor, self._ledger.files, PointFile(**batch))
                    continue
                if rows and name not in JOURNALS:
                    keys = json.dumps(list({row.get(_KEYS[name]) for row in rows}))
                    cursor.execute(f"DELETE FROM {name} WHERE {_KEYS[name]} IN {_LISTED}", [keys])
                if rows:
                    insert_many(cursor, name, _ALL[name], rows)
            cursor.execute("INSERT OR REPLACE INTO meta VALUES ('caches', ?)", [json.dumps([CACHE_VERSION, seq])])
            cursor.commit()

    def _rows(self, unsaved: Unsaved) -> dict[str, list[views.Row]]:
        rows: dict[str, list[views.Row]] = {name: [] for name in _ALL}
        for table, row in unsaved.rows:
            rows[table].append(row)
        for table in ("github_pulls", "github_runs"):
            rows[table] = list({row["id"]: row for row in rows[table]}.values())
        for key, state in unsaved.states.items():
            kind = type(state).__name__.lower()
            if isinstance(state, Repository):
                rows["repositories"].append(dict(state) | {"trust": None, "trusted": state.trust is not None})
            elif isinstance(state, Change):
                kind = "ended" if state.at_rest else "live"
                for table, row in change_rows(state, self._ledger.files):
                    rows[table].append(row)
            elif isinstance(state, Journalled):
                kind = state.type
                for table, row in entry_rows(state):
                    rows[table].append(row)
            rows["states"].append({"id": key, "kind": kind, "state": canonical_json(state)})
        return rows

    def pauses(self) -> list[Pause]:
        return [Pause.model_validate_json(state) for state in self._states("kind = 'pause'")]

    def entries[Entry: Journalled](self, kind: type[Entry]) -> list[Entry]:
        return [kind.model_validate_json(state) for state in self._states("kind = ? ORDER BY id", kind.type)]

    def entries_where[Entry: Journalled](self, kind: type[Entry], path: str, value: str) -> list[Entry]:
        condition = "kind = ? AND json_extract_string(state, ?) = ? ORDER BY id"
        return [kind.model_validate_json(state) for state in self._states(condition, kind.type, f"$.{path}", value)]

    def spending_since(self, moment: datetime) -> list[tuple[str, str, str, Spend]]:
        """The repository, change and id of each attempt that has ended since, with what it spent."""
        query = "SELECT repository_id, change_id, id, usd, tokens, minutes FROM spending WHERE ended_at >= ?"
        with self._ledger.cursor() as cursor:
            found = cursor.execute(query, [naive(moment)]).fetchall()
        return [(row[0], row[1], row[2], Spend(usd=row[3], tokens=row[4], minutes=row[5])) for row in found]

    def pair_results(self, repository_id: str) -> list[views.Row]:
        with self._ledger.cursor() as cursor:
            return [json.loads(row) for (row,) in cursor.execute(_PAIR_RESULTS, [repository_id]).fetchall()]

    def eval_ids(self, suite: str) -> set[str]:
        with self._ledger.cursor() as cursor:
            return {row[0] for row in cursor.execute("SELECT id FROM eval_results WHERE suite = ?", [suite]).fetchall()}

    def eval_counts(self) -> dict[str, int]:
        with self._ledger.cursor() as cursor:
            return dict(cursor.execute("SELECT suite, count(*) FROM eval_results GROUP BY suite").fetchall())

    def eval_results(self, suite: str) -> list[views.Row]:
        with self._ledger.cursor() as cursor:
            found = cursor.execute("SELECT to_json(t) FROM eval_results t WHERE suite = ?", [suite]).fetchall()
        return [json.loads(row) for (row,) in found]

    def github_known(self, repository_id: str) -> dict[str, datetime]:
        """The id of each pull request and finished run that is stored, with when it last changed."""
        query = """SELECT id, updated_at FROM github_pulls WHERE repository_id = $1
            UNION ALL SELECT id, ended_at FROM github_runs WHERE repository_id = $1"""
        with self._ledger.cursor() as cursor:
            return {key: at.replace(tzinfo=UTC) for key, at in cursor.execute(query, [repository_id]).fetchall()}

    def latest(self, journal: str, *keys: str) -> list[views.Row]:
        """The newest row of a journal for each value of the keys."""
        newest = f'row_number() OVER (PARTITION BY {", ".join(f'"{key}"' for key in keys)} ORDER BY "at" DESC) = 1'
        with self._ledger.cursor() as cursor:
            found = cursor.execute(
                f'SELECT to_json(t) FROM {journal} t QUALIFY {newest} ORDER BY "at", t.rowid'
            ).fetchall()
        return [json.loads(row) for (row,) in found]

    def repositories(self) -> list[Repository]:
        return [Repository.model_validate_json(state) for state in self._states("kind = 'repository'")]

    def live_changes(self) -> list[Change]:
        return [Change.model_validate_json(state) for state in self._states("kind = 'live'")]

    def changes(self, ids: Sequence[str]) -> list[Change]:
        pages = (self._states(one_of("id", page), *page) for page in batched(ids, 500))
        return [Change.model_validate_json(state) for page in pages for state in page]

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
            reader = cursor.sql(METRICS if name == "metrics" else f"SELECT * FROM {name}").to_arrow_reader()
            with pyarrow.ipc.new_stream(sink, reader.schema) as writer:
                for batch in reader:
                    writer.write_batch(batch)
        return bytes(sink.getvalue())
