"""From a file or a folder, in any of the formats, to results with stable ids."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, starmap
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.evals import EvalResult
from bobsled.contracts.table_text import JSON_START, require_within
from bobsled.decoding import decoded, read_within, start_of
from bobsled.errors import InvalidInput
from bobsled.evals.importing import inspect_log, plain, published
from bobsled.evals.importing.rows import IN_PARTS, ImportedRow, Rows, bad_input, parsed
from bobsled.limits import LARGEST_TABLE, MOST_RESULTS

_SUFFIXES = (".eval", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
# Inspect keeps these beside its logs.
_MANIFESTS = ("logs.json", "listing.json", "eval-set.json")
# What pandas calls the index that it saves.
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


class Reading(NamedTuple):
    results: list[EvalResult]
    unscored: int
    """Samples left out, for an error or no score."""
    empty_outcomes: int
    """Rows that count as not resolved because they do not say."""
    ignored_columns: list[str]


class Known(NamedTuple):
    """What a new result is checked against, of each that its suite has."""

    id: str
    runner: str
    model: str
    task: str
    repo: str | None


def read_results(path: Path, suite: str, run_id: str | None = None) -> Reading:
    """`run_id` is for the rows that have none of their own."""
    tables: dict[Path, list[ImportedRow]] = {}
    columns: set[str] = set()
    count = unscored = 0
    for file in _files(path):
        try:
            found = list(islice(_rows(file), MOST_RESULTS - count + 1))
        except OSError as error:
            raise bad_input(str(error.filename or file), f"{error.strerror}. Check the path.") from None
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
            raise bad_input(str(file), f"a field is missing or malformed ({error}). Export it again.") from None
        if (count := count + len(found)) > MOST_RESULTS:
            raise bad_input(str(path), f"it has over {MOST_RESULTS:,} rows. {IN_PARTS}")
        tables[file] = [parsed(place, cells) for place, cells in found if cells]
        unscored += sum(not cells for _, cells in found)
        columns.update(*(cells for _, cells in found))
    rows = _without_copies(tables)
    if not rows:
        raise bad_input(str(path), "it holds no scored results.")
    _require_clear_names(str(path), rows, ())
    identified = _identified(path, rows, suite, run_id)
    return Reading(
        [result for result, _ in identified],
        unscored,
        empty_outcomes=sum("resolved" not in row.model_fields_set for _, row in identified),
        ignored_columns=sorted(c for c in columns if c not in ImportedRow.model_fields and not _INDEX.fullmatch(c)),
    )


def _content(row: ImportedRow) -> tuple[object, ...]:
    """Formats keep different numbers of digits."""
    return tuple(f"{value:.6g}" if isinstance(value, float) else value for value in vars(row).values())


def _without_copies(tables: dict[Path, list[ImportedRow]]) -> list[ImportedRow]:
    """Rows with no run id would pass for repeats of their own copies."""
    kept: dict[Path, Counter[tuple[object, ...]]] = {}
    rows: list[ImportedRow] = []
    for file, table in tables.items():
        unnamed = Counter(_content(row) for row in table if row.run_id is None and len(tables) > 1)
        for other, theirs in kept.items() if unnamed else ():
            same_name = other.with_suffix("") == file.with_suffix("")
            if same_name and unnamed == theirs:
                rows += [row for row in table if row.run_id is not None]
                break
            if same_name or unnamed.keys() <= theirs.keys() or theirs.keys() <= unnamed.keys():
                remedy = "If so, move one out of the folder; if not, import each with its own --run-id."
                raise bad_input(str(file), f"it may hold the same runs as {other}. {remedy}")
        else:
            rows += table
            if unnamed:
                kept[file] = unnamed
    return rows


def _folded(name: str) -> str:
    return "/".join(part.rstrip(".") for part in normalize("NFKC", name).casefold().split("/"))


def _require_clear_names(place: str, rows: Sequence[ImportedRow | EvalResult], known: Sequence[Known]) -> None:
    """A slip of the keyboard would split a pair or a task in two, and a shared id would make two tasks one."""

    def clash(keyed: Callable[..., tuple[str, str | None]], *columns: str) -> tuple[str, str, str] | None:
        accepted = dict.fromkeys(starmap(keyed, _distinct(known, columns)))
        first = {key: name for key, name in accepted if name}
        for key, name in starmap(keyed, _distinct(rows, columns)):
            if name and (key, name) not in accepted and (other := first.setdefault(key, name)) != name:
                return key, other, name
        return None

    if found := clash(_spelling, "runner", "model") or clash(_spelling, "task"):
        raise bad_input(place, f"it would have both {found[1]} and {found[2]}. Spell them alike.")
    if found := clash(lambda task, repo: (task, repo and _folded(repo)), "task", "repo"):
        remedy = "If these are two tasks, put the repository in their ids; if one, spell its repo alike."
        raise bad_input(place, f"task {found[0]} would be in both {found[1]} and {found[2]}. {remedy}")


def _distinct(rows: Sequence[object], columns: Sequence[str]) -> Iterable[tuple[Any, ...]]:
    """Most rows repeat these cells, and folding a name is slow."""
    return dict.fromkeys(zip(*(map(attrgetter(column), rows) for column in columns), strict=True))


def _spelling(*parts: str) -> tuple[str, str]:
    name = "/".join(parts)
    return _folded(name), name


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in _SUFFIXES and file.is_file())
    return published.openhands_files(path) or [file for file in inside if not _is_aside(file.relative_to(path))]


def _is_aside(file: Path) -> bool:
    """Not results: a manifest, or what macOS, Office or Jupyter leave beside a file."""
    return file.name in _MANIFESTS or file.name.startswith(("._", "~$")) or ".ipynb_checkpoints" in file.parts


def _rows(path: Path) -> Rows:
    start = start_of(path, 4) if path.is_file() else b""
    if start == b"PAR1":
        yield from plain.parquet_rows(path)
    elif start == b"PK\x03\x04":
        yield from inspect_log.archive_rows(path)
    elif (text := decoded(path, read_within(path, LARGEST_TABLE, IN_PARTS))).strip():
        is_json = JSON_START.match(text)
        # Other tools' logs nest several objects in each result.
        require_within(path, text, MOST_RESULTS * (4 if is_json else 1), IN_PARTS)
        yield from _json_rows(path, text) if is_json else plain.csv_rows(path, text)


def _json_rows(path: Path, text: str) -> Rows:
    objects = list(plain.json_items(path, text))
    if others := [place for place, value in objects if not (isinstance(value, dict) and value)]:
        raise bad_input(others[0], "a result must be a JSON object with runner, model, task and resolved.")
    first = objects[0][1] if objects else {}
    if path.parent.name == "instance_results":
        yield from published.openhands_rows(path, first)
    elif "eval" in first and "plan" in first:
        yield from inspect_log.log_rows(path, first)
    elif "instance_results" in first:
        for place, run in objects:
            yield from published.bc_bench_rows(place, run)
    elif objects:
        yield from plain.object_rows(path, objects)


def _identified(
    path: Path, rows: list[ImportedRow], suite: str, default_run: str | None
) -> list[tuple[EvalResult, ImportedRow]]:
    """An id is a digest of what was run, then its outcome. It depends on neither the format nor the order of rows."""
    seen: Counter[tuple[object, ...]] = Counter()
    results: dict[str, tuple[EvalResult, ImportedRow]] = {}
    for row in sorted(rows, key=lambda row: row.resolved):
        run_id = row.run_id or default_run
        key = (row.runner, row.model, row.task, run_id, row.variant, row.benchmark_version, row.prompt, row.role)
        # With no run id, a second row for a task is a repeat. With one, it is the same run again.
        seen[key, row.simulated] += row.run_id is None
        repeat = max(seen[key, row.simulated], 1)
        name = f"{digest_bytes(ascii((suite, key, row.simulated, repeat)).encode())[:32]}-{row.resolved:d}"
        added = {"id": name, "suite": suite, "source": "import", "run_id": run_id}
        if name in results:
            _require_same(path, results[name][1], row)
        results[name] = EvalResult.model_validate(vars(row) | added), row
    return list(results.values())


def _require_same(path: Path, first: ImportedRow, second: ImportedRow) -> None:
    for column, one, other in zip(vars(first), _content(first), _content(second), strict=True):
        if one != other:
            run = f"run {first.run_id or second.run_id} of {first.runner}/{first.model} on {first.task}"
            values = " and ".join("empty" if value is None else str(value) for value in (one, other))
            remedy = "Give each repeat its own run_id, or remove the wrong row."
            raise bad_input(str(path), f"{run} is there twice, with {column} {values}. {remedy}")


def require_no_conflict(suite: str, results: Sequence[EvalResult], known: Sequence[Known]) -> None:
    """Keeping only the outcomes that changed would bias every rate, and so would dropping them."""
    if known:
        _require_clear_names(f"Suite {suite}", results, known)
    ids = {*(row.id for row in known), *(result.id for result in results)}
    for result in results:
        if f"{result.id[:-1]}{not result.resolved:d}" in ids:
            raise InvalidInput(
                "conflicting_results",
                f"The same run of {result.runner}/{result.model} on {result.task} would be both resolved and not. "
                "If this is another run, name it in a run_id column or with --run-id; if it is a correction, "
                "import it into a new suite. Nothing was imported.",
            )
