"""Live progress on standard error while a command waits for a change."""

import sys
from collections.abc import Iterator

import click

from bobsled.client.transport import Client, Json
from bobsled.sdk import words
from bobsled.text import inert


def activity(change: Json) -> str:
    running = next((attempt for attempt in change["attempts"] if attempt["outcome"] == "running"), None)
    if running:
        return f"{change['state']}: {running['runner']}/{running['model']}{' (simulated)' * running['simulated']}"
    waiting = [name for name, status in change["checks"].items() if status.startswith("to_run")]
    if change["state"] == "verifying" and waiting:
        return f"verifying: {', '.join(waiting)}"
    if change["state"] == "awaiting_pr_approval" and (notes := words.on_github(change)):
        return notes[0]
    return "queued to land" if change["queued"] else str(change["state"])


def _milestones(change: Json) -> Iterator[tuple[str, str]]:
    for attempt in change["attempts"]:
        if attempt["ended_at"]:
            pair = f"{attempt['runner']}/{attempt['model']}{' (simulated)' * attempt['simulated']}"
            yield attempt["ended_at"], f"{attempt['role']} by {pair}: {attempt['outcome']}"
    for receipt in change["receipts"]:
        if receipt["kind"] == "check":
            where = words.ran_on(receipt)
            yield receipt["ended_at"], f"check {receipt['name']}{where}: {receipt['outcome']}"


def follow(client: Client, change_id: str, timeout: float | None = None) -> Json:
    """Wait for the change, saying what happens on the way."""
    told: set[tuple[str, str]] | None = None
    spinner = None

    def tell(change: Json) -> None:
        nonlocal told
        milestones = set(_milestones(change))
        for _, line in sorted(milestones - told) if told is not None else ():
            if spinner:
                spinner.console.print(f"  {inert(line)}")
            else:
                click.echo(f"  {inert(line)}", err=True)
        told = milestones
        if spinner:
            spinner.update(Text(inert(activity(change))))

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        spinner = Console(stderr=True, markup=False, emoji=False, highlight=False).status("")
        spinner.start()
    try:
        change = client.wait(change_id, timeout, tell)
        tell(change)
        return change
    finally:
        if spinner:
            spinner.stop()
