"""Commands that set a repository up for the agents that people run by hand. They need no control plane."""

import json
import sys

import click

from bobsled.cli.options import common_options, emit, repo_path


@click.command()
@click.option("--check", is_flag=True, help="Write nothing: list the files that have drifted, and exit 1 if any has.")
@common_options
def project(check: bool) -> int:
    """Write the agent CLIs' instructions, skills and hooks, and the JSON Schemas."""
    from bobsled.onboarding.projection import project_files

    result = project_files(repo_path(), write=not check)
    emit(result, "onboarding.projected")
    return 1 if result["drifted"] else 0


@click.command()
@click.argument("vendor", type=click.Choice(["claude", "codex", "copilot"]))
@common_options
def hook(vendor: str) -> None:
    """Answer an agent CLI's hook, given on standard input. The files of `project` call it."""
    from bobsled.onboarding.hook import answer

    click.echo(json.dumps(answer(vendor, b"" if sys.stdin.isatty() else sys.stdin.buffer.read())))
