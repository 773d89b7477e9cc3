"""Chooses the execution that an environment names. One that is unavailable refuses; none falls back."""

from itertools import chain
from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.contracts.environments import Environment
from bobsled.environments.execution import Execution
from bobsled.environments.hosts import HostRule
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.native import Native
from bobsled.environments.sandbox import Sandbox, working_bubblewrap
from bobsled.errors import Refusal


def require_available(environment: Environment, path: str) -> None:
    for host in chain(environment.allow_hosts, *environment.stage_hosts.values()):
        HostRule.parse(host)
    if environment.execution == "sandbox":
        working_bubblewrap(path)
    elif environment.execution != "native":
        raise Refusal(
            "environment",
            f"`execution: {environment.execution}` is planned, and not available yet. "
            "Set `execution: sandbox` in .bobsled/config.yaml.",
        )


def open_execution(site: Site, loop: ServiceLoop, family_file: Path) -> Execution:
    require_available(site.environment, site.path)
    if site.environment.execution == "native":
        return Native(loop, family_file)
    return Sandbox(loop, family_file, site.path, Path(site.data_home), site.environment.readable)
