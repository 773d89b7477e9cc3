"""From a file or a folder, in any of the formats, to results with stable ids."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from unicodedata import normalize

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.evals import EvalResult
from bobsled.errors import InvalidInput
from bobsled.evals.importing import inspect_log, plain, published
from bobsled.evals.importing.rows import ImportedRow, Rows, bad_input, parsed

_SUFFIXES = (".eval", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
# Inspect keeps these beside its logs.
_MANIFESTS = ("logs.json", "listing.json", "eval-set.json")


def read_results(path: Path, suite: str, run_id: str | None = None) -> tuple[list[EvalResult], int]:
    """The results, and how many samples had no score. `run_id` is for the rows that have none of their own."""
    rows: list[ImportedRow] = []
    unscored = 0
    for file in _files(path):
        try:
            found = list(_rows(file))
        except UnicodeDecodeError:
            raise bad_input(str(file), "it is not UTF-8 text. Save it as CSV UTF-8.") from None
        except OSError as error:
            raise bad_input(str(error.filename or file), f"{error.strerror}. Check the path.") from None
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise bad_input(str(file), f"a field is missing or malformed ({error}). Export it again.") from None
        rows += [parsed(place, cells) for place, cells in found if cells]
        unscored += sum(not cells for _, cells in found)
    if not rows:
        raise bad_input(str(path), "it holds no scored results.")
    _require_one_spelling(path, rows)
    return _identified(rows, suite, run_id), unscored


def _require_one_spelling(path: Path, rows: list[ImportedRow]) -> None:
    """A slip of the keyboard would otherwise split a pair in two."""
    spellings: dict[tuple[str, ...], tuple[str, str]] = {}
    for pair in dict.fromkeys((row.runner, row.model) for row in rows):
        first = spellings.setdefault(tuple(normalize("NFKC", name).casefold().rstrip(".") for name in pair), pair)
        if first != pair:
            raise bad_input(str(path), f"it has both {'/'.join(first)} and {'/'.join(pair)}. Spell them alike.")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = (file for file in sorted(path.rglob("*")) if file.suffix in _SUFFIXES and file.name not in _MANIFESTS)
    return published.openhands_files(path) or list(inside)


def _rows(path: Path) -> Rows:
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        yield from plain.parquet_rows(path)
    elif data.startswith(b"PK\x03\x04"):
        yield from inspect_log.archive_rows(path)
    elif (text := data.decode("utf-8-sig")).lstrip().startswith(("{", "[")):
        yield from _json_rows(path, text)
    elif text.strip():
        yield from plain.csv_rows(path, text)


def _json_rows(path: Path, text: str) -> Rows:
    objects = list(plain.json_values(path, text))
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


def _identified(rows: list[ImportedRow], suite: str, default_run: str | None) -> list[EvalResult]:
    """An id is a digest of what was run, then its outcome. It depends on neither the format nor the order of rows."""
    seen: Counter[tuple[object, ...]] = Counter()
    results: dict[str, EvalResult] = {}
    for row in sorted(rows, key=lambda row: row.resolved):
        run_id = row.run_id or default_run
        key = (row.runner, row.model, row.task, run_id, row.variant, row.benchmark_version, row.prompt, row.role)
        # With no run id, a second row for a task is a repeat. With one, it is the same run again.
        seen[key, row.simulated] += row.run_id is None
        repeat = max(seen[key, row.simulated], 1)
        name = f"{digest_bytes(ascii((suite, key, row.simulated, repeat)).encode())[:32]}-{row.resolved:d}"
        added = {"id": name, "suite": suite, "source": "import", "run_id": run_id}
        results[name] = EvalResult.model_validate(vars(row) | added)
    return list(results.values())


def require_no_conflict(results: Sequence[EvalResult], known: Collection[str]) -> None:
    """Keeping only the outcomes that changed would bias every rate, and so would dropping them."""
    ids = {*known, *(result.id for result in results)}
    for result in results:
        if f"{result.id[:-1]}{not result.resolved:d}" in ids:
            raise InvalidInput(
                "conflicting_results",
                f"The same run of {result.runner}/{result.model} on {result.task} would be both resolved and not. "
                "If this is another run, name it in a run_id column or with --run-id; if it is a correction, "
                "import it into a new suite. Nothing was imported.",
            )
