"""Commands for production: what is deployed, going back from it, and incidents."""

import click

from bobsled.cli import completion
from bobsled.cli.asking import confirm
from bobsled.cli.options import at_terminal, common_options, emit, repo_path
from bobsled.client.transport import Client
from bobsled.errors import Refusal

_EXIT_STATUS = {"completed": 0, "uncertain": Refusal.exit_status}


@click.command()
@common_options
def deploys() -> None:
    """Show what is deployed, and the latest runs of runbooks."""
    emit(Client().call("deploys", repo=repo_path()), "deploys.deploys")


@click.command()
@click.option("--to", metavar="COMMIT", help="One that was deployed earlier. Default: the one before the present.")
@click.option("--digest", help="This rollback's digest. Default: show it, and at a terminal ask.")
@click.option("--reason", default="", help="Why. It is recorded.")
@common_options
def rollback(to: str | None, digest: str | None, reason: str) -> int:
    """Go back to an earlier deploy. It is the release manager's decision."""
    client = Client()
    if digest is None:
        terms = client.work("rollback_terms", repo=repo_path(), to=to)
        emit(terms, "deploys.rollback_terms")
        if not at_terminal():
            return Refusal.exit_status
        confirm("Roll back?", "Nothing was run.")
        digest = terms["digest"]
    effect = client.work("rollback", repo=repo_path(), to=to, digest=digest, reason=reason)
    emit(effect, "deploys.run")
    return _EXIT_STATUS.get(effect["state"], 1)


@click.group()
@common_options
def incidents() -> None:
    """See the breaches of control bands, and what was done about each."""


@incidents.command("list")
@click.option("--all", "everything", is_flag=True, help="Include all that are closed, not only the last 20.")
@common_options
def list_incidents(everything: bool) -> None:
    """List incidents, oldest first."""
    emit(Client().call("incidents_list", repo=repo_path(), everything=everything), "incidents.incidents")


@incidents.command()
@click.argument("id", shell_complete=completion.incident_ids)
@common_options
def show(id: str) -> None:
    """Show an incident's rule, data, diagnosis and responses."""
    emit(Client().call("incidents_show", repo=repo_path(), id=id), "incidents.incident")
