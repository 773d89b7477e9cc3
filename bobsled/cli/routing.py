"""Commands on runners and routes."""

import os

import click

from bobsled.cli import completion
from bobsled.cli.options import common_options, emit, repo_path
from bobsled.client.transport import Client
from bobsled.errors import BobsledError


@click.group(invoke_without_command=True)
@common_options
@click.pass_context
def runners(context: click.Context) -> None:
    """Probe each runner: version, sign-in, models and profiles. No model is called."""
    if context.invoked_subcommand is None:
        emit(Client().work("runners", repo=repo_path()), "routing.runners")


@runners.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", shell_complete=completion.runners)
@click.argument("extra", nargs=-1, type=click.UNPROCESSED)
@common_options
def login(name: str, extra: tuple[str, ...]) -> None:
    """Sign a CLI in for Bobsled's use. Your everyday sign-in is not touched.

    Any further arguments go to the CLI's own sign-in command.
    """
    from bobsled.attempts.preflight import sign_in
    from bobsled.contracts.config import Runner

    client = Client()
    runner = Runner.model_validate(client.work("runner_settings", name=name, repo=repo_path()))
    if status := sign_in(name, runner, os.environ.get("PATH", os.defpath), client.home, extra):
        raise BobsledError("login", f"The sign-in of {name} exited with status {status}. Try it again.")
    probes = client.work("runners", repo=repo_path())["runners"]
    emit({"runners": [probe for probe in probes if probe["name"] == name]}, "routing.runners")


@click.command()
@common_options
def routes() -> None:
    """Explain which pair each role gets and why, and whether independence can be met."""
    emit(Client().work("routes", repo=repo_path()), "routing.routes")


@click.command()
@click.argument("runner", required=False, shell_complete=completion.runners)
@click.option("--model", help="Default: the first model that a route gives this runner.")
@click.option(
    "--environment",
    default="default",
    shell_complete=completion.environments,
    metavar="NAME",
    help="Default: the one named `default`.",
)
@common_options
def trial(runner: str | None, model: str | None, environment: str) -> int:
    """Test an environment on this machine, or have RUNNER do one small real task in it.

    With no RUNNER it runs the conformance suite, which is free. With one, it calls the model, at your cost.
    """
    click.echo(f"Running {'one small task' if runner else 'the conformance suite'}. This may take a minute.", err=True)
    result = Client().work("trial", name=runner, model=model, repo=repo_path(), environment=environment)
    emit(result, "routing.conformance" if "cases" in result else "routing.trial")
    return 0 if result["passed"] else 1


@click.command()
@click.option(
    "--runner",
    "names",
    shell_complete=completion.runners,
    multiple=True,
    help="Test just this runner. May be repeated.",
)
@click.option("--only", metavar="CASE", multiple=True, help="Run just this case. May be repeated.")
@common_options
def adapters(names: tuple[str, ...], only: tuple[str, ...]) -> int:
    """Test your installed CLIs against the adapter contract, with a scripted model and no key."""
    client, results = Client(), []
    for name in names or client.work("adapter_names", repo=repo_path())["runners"]:
        click.echo(f"Testing {name}.", err=True)
        results += client.work("eval_adapter", name=name, repo=repo_path(), only=only)["results"]
    outcomes = {result["outcome"] for result in results}
    passed = "passed" in outcomes and "failed" not in outcomes
    emit({"passed": passed, "simulated": True, "results": results}, "routing.suite")
    return 0 if passed else 1
