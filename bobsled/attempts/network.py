"""What each of a run's commands may reach, and what was turned away."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bobsled.attempts.denials import Denial, denial_in, remedy_for
from bobsled.attempts.runtime import Context
from bobsled.contracts.attempts import Site
from bobsled.contracts.names import AgentRole
from bobsled.contracts.workspaces import Registry
from bobsled.environments.egress import EgressProxy, Forwarder, proxy_variables
from bobsled.environments.execution import Command, Execution, Share
from bobsled.environments.hosts import LOOPBACK_NAMES, HostPolicy, HostRule
from bobsled.environments.indexes import CA_VARIABLES, index_hosts, index_urls, index_variables
from bobsled.environments.loop import Service
from bobsled.environments.outbound import trusted_authorities
from bobsled.errors import Refusal

if TYPE_CHECKING:
    from bobsled.environments.registries import RegistryRelay

HostStage = AgentRole | Literal["setup", "checks"]
Note = Callable[[str], None]

_MOST_REFUSALS = 50
_PLACEHOLDER = "added-by-bobsled"


class Network:
    def __init__(self, site: Site, stage: HostStage, context: Context, scratch: Path) -> None:
        """`scratch` is a folder of the run's that no sandbox sees."""
        self._site = site
        self._stage = stage
        self._redactor = context.runtime.redactor(context.secrets)
        self._secrets = context.secrets
        self._scratch = scratch
        self._indexes: list[str] = []
        self._reached: dict[HostRule, None] = {}
        self._denial: Denial | None = None
        self.refused: tuple[str, ...] = ()
        """Each `host:port` that was turned away and that the config could allow."""

    def without_tokens(self, env: Mapping[str, str]) -> dict[str, str]:
        """A placeholder for each registry's token: a tool may not start while the variable that it names is unset."""
        names = [name for registry in self._site.registries if (name := registry.credential_env)]
        for token in filter(None, (self._secrets.get(name, "").strip() for name in names)):
            env = {name: value.replace(token, _PLACEHOLDER) for name, value in env.items()}
        return {**dict.fromkeys(names, _PLACEHOLDER), **env}

    def forget_refusals(self) -> None:
        self.refused = ()

    def for_stage(self, command: Command, execution: Execution, note: Note) -> Command:
        policy = HostPolicy(self._rules(self._stage))
        return _connected(command, execution, policy, note, partial(self._refuse, self._stage))

    def for_setup(self, command: Command, execution: Execution, note: Note) -> Command:
        command = replace(command, env={**index_variables(os.environ), **command.env})
        indexes = (*(HostRule.of_url(registry.url) for registry in self._site.registries), *index_hosts(command.env))
        policy = HostPolicy((*self._rules("setup"), *indexes), any_public=True)
        self._indexes = [*(registry.url for registry in self._site.registries), *index_urls(command.env)]
        self._reached, self._denial = {}, None
        relays, command = self._with_relays(command, execution, note)
        if not execution.isolates and not relays:
            # With no proxy to see what is reached, any known index may be.
            self._reached = dict.fromkeys(reversed(indexes))
            return command
        proxy = EgressProxy(policy, note, partial(self._refuse, "setup"), relays, self._reach)
        if not execution.isolates:
            # Here the loopback is the machine's own, and a registry on it is reached through the proxy too.
            direct = ",".join(name for name in LOOPBACK_NAMES if all(place.host != name for place in relays))
            command = _through(proxy, command, execution, {})
            return replace(command, env={**command.env, "no_proxy": direct, "NO_PROXY": direct})
        local = {
            port: relays.get(HostRule(host, port)) or Forwarder(host, port, self._reach)
            for port, host in policy.loopback_ports().items()
        }
        return _through(proxy, command, execution, local)

    def missing_token(self, output: str) -> str | None:
        """What to do, if the last set-up command failed because a registry wants a token, or another one."""
        denial = self._denial or denial_in(output, list(self._reached), self._indexes)
        return remedy_for(denial, self._indexes) if denial else None

    def _with_relays(
        self, command: Command, execution: Execution, note: Note
    ) -> tuple[dict[HostRule, "RegistryRelay"], Command]:
        private = [registry for registry in self._site.registries if registry.credential_env]
        if not private:
            return {}, command
        # Importing aiohttp and cryptography takes longer than many a whole set-up.
        from bobsled.environments.authority import Authority
        from bobsled.environments.registries import Key, RegistryRelay

        authority, relays, keys = Authority(), {}, defaultdict(list)
        for registry in private:
            if not (token := self._secrets.get(registry.credential_env or "", "").strip()):
                raise Refusal("login", f"{registry.url} needs a token. Export {registry.credential_env}.")
            keys[HostRule.of_url(registry.url)].append(Key(registry, token))
        for place, own in keys.items():
            tls = authority.server_for(place.host, self._scratch) if own[0].registry.url.startswith("https") else None
            relays[place] = RegistryRelay(own, tls, note, self._deny)
        trust = Share("trust", self._scratch / "trust")
        trust.source.mkdir(exist_ok=True)
        (trust.source / "authorities.pem").write_bytes(authority.pem + trusted_authorities())
        files = {name: f"{execution.seen(trust)}/authorities.pem" for name in CA_VARIABLES if name != "SSL_CERT_DIR"}
        return relays, replace(command, env={**command.env, **files}, shares=(*command.shares, trust))

    def _reach(self, place: HostRule) -> None:
        self._reached.pop(place, None)
        self._reached[place] = None

    def _deny(self, url: str, status: int, registry: Registry | None) -> None:
        self._denial = self._denial or Denial(url, status, registry)

    def _rules(self, stage: HostStage) -> tuple[HostRule, ...]:
        environment = self._site.environment
        return tuple(map(HostRule.parse, (*environment.allow_hosts, *environment.stage_hosts.get(stage, ()))))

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
    local = {port: Forwarder(host, port) for port, host in policy.loopback_ports().items()}
    return _through(EgressProxy(policy, note, refused), command, execution, local)


def _through(proxy: EgressProxy, command: Command, execution: Execution, local: Mapping[int, Service]) -> Command:
    port = execution.reserve_port()
    services = {**command.services, **local, port: proxy}
    return replace(command, env={**command.env, **proxy_variables(port)}, services=services)
