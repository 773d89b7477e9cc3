"""Commands for what Bobsled does outside this machine: grants, releases, and the journal of effects."""

from pathlib import Path

import click

from bobsled.cli import completion
from bobsled.cli.change_id import change_id
from bobsled.cli.options import common_options, emit, repo_path
from bobsled.client.transport import Client
from bobsled.errors import InvalidInput, Refusal

_ON_GITHUB = ("push", "merge", "release")


@click.command()
@click.argument(
    "what",
    nargs=-1,
    shell_complete=completion.one_of(*_ON_GITHUB, "runbook"),
    metavar="[push] [merge] [release] | runbook NAME [-- ARGUMENT...]",
)
@click.option("--revoke", is_flag=True, help="Take them back.")
@common_options
def grant(what: tuple[str, ...], revoke: bool) -> None:
    """Let Bobsled push, merge or release on GitHub, or a band run a runbook. Alone, list the grants."""
    client, repo = Client(), repo_path()
    runbook = what[1] if len(what) > 1 and what[0] == "runbook" else None
    if (revoke and not what) or not (runbook or set(what) <= set(_ON_GITHUB)):
        raise InvalidInput(
            "usage", "Name any of push, merge and release, or `runbook NAME`. See `bobsled grant --help`."
        )
    if revoke:
        emit(client.call("revoke", repo=repo, names=[f"runbook {runbook}"] if runbook else what), "outside.revoked")
    elif runbook:
        emit(client.work("grant_runbook", repo=repo, name=runbook, arguments=what[2:]), "outside.grants")
    else:
        emit(
            client.work("grant", repo=repo, capabilities=what) if what else client.work("grants", repo=repo),
            "outside.grants",
        )


@click.command()
@change_id
@click.option("--tag", required=True, help="The tag to put on the change's landed commit.")
@click.option(
    "--asset",
    "assets",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file to attach. Its digest is recorded, and checked before publishing.",
)
@click.option("--notes", default="", help="Default: the change's title.")
@common_options
def release(assets: tuple[Path, ...], **fields: str) -> None:
    """Publish a GitHub release of a landed change."""
    emit(Client().work("release", assets=[path.absolute() for path in assets], **fields), "outside.release")


@click.group()
@common_options
def effects() -> None:
    """See and settle what Bobsled did on GitHub and through runbooks."""


@effects.command("list")
@click.option("--all", "everything", is_flag=True, help="Include all that are settled, not only the last 20.")
@common_options
def list_effects(everything: bool) -> None:
    """List effects, each with its id and what became of it."""
    emit(Client().call("effects_list", repo=repo_path(), everything=everything), "outside.effects")


@effects.command()
@click.argument("id", required=False, shell_complete=completion.effect_ids)
@common_options
def reconcile(id: str | None) -> int:
    """Look for what became of uncertain effects. Nothing is repeated. Exits 3 if one stays uncertain."""
    result = Client().work("effects_reconcile", repo=repo_path(), id=id)
    emit(result, "outside.effects")
    return Refusal.exit_status * any(effect["state"] == "uncertain" for effect in result["effects"])


@effects.command()
@click.argument("id", shell_complete=completion.effect_ids)
@click.option(
    "--as",
    "state",
    required=True,
    type=click.Choice(["completed", "failed", "absent"], case_sensitive=False),
    help="Absent: it did not happen, so `resume` may do it.",
)
@click.option("--reason", required=True, help="How you know. It is recorded.")
@common_options
def resolve(**fields: str) -> None:
    """Say what became of an uncertain effect, having looked yourself."""
    emit(Client().call("effects_resolve", repo=repo_path(), **fields), "outside.effects")
