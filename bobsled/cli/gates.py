"""Commands with which people decide."""

import re
from pathlib import Path

import click

from bobsled.cli import completion
from bobsled.cli.asking import confirm, given
from bobsled.cli.change_id import change_id
from bobsled.cli.options import at_terminal, common_options, emit, given_repo, repo_path
from bobsled.cli.signing import signer, signing_options
from bobsled.client.transport import Client, Json, is_settled
from bobsled.errors import InvalidInput, Refusal

digest_option = click.option("--digest", help="The gate's digest, or its first 12 characters. Default: show and ask.")
_FINDING = re.compile(r"(critical|important|minor):\s*(?:(\S+?):(\d+):\s*)?(.+)", re.DOTALL | re.IGNORECASE)


def _no_gate(change: Json) -> Refusal:
    name, block = change["id"], change["blocked"]
    if block:
        why = f"{name} is blocked ({block['reason']}). `bobsled show {name}` says how to go on."
    elif is_settled(change):
        why = f"{name} has ended as {change['state']}. `bobsled inbox` lists what waits for you."
    else:
        why = f"{name} is at {change['state']}. `bobsled wait {name}` returns at the next one."
    return Refusal("wrong_state", f"No gate is open: {why}")


def _digest_seen(client: Client, id: str, verb: str, *, needs_gate: bool = True) -> str | None:
    """Show the person what the gate covers, and return the digest of exactly that."""
    from bobsled.cli.progress import follow

    change = follow(client, id) if at_terminal() else client.work("show", id=id)
    if not (gate := change["gate"]):
        if needs_gate or not change["blocked"]:
            raise _no_gate(change)
        if at_terminal():
            emit(change, "change.header")
        return None
    if not at_terminal():
        raise InvalidInput("usage", f"--digest is needed when there is no terminal. `bobsled show {id}` prints it.")
    from bobsled.cli.render.change import for_decision

    for_decision(client, change)
    confirm(f"{verb} the {' + '.join(gate['covers'])} gate at {gate['digest'][:12]}?", "Nothing was decided.")
    return str(gate["digest"])


@click.command()
@common_options
def inbox() -> None:
    """List what waits for you: your gates, questions and blocked changes."""
    emit(Client().call("inbox", repo=repo_path(), explicit=bool(given_repo())), "lists.inbox")


@click.command()
@change_id
@digest_option
@click.option("--queue", is_flag=True, help="Approve the patch: it lands once verified on the then current target.")
@click.option("--comment", default="", help="A note, kept with the approval.")
@signing_options
@common_options
def approve(id: str, digest: str | None, queue: bool, comment: str, sign: bool, key: str | None) -> None:
    """Approve the open gate. Approving pr lands the change."""
    client = Client()
    digest = _digest_seen(client, id, "Approve") if digest is None else digest
    signed = _signed(client, id, digest or "", queue, key) if sign or key else {}
    emit(client.work("approve", id=id, digest=digest, queue=queue, comment=comment, **signed), "change.brief")


def _signed(client: Client, id: str, digest: str, queue: bool, key: str | None) -> Json:
    from bobsled.git.user_repository import UserRepository
    from bobsled.records.signatures import approval_statement
    from bobsled.workflow.guards import abbreviates

    change = client.call("peek", id=id)
    # Only the digest that the person gave is ever signed. The control plane refuses any other, and says why.
    if not (gate := change["gate"]) or not abbreviates(digest, gate["digest"]):
        return {"signature": ""}
    repository = Path(change["repository"])
    said = approval_statement(change["id"], gate["digest"], UserRepository(repository).operator(), queue)
    return {"signature": signer(repository, key)(said)}


@click.command()
@change_id
@digest_option
@click.option("--reason", help="Why. It is recorded.")
@common_options
def reject(id: str, digest: str | None, reason: str | None) -> None:
    """Reject the open gate, which ends the change."""
    client = Client()
    digest = _digest_seen(client, id, "Reject") if digest is None else digest
    emit(client.call("reject", id=id, digest=digest, reason=given("reason", reason)), "change.brief")


@click.command()
@change_id
@digest_option
@click.option("--comment", help="What must change. The agent gets it.")
@click.option(
    "--to",
    metavar="STAGE",
    shell_complete=completion.one_of("intent", "spec", "plan", "build"),
    help="intent, spec, plan or build. Default: the stage that came last.",
)
@common_options
def rework(id: str, digest: str | None, comment: str | None, to: str | None) -> None:
    """Send a change back with comments. A blocked change needs no digest."""
    client = Client()
    digest = _digest_seen(client, id, "Send back", needs_gate=False) if digest is None else digest
    stage = to.lower() if to else None
    emit(client.work("rework", id=id, digest=digest, comment=given("comment", comment), to=stage), "change.brief")


def _finding(text: str) -> Json:
    if not (found := _FINDING.fullmatch(text)):
        raise InvalidInput(
            "usage", f"--finding {text!r} is unclear. Write it as `important: app.py:12: what is wrong`."
        )
    return {"severity": found[1].lower(), "path": found[2], "line": found[3] and int(found[3]), "message": found[4]}


_VERDICTS = click.Choice(["approve", "changes_requested"], case_sensitive=False)


@click.command()
@change_id
@click.option("--verdict", type=_VERDICTS, help="Default: show the diff and ask.")
@click.option("--summary", help="What you checked, and what you found.")
@click.option("--finding", multiple=True, metavar="'SEVERITY: [PATH:LINE:] MESSAGE'", help="May be repeated.")
@click.option("--commit", help="The candidate that you read, as `diff --json` names it. Any other is refused.")
@common_options
def review(id: str, verdict: str | None, summary: str | None, finding: tuple[str, ...], commit: str | None) -> None:
    """Review a change yourself, when it is blocked for want of a review."""
    client, findings = Client(), [_finding(text) for text in finding]
    if verdict is None and at_terminal():
        emit(patch := client.call("diff", id=id), "evidence.patch")
        commit = patch["commit"]
    said = {
        "verdict": given("verdict", verdict, _VERDICTS),
        "summary": given("summary", summary),
        "findings": findings,
    }
    emit(client.work("review", id=id, said=said, commit=commit), "change.brief")


@click.command()
@change_id
@click.argument("what", shell_complete=completion.checks)
@click.option("--reason", help="Why it may stand. It is recorded, and shown at the gate.")
@common_options
def waive(id: str, what: str, reason: str | None) -> None:
    """Set aside a failing check or a broken policy (by name), or an open finding (by id).

    At the release gate, WHAT is `commit:SHA` for a commit that needs an override, or `commits` for all of them.
    """
    emit(Client().work("waive", id=id, what=what, reason=given("reason", reason)), "change.brief")
