"""Commands that make, follow and steer changes."""

import base64
import json
from pathlib import Path
from typing import BinaryIO

import click

from bobsled.cli import completion
from bobsled.cli.asking import given
from bobsled.cli.change_id import change_id
from bobsled.cli.options import at_terminal, common_options, emit, given_repo, repo_path, wants_json
from bobsled.client.transport import Client, is_settled
from bobsled.errors import BobsledError, InvalidInput
from bobsled.limits import LARGEST_ARTIFACT

_RISKS = click.Choice(["low", "routine", "high"], case_sensitive=False)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _name(file: BinaryIO) -> str:
    return "standard input" if file.name == "<stdin>" else click.format_filename(file.name)


@click.command()
@click.argument("title", default="", required=False)
@click.option("--intent", type=click.File("rb"), help="Use this file (or - for standard input) as the intent.")
@click.option("--issue", type=click.IntRange(min=1), metavar="N", help="Use this GitHub issue as the intent.")
@click.option(
    "--branch",
    metavar="EXISTING",
    shell_complete=completion.branches,
    help="Verify and review a branch that already has the work.",
)
@click.option("--author", metavar="person|RUNNER/MODEL", help="Who wrote that branch. Undeclared is unknown.")
@click.option(
    "--after", metavar="ID", shell_complete=completion.change_ids, help="Start only once that change has landed."
)
@click.option("--risk", type=_RISKS, default="routine", help="Low implies --quick; high adds a security review.")
@click.option("--quick", is_flag=True, help="Draft intent, spec and plan in one call, and approve them as one.")
@click.option(
    "--fixes",
    metavar="CHECK",
    shell_complete=completion.checks,
    multiple=True,
    help="A check that fails on the target, which this mends.",
)
@common_options
def new(intent: BinaryIO | None, **fields: object) -> None:
    """Start a change from a title, an intent, an issue or a branch."""
    file = {"intent": _encoded(intent.read(LARGEST_ARTIFACT + 1)), "intent_name": _name(intent)} if intent else {}
    emit(Client().work("new", repo=repo_path(), **fields, **file), "change.brief")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Include all ended changes, not only the last 20.")
@common_options
def status(everything: bool) -> None:
    """List the changes here, or everywhere when run outside a repository."""
    emit(Client().call("status", repo=repo_path(), explicit=bool(given_repo()), everything=everything), "lists.status")


@click.command()
@change_id
@common_options
def show(id: str) -> None:
    """Show a change, and what its open gate asks you to decide."""
    emit(Client().work("show", id=id), "change.full")


@click.command()
@change_id
@click.option("--timeout", type=click.FloatRange(min=0), metavar="SECONDS", help="Give up after this long.")
@common_options
def wait(id: str, timeout: float | None) -> int:
    """Wait until a change is at a gate, blocked or ended.

    Exits 0 at a gate or when completed, 3 when blocked, and 1 when failed, cancelled or out of time.
    """
    from bobsled.cli.progress import follow

    change = follow(Client(), id, timeout)
    emit(change, "change.full")
    if not is_settled(change):
        click.echo(f"Still {change['state']} after {timeout:g} seconds.", err=True)
        return 1
    return 3 if change["blocked"] else 0 if change["gate"] or change["state"] == "completed" else 1


@click.command()
@change_id
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the change needs a person or ends.")
@common_options
def logs(id: str, follow: bool) -> None:
    """Print what the agents did and what the checks said."""
    pages = Client().logs(id, follow=follow)
    if not wants_json():
        emit(pages, "logs.pages")
    elif follow:
        for entry in (entry for page in pages for entry in page["entries"]):
            click.echo(json.dumps(entry))
    else:
        read = list(pages)
        click.echo(json.dumps({"id": read[0]["id"], "entries": [entry for page in read for entry in page["entries"]]}))


