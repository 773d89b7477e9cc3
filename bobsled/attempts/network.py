"""What each of a run's commands may reach, and what was turned away."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from bobsled.contracts.attempts import Site
from bobsled.contracts.names import AgentRole
from bobsled.environments.egress import EgressProxy, Forwarder, proxy_variables
from bobsled.environments.execution import Command, Execution
from bobsled.environments.hosts import HostPolicy, HostRule
from bobsled.environments.indexes import index_hosts, index_variables
from bobsled.environments.loop import Service
from bobsled.environments.redaction import Redactor
from bobsled.errors import Refusal

HostStage = AgentRole | Literal["setup", "checks"]
Note = Callable[[str], None]

_MOST_REFUSALS = 50


class Network:
    def __init__(self, site: Site, stage: HostStage, redactor: Redactor) -> None:
        self._site = site
        self._stage = stage
        self._redactor = redactor
        self.refused: tuple[str, ...] = ()
        """Each `host:port` that was turned away and that the config could allow."""

    def forget_refusals(self) -> None:
        self.refused = ()

    def for_stage(self, command: Command, execution: Execution, note: Note) -> Command:
        policy = HostPolicy(self._rules(self._stage))
        return _connected(command, execution, policy, note, partial(self._refuse, self._stage))

    def for_setup(self, command: Command, execution: Execution, note: Note) -> Command:
        command = replace(command, env={**index_variables(os.environ), **command.env})
        policy = HostPolicy((*self._rules("setup"), *self._registries(), *index_hosts(command.env)), any_public=True)
        return _connected(command, execution, policy, note, partial(self._refuse, "setup"))

    def _rules(self, stage: HostStage) -> tuple[HostRule, ...]:
        environment = self._site.environment
        return tuple(map(HostRule.parse, (*environment.allow_hosts, *environment.stage_hosts.get(stage, ()))))

    def _registries(self) -> list[HostRule]:
        try:
            return [HostRule.of_url(registry.url) for registry in self._site.registries]
        except ValueError as error:
            raise Refusal("environment", f"A url under `registries` is malformed ({error}). Correct it.") from None

    def _refuse(self, stage: HostStage, place: str) -> str:
        place = self._redactor.text(place)
        if place not in self.refused and len(self.refused) < _MOST_REFUSALS:
            self.refused += (place,)
        return f'To allow it, add to the environment in .bobsled/config.yaml: stage_hosts: {{{stage}: ["{place}"]}}'


def confined_to(rules: Iterable[HostRule], command: Command, execution: Execution, note: Note) -> Command:
    """For a CLI that has no tools of its own, and so no use for the config's hosts."""
    remedy = "A brokered CLI reaches only its model's provider; no setting widens that."
    return _connected(command, execution, HostPolicy(tuple(rules)), note, lambda _: remedy)


def _connected(
    command: Command, execution: Execution, policy: HostPolicy, note: Note, refused: Callable[[str], str]
) -> Command:
    if not execution.isolates:
        return command
    services: dict[int, Service] = {port: Forwarder(host, port) for port, host in policy.loopback_ports().items()}
    port = execution.reserve_port()
    services[port] = EgressProxy(policy, note, refused)
    return replace(command, env={**command.env, **proxy_variables(port)}, services={**command.services, **services})
