"""Runs one command of a runbook: on a clean checkout, with that runbook's credentials and hosts and no others."""

from collections.abc import Mapping
from dataclasses import replace

from bobsled.attempts.checks import run_checks
from bobsled.attempts.runtime import Context
from bobsled.contracts.attempts import CheckRequest, CheckResult, Site
from bobsled.contracts.config import Check
from bobsled.contracts.releases import Runbook


def run_runbook(
    runbook: Runbook, argv: tuple[str, ...], site: Site, context: Context, told: Mapping[str, str]
) -> CheckResult | None:
    """None if it was cancelled. There is no set-up: install scripts must not run beside a credential."""
    environment = site.environment.but(allow_hosts=runbook.allow_hosts, stage_hosts={}, test_resources=())
    credentials = {name: context.secrets[name] for name in runbook.credential_env}
    request = CheckRequest(
        site=site.but(
            environment=environment, setup=(), registries=(), workspaces=site.workspaces.but(copy_ignored=())
        ),
        checks={"runbook": Check(run=argv, timeout_minutes=runbook.timeout_minutes)},
    )
    results = list(run_checks(request, replace(context, env={**credentials, **told})))
    return results[0] if results else None
