"""Mined suites, estimates and runs, for people."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from bobsled.analysis.wording import count, dollars
from bobsled.cli.render.console import heading, line, table, text
from bobsled.client.transport import Json
from bobsled.sdk.words import cost_of
from bobsled.text import inert

_MOST_SHOWN = 10


def _tries(n: int) -> str:
    return "1 try" if n == 1 else f"{n} tries"


def listed(found: Json) -> None:
    if not found["suites"]:
        line("There is no suite yet. Make one with `bobsled eval mine` or `bobsled eval import`.")
        return
    rows = (
        (
            suite["name"],
            suite["role"],
            suite["tasks"] and f"{suite['tasks']:,}",
            f"{suite['results']:,}",
            suite["run"] and f"{suite['run']['state']}, {suite['run']['done']:,} of {suite['run']['total']:,}",
            suite["repository"],
        )
        for suite in found["suites"]
    )
    table(("Suite", "Role", "Tasks", "Results", "Latest run", "Repository"), rows)


def mined(found: Json) -> None:
    tasks, skipped = found["tasks"], found["skipped"]
    kinds = {True: "planted bug", False: "clean control"}
    if skipped:
        table(("Skipped", "Because"), ((skip["commit"][:12], skip["reason"]) for skip in skipped))
        line()
    if tasks:
        table(("Task", ""), ((t["id"], kinds.get(t["has_bug"]) or t["text"].partition("\n")[0]) for t in tasks))
        line()
    kept = f"Kept {len(tasks)} of {count(len(tasks) + len(skipped), 'commit')} in {found['seconds']:.1f} s"
    line(kept, ", and was then stopped." if found["stopped"] else ".")
    if tasks:
        line(f"Next: bobsled eval run {found['suite']} --pair RUNNER/MODEL --pair RUNNER/MODEL")
    else:
        line("No suite was saved. If a check fails on old commits, name the one that runs the tests with --check.")


def forecast_lines(estimate: Json) -> Iterator[str]:
    done = estimate["total"] - estimate["to_run"]
    yield f"{estimate['suite']} ({estimate['role']}): {_tries(estimate['to_run'])} to run, {done} done already."
    for arm in estimate["arms"]:
        notes = "; a login, so not billed" * (not arm["billed"]) + "; simulated" * arm["simulated"]
        yield inert(f"  {arm['name']}: {_tries(arm['to_run'])}, {dollars(arm['cost_usd'])} ({arm['basis']}{notes})")
    yield f"Estimated cost: {dollars(estimate['cost_usd'])}. Budget: {dollars(estimate['budget_usd'])}."
    billed = [arm["cost_usd"] for arm in estimate["arms"] if arm["billed"]]
    if None in billed:
        yield "The budget holds only for costs that are reported, or that `prices` in the config can give."
    if sum(filter(None, billed)) > estimate["budget_usd"]:
        yield "It is likely to stop at its budget. Raise that with --budget."
    if min(sum(filter(None, billed)), estimate["budget_usd"]) > estimate["left_today_usd"]:
        then = (
            "it will stop there, unless given a --budget" if estimate["within_the_day"] else "changes will then block"
        )
        yield f"Only {dollars(estimate['left_today_usd'])} is left of today's budget, day_usd: {then}."
    for entry in estimate["path_in_repository"]:
        yield inert(
            f"{entry} is on PATH and inside the repository. If your project is installed there as a copy, agents can "
            "read the fixed source. Use an editable install, or take it off PATH."
        )
    yield estimate["power"]


def forecast(estimate: Json) -> None:
    for row in forecast_lines(estimate):
        line(row)


def ran(run: Json) -> None:
    if arms := run.get("arms"):
        reviews = any(arm["recall"] is not None or arm["false_alarms"] is not None for arm in arms)
        headers = ("Asked for", "Ran as", "Resolved", *("Recall", "False alarms") * reviews, "Tokens", "Cost")
        table(headers, (_arm_row(arm, reviews) for arm in arms), whole=0)
    if missing := run.get("no_result"):
        heading("No result")
        table(("", "", ""), ((row["task"], row["arm"], row["reason"]) for row in missing[:_MOST_SHOWN]), whole=2)
    state = text(run["state"], "green" if run["state"] == "completed" else "yellow")
    line(f"\n{run['suite']}: ", state, f", {run['done']} of {run['total']} done, cost {dollars(run['cost_usd'])}.")
    if run["message"]:
        line(run["message"])
    if run["state"] == "completed":
        line(f"Next: bobsled eval compare {run['suite']}")


def _arm_row(arm: Json, reviews: bool) -> list[str]:
    shares = ("-" if arm[key] is None else f"{arm[key]:.0%}" for key in ("recall", "false_alarms") * reviews)
    return [
        arm["name"] + " (simulated)" * arm["simulated"],
        ", ".join([*arm["ran_as"], *[f"{arm['unconfirmed']} unconfirmed"] * bool(arm["unconfirmed"])]),
        f"{arm['resolved']} of {arm['runs']}",
        *shares,
        "unknown" if arm["tokens"] is None else f"{arm['tokens']:,}",
        cost_of(arm),
    ]


def _account(now: Json) -> str:
    cost = "" if now["cost_usd"] is None else f" {dollars(now['cost_usd'])}"
    return inert(f"{now['state']} {now['done']}/{now['total']}{cost} {now['message']}".strip())


@contextmanager
def progress_bar(at_terminal: bool) -> Iterator[Callable[[Json], None]]:
    """On standard error: a bar at a terminal, and elsewhere a line for each step."""
    if not at_terminal:
        said = [""]

        def say(now: Json) -> None:
            if said[0] != _account(now):
                said[0] = _account(now)
                click.echo(said[0], err=True)

        yield say
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda now: bar.update(task, completed=now["done"], total=now["total"], description=_account(now))