@click.command()
@change_id
@common_options
def decompose(id: str) -> None:
    """Show a plan's tasks: what each owns, and which can run at once."""
    change = Client().call("peek", id=id)
    emit({key: change[key] for key in ("id", "title", "state", "origin", "tasks")}, "tasks.graph")


@click.command()
@change_id
@common_options
def diff(id: str) -> None:
    """Print a change's patch, without its records."""
    emit(Client().call("diff", id=id), "evidence.patch")


@click.command()
@change_id
@click.argument("artifact", type=click.Choice(["intent", "spec", "plan"], case_sensitive=False))
@click.option("--file", type=click.File("rb"), help="The new text (- for standard input). Default: open your editor.")
@common_options
def edit(id: str, artifact: str, file: BinaryIO | None) -> None:
    """Replace the intent, spec or plan. Its approval and all later ones are void."""
    client = Client()
    if file:
        content, name, replaces = file.read(LARGEST_ARTIFACT + 1), _name(file), None
    elif at_terminal():
        content, name, replaces = _edited(client, id, artifact)
    else:
        raise InvalidInput("usage", "There is no terminal to open an editor in. Give the new text with --file.")
    change = client.work("edit", id=id, artifact=artifact, content=_encoded(content), name=name, replaces=replaces)
    emit(change, "change.brief")
    if not file:
        Path(name).unlink()


def _edited(client: Client, change: str, artifact: str) -> tuple[bytes, str, str | None]:
    """The file stays until the edit is accepted, so a refusal names it and loses no typing."""
    import tempfile

    current = client.call("artifact", id=change, artifact=artifact)
    with tempfile.NamedTemporaryFile(prefix=f"{artifact}-", suffix=".md", delete=False) as draft:
        draft.write(current["text"].encode())
    click.echo(f"Editing {draft.name}", err=True)
    click.edit(filename=draft.name)
    if (edited := Path(draft.name).read_bytes()) == current["text"].encode():
        Path(draft.name).unlink()
        raise BobsledError("declined", f"The {artifact} is as it was, so nothing was changed.")
    return edited, draft.name, current["digest"]


@click.command()
@change_id
@click.option("--path", type=click.Path(path_type=Path, resolve_path=True), help="Default: beside the repository.")
@common_options
def checkout(id: str, path: Path | None) -> None:
    """Check a change's branch out in a worktree of its own, to try it or commit to it."""
    emit(Client().call("checkout", id=id, folder=path), "lists.checkout")


@click.command()
@change_id
@common_options
def verify(id: str) -> None:
    """Run a change's checks again, on the present target."""
    emit(Client().work("verify", id=id), "change.brief")


@click.command()
@change_id
@click.option("--comment", default="", help="An answer to the agent's question, or guidance for its next try.")
@click.option("--budget-usd", "usd", type=float, metavar="AMOUNT", help="A new cost limit for this change.")
@click.option("--budget-tokens", "tokens", type=int, metavar="AMOUNT", help="A new token limit for this change.")
@click.option("--budget-minutes", "minutes", type=float, metavar="AMOUNT", help="A new time limit for this change.")
@click.option(
    "--fixes",
    metavar="CHECK",
    shell_complete=completion.checks,
    multiple=True,
    help="Mark it as the fix for a check that the target fails.",
)
@common_options
def resume(id: str, comment: str, fixes: tuple[str, ...], **amounts: float | None) -> None:
    """Carry on with a blocked change. At a terminal, it asks for the answer to an agent's question."""
    limits = {unit: amount for unit, amount in amounts.items() if amount is not None}
    client = Client()
    if at_terminal() and not comment:
        change = client.call("peek", id=id)
        if change["blocked"] and change["blocked"]["reason"] == "question":
            emit(change, "change.header")
            comment = given("answer", None)
    emit(client.work("resume", id=id, comment=comment, fixes=fixes, limits=limits), "change.brief")


@click.command()
@change_id
@common_options
def cancel(id: str) -> None:
    """End a change. Its branch and any unfinished work are kept."""
    emit(Client().call("cancel", id=id), "change.brief")
