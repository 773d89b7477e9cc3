"""Commands on a repository as a whole."""

from pathlib import Path

import click

from bobsled.cli import completion
from bobsled.cli.asking import confirm
from bobsled.cli.options import at_terminal, common_options, emit, repo_path
from bobsled.cli.signing import signer, signing_options
from bobsled.client.transport import Client

path_argument = click.argument("path", required=False, type=click.Path(path_type=Path, resolve_path=True))


@click.group()
@common_options
def repo() -> None:
    """Register, trust, list and remove repositories, and adopt commits."""


@repo.command()
@path_argument
@click.option("--trust", is_flag=True, help="Also trust its config's privileged settings, as `repo trust` does.")
@common_options
def add(path: Path | None, trust: bool) -> None:
    """Register a Git repository."""
    emit(Client().work("repo_add", repo=path or repo_path(), trust=trust), "lists.repository")


@repo.command()
@path_argument
@common_options
def trust(path: Path | None) -> None:
    """Let the config's privileged settings take effect, with their present values."""
    client, where, seen = Client(), path or repo_path(), None
    if at_terminal():
        emit(preview := client.work("repo_privileged", repo=where), "lists.privileged")
        confirm("Trust these settings?", "Nothing was trusted.")
        seen = preview["digest"]
    trusted = client.work("repo_trust", repo=where, seen=seen)
    emit(trusted | {"privileged": None} if seen else trusted, "lists.repository")


@repo.command()
@click.argument("commits", metavar="COMMIT...", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why they may stand. Every audit shows it.")
@signing_options
@common_options
def adopt(commits: tuple[str, ...], reason: str, sign: bool, key: str | None) -> None:
    """Acknowledge commits that bypassed Bobsled or landed unverified, so that `audit` passes."""
    from bobsled.records.adopting import adopt as run

    emit(run(repo_path(), commits, reason, signer(repo_path(), key) if sign or key else None), "audit.adopted")


@repo.command("list")
@common_options
def list_() -> None:
    """List the registered repositories."""
    emit(Client().call("repo_list"), "lists.repositories")


@repo.command()
@path_argument
@common_options
def remove(path: Path | None) -> None:
    """Forget a repository and its trust. Its files and its history in the ledger stay."""
    emit(Client().call("repo_remove", repo=path or repo_path()), "lists.repository")


@click.command()
@click.argument("rev", default="HEAD", shell_complete=completion.branches)
@click.option(
    "--only",
    metavar="CHECK",
    shell_complete=completion.checks,
    multiple=True,
    help="Run just this check. May be repeated.",
)
@common_options
def check(rev: str, only: tuple[str, ...]) -> int:
    """Run the checks on a commit, in the sandbox, and print their receipts."""
    result = Client().work("check", repo=repo_path(), revision=rev, only=only)
    emit(result, "evidence.checked")
    return 0 if result["passed"] else 1
