"""Commands that make and run eval suites."""

import re
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bobsled.cli import completion
from bobsled.cli.options import at_terminal, common_options, emit, repo_path
from bobsled.client.transport import Client, Json
from bobsled.errors import BobsledError, InvalidInput

_POLL_SECONDS = 0.3
_PATIENCE_SECONDS = 120
_EXIT_STATUS = {"completed": 0, "paused": 3, "budget": 3}
_Positive = click.IntRange(min=1)


def _name(given: str, what: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", given):
        raise InvalidInput("invalid_input", f"{given!r} cannot name a {what}. Use letters, digits, `.`, `_` and `-`.")
    return given


@click.command()
@click.option(
    "--suite",
    required=True,
    shell_complete=completion.suites,
    help="A name for the suite. Mining it again keeps what was proved.",
)
@click.option("--limit", type=_Positive, metavar="N", default=50, show_default=True, help="Stop at this many tasks.")
@click.option(
    "--commits", type=_Positive, metavar="N", default=500, show_default=True, help="Look no further back than this."
)
@click.option("--commit", help="Add just this commit, such as the fix of an incident.")
@click.option(
    "--role",
    type=click.Choice(["build", "routine_review", "security_review"]),
    default="build",
    help="Review tasks are reverted fixes, and clean diffs as controls.",
)
@click.option(
    "--check",
    "only",
    shell_complete=completion.checks,
    metavar="NAME",
    multiple=True,
    help="Judge by just this check. May be repeated.",
)
@common_options
def mine(suite: str, **options: Any) -> int:
    """Turn the repository's history into tasks. No model is called."""
    client, suite, repo = Client(), _name(suite, "suite"), repo_path()
    found = _watch(client, suite, lambda: client.work("eval_mine", repo=repo, suite=suite, **options))
    emit(found, "eval_runs.mined")
    return int(found["stopped"])


@click.command()
@click.argument("suite", shell_complete=completion.suites)
@click.option("--pair", "pairs", metavar="RUNNER/MODEL", multiple=True, help="Default: the pairs of the role's route.")
@click.option(
    "--prompt",
    "prompts",
    metavar="[NAME=]FILE",
    multiple=True,
    help="Instructions to try in place of the role's own, which `current` names. May be repeated.",
)
@click.option("--repeats", type=click.IntRange(1, 100), metavar="N", default=1, help="Tries at each task.")
@click.option(
    "--budget",
    type=click.FloatRange(0, min_open=True),
    metavar="USD",
    help="For all of its tries. Default: budgets.change_usd, within what is left of budgets.day_usd.",
)
@click.option("--race", is_flag=True, help="Drop clear losers early.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--jobs",
    type=_Positive,
    metavar="N",
    help="Tries at once. Default: budgets.max_parallel, or the cluster's threads.",
)
@click.option("--estimate", is_flag=True, help="Print the estimate, and run nothing.")
@click.option("--yes", "-y", is_flag=True, help="At a terminal, do not ask first.")
@click.option("--follow", is_flag=True, help="Watch the suite's run, or print how the last one ended.")
@click.option("--stop", is_flag=True, help="End the suite's run. Its results are kept.")
@common_options
def run(suite: str, prompts: tuple[str, ...], estimate: bool, yes: bool, follow: bool, stop: bool, **how: Any) -> int:
    """Run a suite, by its name or its YAML file. It calls models, at your cost; run it again to resume."""
    from bobsled.cli.render.eval_runs import forecast_lines

    client = Client()
    if suite.lower().endswith((".yaml", ".yml")):
        suite = client.work("eval_load", repo=repo_path(), file=Path(suite).resolve(), name_only=stop or follow)[
            "suite"
        ]
    if stop:
        emit(client.call("eval_stop", suite=suite), "eval_runs.ran")
        return 0
    if follow:
        ended = _watch(client, suite, None)
        if ended["state"] is None:
            remedy = "Leave out --follow to run it; `bobsled eval list` shows the suites."
            raise InvalidInput("invalid_input", f"The suite {suite} has not been run. {remedy}")
    else:
        how |= {"suite": suite, "prompts": _prompts(prompts)}
        forecast = client.work("eval_run", estimate_only=True, **how)
        if estimate:
            emit(forecast, "eval_runs.forecast")
            return 0
        click.echo("\n".join(forecast_lines(forecast)), err=True)
        if forecast["to_run"] and at_terminal() and not yes and not click.confirm("Run it?", err=True):
            return 1
        ended = _watch(client, suite, lambda: client.work("eval_run", **how))
    emit(ended, "eval_runs.ran")
    return _EXIT_STATUS.get(ended["state"], 1)


@click.command("list")
@common_options
def list_() -> None:
    """List every suite, mined, written or imported, with its latest run."""
    client = Client()
    found, counts = client.call("eval_suites"), client.call("eval_counts")
    made, runs = {suite["name"]: suite for suite in found["suites"]}, {run["suite"]: run for run in found["runs"]}
    no_tasks = dict.fromkeys(("role", "tasks", "repository"))
    suites = [
        {"name": name} | made.get(name, no_tasks) | {"results": counts.get(name, 0), "run": runs.get(name)}
        for name in sorted({*made, *runs, *counts})
    ]
    emit({"suites": suites}, "eval_runs.listed")


def _prompts(given: tuple[str, ...]) -> dict[str, str | None]:
    from bobsled.decoding import decoded, read_within
    from bobsled.limits import LARGEST_SETTINGS_FILE

    found: dict[str, str | None] = {}
    for item in given:
        name, _, file = item.partition("=") if "=" in item else (Path(item).stem, "", item)
        if _name(name, "prompt") in found:
            raise InvalidInput("invalid_input", f"Two prompts are named {name}. Name each, as NAME=FILE.")
        if name == "current" and item != "current":
            raise InvalidInput("invalid_input", f"`current` is the role's own prompt. Name {file} as NAME=FILE.")
        if item != "current" and not Path(file).is_file():
            raise InvalidInput("invalid_input", f"There is no file {file}. Give a prompt's file, or `current`.")
        found[name] = (
            None if item == "current" else decoded(file, read_within(Path(file), LARGEST_SETTINGS_FILE, "Shorten it."))
        )
    return found


def _watch(client: Client, suite: str, call: Callable[[], Json] | None) -> Json:
    """Show progress until the call returns, or, with none, until the suite is idle. A long pause is not sat out."""
    from concurrent.futures import Future, wait

    from bobsled.cli.render.eval_runs import progress_bar

    answer: Future[Json] = Future()

    def ask(call: Callable[[], Json]) -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    if call:
        # A daemon, so that Ctrl-C ends this process and leaves the work to the control plane.
        threading.Thread(target=ask, args=(call,), daemon=True).start()
    # A guest, so that watching never undoes `bobsled stop`.
    watcher = Client(client.home, guest=bool(call))
    with progress_bar(sys.stderr.isatty()) as show:
        while not (call and wait([answer], _POLL_SECONDS).done):
            try:
                now = watcher.call("eval_progress", suite=suite)
            except BobsledError:
                if call:
                    continue
                raise
            if now["active"] and now["total"]:
                show(now)
            if now.get("wait_seconds", 0) > _PATIENCE_SECONDS or not (call or now["active"]):
                return now
            time.sleep(0 if call else _POLL_SECONDS)
    return answer.result()
