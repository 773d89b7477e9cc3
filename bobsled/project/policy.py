"""A snapshot with its variables filled in, and whether the operator has trusted it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from bobsled import __version__
from bobsled.contracts.bands import Band
from bobsled.contracts.base import digest
from bobsled.contracts.config import Config, Price
from bobsled.contracts.evidence import Binding
from bobsled.contracts.identity import Person
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR
from bobsled.contracts.policies import PolicyFile
from bobsled.contracts.repository import Repository, Trust
from bobsled.errors import InvalidInput, Refusal
from bobsled.project.bands import bands_of
from bobsled.project.prompts import overrides
from bobsled.project.signers import SIGNERS_PATH, signers_in
from bobsled.project.snapshot import Snapshot
from bobsled.project.yaml_text import YamlText


@dataclass(frozen=True)
class Policy:
    snapshot: Snapshot
    config: Config
    secrets: Mapping[str, str]
    files: Mapping[str, PolicyFile]

    @cached_property
    def privileged(self) -> dict[str, Any]:
        """A policy's owner is a role, and its rule is a check. Its advice grants nothing."""
        binding = {name: file for name, file in self.files.items() if file.owner or file.rule}
        shown = {
            n: f.model_dump(mode="json", exclude={"text", "roles"}, exclude_defaults=True) for n, f in binding.items()
        }
        return self.config.privileged() | {f"policy {name}": value for name, value in shown.items()}

    @cached_property
    def bands(self) -> dict[str, Band]:
        """Loaded only when asked for, so that a broken bands file stops monitoring and no change."""
        return bands_of(self.snapshot)

    def require_bands(self) -> None:
        """For a policy that is proposed: its bands must load, and name runbooks that it has."""
        bands_of(self.snapshot, runbooks=self.config.runbooks)

    @property
    def prices(self) -> dict[str, Price]:
        return self.config.prices | {glob: p for glob, p in _list_prices().items() if glob not in self.config.prices}

    @cached_property
    def privileged_digests(self) -> dict[str, str]:
        return {key: digest(value) for key, value in self.privileged.items()}

    @cached_property
    def public_config(self) -> Config:
        """The config that the workflow sees. It records checks' arguments, so those are left unexpanded."""
        checks = {
            name: c.but(run=self.snapshot.config_file.unexpanded_arguments(name))
            for name, c in self.config.checks.items()
        }
        return self.config.but(checks=checks)

    def masked(self, value: Any) -> Any:
        """Settings with each secret's value put back to its name."""
        if isinstance(value, dict):
            return {key: self.masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item) for item in value]
        for name, secret in self.secrets.items() if isinstance(value, str) else ():
            value = value.replace(secret, f"${{{name}}}")
        return value

    def binding(self, content: str, base: str) -> Binding:
        config = self.config
        return Binding(
            content=content,
            base=base,
            policy=self.snapshot.digest,
            recipe=digest([config.setup, config.checks, config.env, config.registries]),
            environment=digest([config.environment(), config.environment().chosen(config.resources)]),
            version=__version__,
        )

    def trusted_by(self, person: Person, target: str) -> Trust:
        values, roles = self.privileged_digests, self.config.roles
        owners = {name: file.owner for name, file in self.files.items() if file.owner}
        return Trust(
            values=values,
            roles=roles,
            owners=owners,
            policy=self.snapshot.digest,
            target=target,
            person=person,
            landing=self.config.landing,
            github=self.config.github,
        )

    def untrusted_keys(self, trust: Trust | None) -> list[str]:
        given, trusted = self.privileged_digests, trust.values if trust else {}
        return sorted(key for key in given.keys() | trusted.keys() if given.get(key) != trusted.get(key))

    def require_trusted(self, repository: Repository) -> None:
        trust = repository.trust
        remedy = f"Read {CONFIG_PATH}, then run `bobsled repo trust` in {repository.path}."
        if keys := self.untrusted_keys(trust):
            since = "have changed since they were trusted" if trust else "are not trusted yet"
            raise Refusal("untrusted", f"These privileged settings {since}: {', '.join(keys)}. {remedy}")
        if self.snapshot.source == "working_copy" and (trust is None or trust.policy != self.snapshot.digest):
            raise Refusal("untrusted", f"{POLICY_DIR}/ is not committed, and its present text is not trusted. {remedy}")


@cache
def _list_prices() -> dict[str, Price]:
    yaml = YamlText("prices.yaml", (files("bobsled.project") / "prices.yaml").read_bytes())
    return yaml.validate(dict[str, Price], yaml.data)


def require_config(snapshot: Snapshot, where: str) -> None:
    if not snapshot.has_config:
        raise InvalidInput(
            "no_config",
            f"{where} has no {CONFIG_PATH}, on its target branch or in its working copy. Run `bobsled init`.",
        )


def load_policy(snapshot: Snapshot, variables: Mapping[str, str]) -> Policy:
    config = snapshot.config_file.load(variables)
    overrides(snapshot)
    if problem := signers_in(snapshot.files.get(SIGNERS_PATH, b"")).problem:
        raise InvalidInput("config", problem)
    secrets = {name: variables[name] for name in sorted(config.secret_names()) if variables.get(name)}
    return Policy(snapshot, config, secrets, snapshot.policies)


def bare_policy(snapshot: Snapshot, repository: Repository) -> Policy:
    """The defaults and the last trusted roles: enough to repair a broken config, or to end a change."""
    return Policy(snapshot, Config(roles=repository.trust.roles if repository.trust else {}), {}, {})


def trust_after_approval(repository: Repository, old: Policy | None, new: Policy, person: Person, target: str) -> Trust:
    """Approving a change trusts the values that it changed, and none that were already there untrusted.

    With no old policy to compare with, the new one is trusted whole.
    """
    trust, whole = repository.trust, new.trusted_by(person, target)
    unseen = old.untrusted_keys(trust) if old and old.snapshot.has_config else []
    values = {key: value for key, value in whole.values.items() if key not in unseen}
    values |= {key: value for key, value in (trust.values if trust else {}).items() if key in unseen}
    roles = (trust.roles if trust else {}) if "roles" in unseen else whole.roles
    moved = None if "target_branch" in unseen else new.config.target_branch
    kept = {key: getattr(trust, key) for key in ("landing", "github") if trust and key in unseen}
    return whole.but(values=values, roles=roles, target=moved or target, **kept)
