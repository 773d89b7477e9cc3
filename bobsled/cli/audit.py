"""Commands for the proof that travels with a repository."""

from pathlib import Path

import click

from bobsled.cli.change_id import change_id
from bobsled.cli.options import common_options, emit, repo_path
from bobsled.client.transport import Client


@click.command()
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option("--pending", is_flag=True, help="Audit TARGET..HEAD before it lands: all but the pr approval.")
@common_options
def audit(revisions: str | None, pending: bool) -> int:
    """Check what landed against its committed records. It needs only a clone.

    RANGE is OLD..NEW, OLD.. or NEW; by default, all of the target branch. Exits 1 on any break.
    """
    from bobsled.records.audit import audit as run

    report = run(repo_path(), revisions, pending=pending)
    emit(report, "audit.report")
    return 0 if report["ok"] else 1


@click.command()
@change_id
@click.option(
    "--output", "-o", metavar="FILE.html", type=click.Path(path_type=Path, dir_okay=False), help="Write a dossier."
)
@common_options
def evidence(id: str, output: Path | None) -> None:
    """List a change's attempts, receipts, reviews, approvals and controls, or export them as one page."""
    client = Client()
    change = client.work("show", id=id)
    if output is None:
        emit(change, "evidence.dossier")
        return
    from bobsled_dashboards.dossier import dossier

    output.write_text(dossier(client, change), encoding="utf-8")
    emit({"id": change["id"], "path": str(output.resolve())}, "audit.exported")
