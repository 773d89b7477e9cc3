"""Chooses the execution that an environment names. One that is unavailable refuses; none falls back."""

import platform
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.contracts.base import digest
from bobsled.contracts.environments import Environment, Resource
from bobsled.environments.containers import Docker, Sbx, require_engine
from bobsled.environments.execution import Execution
from bobsled.environments.hosts import HostRule
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.native import Native
from bobsled.environments.openhands import OpenHands, Server
from bobsled.environments.resources import Provisioned, require_resources
from bobsled.environments.sandbox import Sandbox, working_bubblewrap
from bobsled.environments.srt import Srt, require_srt
from bobsled.errors import Refusal

_TRIED = {"execution", "image", "url", "readable", "cpu", "memory_mb", "max_processes"}
"""The settings that the conformance suite's result depends on. It tries both kinds of workspace."""


def require_available(environment: Environment, path: str, resources: Mapping[str, Resource] | None = None) -> None:
    """Raises Refusal, with the remedy. Writes nothing, and leaves to the ledger whether a trial has passed."""
    _require_possible(environment, resources)
    match environment.provider:
        case "bubblewrap":
            working_bubblewrap(path)
        case "srt":
            require_srt(path)
        case "docker" | "podman" | "sbx":
            require_engine(environment, path)
        case "openhands":
            Server(environment).require()


def _require_possible(environment: Environment, resources: Mapping[str, Resource] | None) -> None:
    for host in chain(environment.allow_hosts, *environment.stage_hosts.values()):
        HostRule.parse(host)
    if environment.private_network and not environment.has_private_loopback:
        raise Refusal(
            "environment",
            f"{environment.provider} cannot give a run a network of its own, which `private_network` demands. "
            "Use `execution: sandbox` on Linux, `docker` or `sbx`; or remove the demand.",
        )
    if resources is not None:
        require_resources(environment, resources)


def trial_settings(environment: Environment) -> str:
    """What a passed trial vouches for: these settings, on this machine."""
    machine = platform.system(), platform.machine(), platform.node()
    return digest([environment.provider, environment.model_dump(include=_TRIED), machine])


def open_execution(site: Site, loop: ServiceLoop, family_file: Path) -> Execution:
    _require_possible(site.environment, site.resources)
    execution = _provider(site, loop, family_file)
    if resources := site.environment.chosen(site.resources):
        return Provisioned(execution, resources, family_file.with_suffix(".resources"))
    return execution


def _provider(site: Site, loop: ServiceLoop, family_file: Path) -> Execution:
    environment = site.environment
    match environment.provider:
        case "bubblewrap":
            return Sandbox(loop, family_file, site.path, Path(site.data_home), environment.readable, environment.caps)
        case "native":
            return Native(loop, family_file, environment.caps)
        case "srt":
            return Srt(site, loop, family_file)
        case "docker" | "podman":
            return Docker(site, loop, family_file)
        case "sbx":
            return Sbx(site, loop, family_file)
        case "openhands":
            return OpenHands(site, loop, family_file)
