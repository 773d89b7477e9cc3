"""The OpenHands Index and BC-Bench, as their repositories store results."""

import json
import re
from pathlib import Path
from typing import Any

from bobsled.evals.importing.rows import Rows, bad_input

_RUNNERS = {"github-copilot": "copilot", "github-copilot-cli": "copilot", "openhands-sub-agents": "openhands-subagents"}


def _runner(agent_name: str) -> str:
    name = "-".join(re.findall(r"[^\W_]+", agent_name.lower()))
    return _RUNNERS.get(name, name)


def _repo(task: str) -> str | None:
    """`django__django-11099` is a task of `django/django`."""
    found = re.fullmatch(r"(.+?)__(.+)-\d+", task)
    return f"{found[1]}/{found[2]}" if found else None


def openhands_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*.json") if path.parent.name == "instance_results")
    if len(benchmarks := sorted({path.stem for path in files})) > 1:
        remedy = "Import each instance_results/BENCHMARK.json into a suite for that benchmark."
        raise bad_input(str(folder), f"it holds several benchmarks ({', '.join(benchmarks)}). {remedy}")
    return files


def openhands_rows(path: Path, outcomes: dict[str, Any]) -> Rows:
    folder = path.parent.parent
    metadata = json.loads((folder / "metadata.json").read_bytes())
    model = metadata.get("directory_name") or metadata["model"]
    pair = {"runner": _runner(metadata["agent_name"]), "model": model.lower()}
    for task, outcome in outcomes.items():
        # The index writes 0 for a cost that was not recorded.
        cells = {"resolved": outcome["resolved"], "cost_usd": outcome.get("cost") or None}
        yield f"{path}, {task}", pair | cells | {"task": task, "repo": _repo(task)}


def bc_bench_rows(place: str, run: dict[str, Any]) -> Rows:
    """One run of the benchmark. Its times and tokens are averages over the run, so no task gets them."""
    shared = {
        "runner": _runner(run["agent_name"]),
        "model": run["model"],
        "run_id": run.get("github_run_id"),
        "benchmark_version": run.get("benchmark_version"),
        "variant": _variant(run.get("experiment") or {}),
    }
    for task, resolved in run["instance_results"].items():
        yield f"{place}, {task}", shared | {"task": task, "repo": _repo(task), "resolved": resolved}


def _variant(experiment: dict[str, Any]) -> str:
    settings = {key: value for key, value in sorted(experiment.items()) if value}
    servers = [f"{server}-mcp" for server in settings.pop("mcp_servers", ())]
    others = [key if value is True else f"{key}={value}" for key, value in settings.items()]
    return "+".join(servers + others) or "default"
