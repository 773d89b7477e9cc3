"""Commands on metrics."""

from pathlib import Path

import click

from bobsled.cli.options import common_options, emit, repo_path
from bobsled.client.transport import Client


@click.group()
@common_options
def metrics() -> None:
    """Import, poll and show metrics, and how delivery is going."""


@metrics.command("import")
@click.argument("file", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--name", metavar="METRIC", help="Default: the file's `metric` column, or else the file's name.")
@click.option(
    "--on-conflict",
    type=click.Choice(["refuse", "keep", "replace"]),
    default="refuse",
    show_default=True,
    help="What to do where a stored point has another value.",
)
@common_options
def import_(file: Path, name: str | None, on_conflict: str) -> None:
    """Add the points of a CSV or JSON Lines file. Those that are already stored are skipped."""
    result = Client().call("metrics_import", repo=repo_path(), path=file, name=name, on_conflict=on_conflict)
    emit(result | {"on_conflict": on_conflict}, "metrics.imported")


@metrics.command()
@click.argument("names", metavar="[METRIC]...", nargs=-1)
@common_options
def poll(names: tuple[str, ...]) -> None:
    """Poll the configured sources now, and hand the control plane their credentials."""
    result = Client().work("metrics_poll", repo=repo_path(), names=names)
    emit(result, "metrics.polled")
    if any(source["state"] != "ok" for source in result["sources"]):
        raise click.exceptions.Exit(1)


@metrics.command("sync-github")
@click.option("--since", metavar="WHEN", help="How far back to go, as 180d or 2026-03-01. Default: 90d at first.")
@common_options
def sync_github(since: str | None) -> None:
    """Read the pull requests and Actions runs that are new on GitHub."""
    emit(Client().work("metrics_sync_github", repo=repo_path(), since=since), "metrics.synced")


@metrics.command()
@click.option("--since", metavar="WHEN", help="An age such as 12h, 30d or 4w, or a date. Default: all time.")
@common_options
def show(since: str | None) -> None:
    """Show the delivery metrics, every stored metric and the state of each source."""
    emit(Client().call("metrics_show", repo=repo_path(), since=since), "metrics.shown")
