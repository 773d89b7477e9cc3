"""Inspect's logs, in its `.eval` and `.json` formats. Inspect itself is not needed."""

import json
import re
import sys
import zlib
from pathlib import Path
from typing import Any

from bobsled.contracts.base import canonical_json, digest_bytes
from bobsled.decoding import too_large
from bobsled.evals.importing.rows import Rows, bad_input
from bobsled.limits import LARGEST_TABLE

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile  # Inspect compresses with Zstandard.

_GRADES = {"C": True, "I": False, "P": False, "N": False}
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_SHORT = r"[\w.-]{1,20}"
_DEFAULT_STEPS: tuple[object, ...] = ([], [["generate", {}]], [["generate", {"tool_calls": "loop"}]])
# These change how a model is reached, or which repeat this is, and not what is measured.
_INCIDENTAL = re.compile(r".*(connections|retries|timeout)|batch|cache|cache_prompt|seed")


def archive_rows(path: Path) -> Rows:
    try:
        with zipfile.ZipFile(path) as archive:
            header, samples = (json.loads(_member(path, archive, name)) for name in ("header.json", "summaries.json"))
    except (zipfile.BadZipFile, KeyError, EOFError, RuntimeError, zlib.error, ZstdError):
        remedy = "Let the eval finish; or, if this is a spreadsheet, save it as CSV."
        raise bad_input(str(path), f"it is not a finished Inspect log. {remedy}") from None
    return log_rows(path, header | {"samples": samples})


def _member(path: Path, archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        if (size := archive.getinfo(name).file_size) > LARGEST_TABLE:
            raise too_large(f"{name} in {path}", LARGEST_TABLE, "Run the eval in parts.")
        return member.read(size)


def log_rows(path: Path, log: dict[str, Any]) -> Rows:
    """A sample with an error or no score gives no cells: that is not the model's failure."""
    spec = log["eval"]
    shared = {
        "runner": "inspect",
        "model": spec["model"],
        "benchmark_version": spec.get("task_version"),
        "variant": _variant(spec, log["plan"]),
        "simulated": spec["model"].startswith("mockllm/"),
    }
    scorer = next((scorer["name"] for scorer in spec.get("scorers") or ()), None)
    for sample in log.get("samples") or ():
        place, scores = f"{path}, sample {sample['id']}", sample.get("scores")
        if sample.get("error") or not scores:
            yield place, {}
            continue
        value = (scores.get(scorer) or next(iter(scores.values())))["value"]
        usage = list((sample.get("model_usage") or {}).values())
        costs = [used.get("total_cost") for used in usage]
        cells = {
            "task": f"{spec['task']}/{sample['id']}",
            # A retry keeps the task's id, and copies the samples that had finished.
            "run_id": f"{spec['task_id']}/{sample['epoch']}",
            "resolved": _resolved(value),
            "seconds": sample.get("total_time"),
            "cost_usd": sum(costs) if costs and None not in costs else None,
            "input_tokens": sum(used.get(key) or 0 for used in usage for key in _INPUT_TOKENS) if usage else None,
            "output_tokens": sum(used.get("output_tokens") or 0 for used in usage) if usage else None,
        }
        yield place, shared | cells


def _variant(spec: dict[str, Any], plan: dict[str, Any]) -> str:
    """Logs are repeats of each other only if the task, the settings and the solver's steps were the same."""
    arguments = spec.get("task_args_passed")
    parts = [spec.get("solver"), arguments and canonical_json(arguments)]
    for key, value in sorted({**(spec.get("model_generate_config") or {}), **(plan.get("config") or {})}.items()):
        if value is not None and not _INCIDENTAL.fullmatch(key):
            parts.append(f"{key}={value if re.fullmatch(_SHORT, str(value)) else _digest(value)}")
    steps = [[step["solver"], step.get("params") or {}] for step in plan.get("steps") or ()]
    if steps not in _DEFAULT_STEPS:
        parts.append(f"steps={_digest(steps)}")
    return " ".join(filter(None, parts))


def _digest(value: object) -> str:
    return digest_bytes(json.dumps(value, sort_keys=True).encode())[:8]


def _resolved(value: object) -> object:
    """Partial credit is not a resolved task. A score on any other scale is left for validation to refuse."""
    if isinstance(value, float) and 0 < value < 1:
        return False
    return _GRADES.get(value, value) if isinstance(value, str) else value
