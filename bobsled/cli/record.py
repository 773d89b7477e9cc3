"""Commands on the ledger."""

from pathlib import Path

import click

from bobsled.cli.options import common_options, emit
from bobsled.client.transport import Client

folder_argument = click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))


@click.group()
@common_options
def ledger() -> None:
    """Verify, rebuild, export and import the ledger."""


@ledger.command()
@common_options
def verify() -> None:
    """Check every event's digest, the chain's head and every retained file."""
    emit(Client().call("ledger_verify"), "record.verified")


@ledger.command()
@common_options
def rebuild() -> None:
    """Remake all state and tables from the events."""
    emit(Client().call("ledger_rebuild"), "record.rebuilt")


@ledger.command()
@folder_argument
@common_options
def export(folder: Path) -> None:
    """Write the events and retained files to a new folder, as a backup."""
    emit(Client().call("ledger_export", folder=folder), "record.exported")


@ledger.command("import")
@folder_argument
@common_options
def import_(folder: Path) -> None:
    """Restore an export, into an empty ledger or the one that it came from."""
    emit(Client().call("ledger_import", folder=folder), "record.imported")


@ledger.command("accept-loss")
@click.option("--reason", required=True, help="What happened. It is recorded.")
@common_options
def accept_loss(reason: str) -> None:
    """Record that the newest events or some files are gone, and carry on."""
    emit(Client().call("ledger_accept_loss", reason=reason), "record.accepted")


@click.command()
@click.argument("query")
@common_options
def sql(query: str) -> None:
    """Run DuckDB SQL on copies of the ledger's tables."""
    from bobsled.sdk.queries import rows

    emit(rows(Client(), query), "record.rows")
