"""What a repository's target says to poll, and with which variables."""

from dataclasses import dataclass

from bobsled.contracts.attempts import Site
from bobsled.contracts.metrics import MetricSource
from bobsled.contracts.repository import Repository
from bobsled.engine.plant import Plant, Project
from bobsled.engine.targets import known_target
from bobsled.engine.variables import Variables
from bobsled.errors import Refusal
from bobsled.project.config_file import ConfigFile, UnsetVariable
from bobsled.project.policy import Policy
from bobsled.project.snapshot import Snapshot

# Only these are read, so that an unset variable or an untrusted edit elsewhere in the config stops no polling.
_KEYS = ("metrics", "environments", "resources")


@dataclass(frozen=True)
class Target:
    repository: Repository
    project: Project
    commit: str
    snapshot: Snapshot

    @property
    def config_file(self) -> ConfigFile:
        return self.snapshot.config_file.only(*_KEYS)

    @property
    def source_names(self) -> list[str]:
        written = self.config_file.as_written("metrics")
        return list(written) if isinstance(written, dict) else []


@dataclass(frozen=True)
class Plan:
    """A target whose sources are trusted."""

    target: Target
    policy: Policy
    path: str | None

    @property
    def sources(self) -> dict[str, MetricSource]:
        return self.policy.config.metrics

    def lacks(self, name: str) -> str | None:
        """A variable without which the source cannot be polled."""
        source = self.sources[name]
        unset = (variable for variable in source.credential_env if variable not in self.policy.secrets)
        return next(unset, "PATH" if source.command and self.path is None else None)

    def credentials(self, name: str) -> dict[str, str]:
        if variable := self.lacks(name):
            raise _lacking(variable, self.target.repository)
        return {variable: self.policy.secrets[variable] for variable in self.sources[name].credential_env}

    def site(self, plant: Plant, name: str, folder: str) -> Site:
        """The default environment's isolation, with no set-up, no test resources and only the source's hosts."""
        target = self.target
        site = plant.site(folder, target.project, self.policy, target.commit, target.commit, self.path or "")
        hosts = self.sources[name].allow_hosts
        return site.but(
            setup=(), environment=site.environment.but(allow_hosts=hosts, stage_hosts={}, test_resources=())
        )


def target_now(plant: Plant, repository: Repository) -> Target:
    project = plant.project(repository)
    commit = known_target(project, repository)
    return Target(repository, project, commit, project.snapshot(commit))


def plan_for(target: Target, values: dict[str, str]) -> Plan:
    repository = target.repository
    try:
        config = target.config_file.load(values)
    except UnsetVariable as unset:
        raise _lacking(unset.name, repository) from None
    secrets = {name: values[name] for name in target.snapshot.config_file.secret_names() if values.get(name)}
    policy, trust = Policy(target.snapshot, config, secrets, {}), repository.trust
    of_these_keys = trust and trust.but(values={key: trust.values[key] for key in _KEYS if key in trust.values})
    policy.require_trusted(repository.but(trust=of_these_keys))
    return Plan(target, policy, values.get("PATH"))


def keep_plain(plan: Plan, variables: Variables) -> None:
    """Write down what may outlive a restart. A secret is one that any part of the config treats as such."""
    whole = plan.target.snapshot.config_file
    variables.keep(plan.target.config_file.variable_names(), whole.secret_names())


def _lacking(name: str, repository: Repository) -> Refusal:
    return Refusal(
        "login",
        f"The control plane has no value for {name}; it keeps secrets only in memory, so a restart loses them. "
        f"Export {name}, and run `bobsled metrics poll` in {repository.path}.",
    )
