"""The `github` group."""

import click

from bobsled.cli.options import common_options, emit, repo_path
from bobsled.client.transport import Client
from bobsled.errors import Refusal


@click.group()
@common_options
def github() -> None:
    """See what GitHub enforces on the target branch."""


@github.command()
@common_options
def preflight() -> int:
    """Report protection, rulesets, required checks and bypass rights. Exits 3 if they are too weak to merge on."""
    result = Client().work("github_preflight", repo=repo_path())
    emit(result, "github.preflight")
    return 0 if result["sufficient"] else Refusal.exit_status
