"""Commands that hold the config to evidence: promoting a route, and policy cases."""

import os
from dataclasses import asdict
from typing import get_args

import click

from bobsled.cli import completion
from bobsled.cli.options import common_options, emit, repo_path
from bobsled.client.transport import Client
from bobsled.contracts.names import AgentRole


@click.command()
@click.argument("suite", shell_complete=completion.suites)
@click.option("--pair", "steps", metavar="RUNNER/MODEL", multiple=True, required=True, help="Repeat it for a chain.")
@click.option(
    "--role", type=click.Choice(get_args(AgentRole)), metavar="ROLE", help="Default: the role that the suite tests."
)
@click.option(
    "--margin", type=click.FloatRange(0, 50), metavar="POINTS", default=5, help="The loss to rule out. Default: 5."
)
@click.option("--override", metavar="REASON", default="", help="Go ahead without enough evidence. It is recorded.")
@common_options
def promote(margin: float, **fields: object) -> None:
    """Make a config change that routes a role to a pair, with the comparison as its evidence."""
    emit(Client().work("promote", repo=repo_path(), margin=margin / 100, **fields), "change.brief")


@click.command()
@common_options
def policies() -> int:
    """Put policy cases to the working copy's config. No model runs, and nothing is written."""
    from bobsled.git.user_repository import working_copy
    from bobsled.project.cases import policy_cases
    from bobsled.project.policy import load_policy, require_config
    from bobsled.project.snapshot import snapshot_of_working_copy
    from bobsled.workflow.cases import judge

    root = working_copy(repo_path())
    require_config(snapshot := snapshot_of_working_copy(root), str(root))
    policy = load_policy(snapshot, os.environ)
    policy.require_bands()
    shipped, own = policy_cases(snapshot)
    outcomes = [judge(case, policy.config, policy.files) for case in (*shipped, *own)]
    passed = all(outcome.passed for outcome in outcomes)
    emit({"passed": passed, "own": len(own), "cases": list(map(asdict, outcomes))}, "routing.cases")
    return 0 if passed else 1
