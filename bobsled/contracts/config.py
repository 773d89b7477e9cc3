"""The schema of .bobsled/config.yaml, after `${NAME}` expansion."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from bobsled.contracts.environments import Environment, Resource
from bobsled.contracts.github import GitHubSettings
from bobsled.contracts.metrics import MetricName, MetricSource
from bobsled.contracts.names import AgentRole, GateRole, Risk, RunnerKind
from bobsled.contracts.paths import RelativePath, matches
from bobsled.contracts.releases import Deploy, Runbook
from bobsled.contracts.settings import (
    Amount,
    Argv,
    Count,
    Name,
    Patterns,
    Rate,
    Setting,
    Texts,
    VariableName,
    VariableNames,
    one_or_many,
)
from bobsled.contracts.workspaces import Commits, Registry, Workspaces

CLI_RUNNERS: tuple[RunnerKind, ...] = ("claude", "codex", "copilot")


class Check(Setting):
    run: Argv
    cwd: RelativePath = "."
    paths: Patterns = ()
    timeout_minutes: Amount = 20
    retries: NonNegativeInt = 1

    @model_validator(mode="before")
    @classmethod
    def _bare_command(cls, value: object) -> object:
        return {"run": value} if isinstance(value, str | list | tuple) else value

    def applies_to(self, changed: tuple[str, ...]) -> bool:
        return not self.paths or any(matches(path, self.paths) for path in changed)


def _cli_in_any_case(name: str) -> str:
    return name.lower() if name.lower() in CLI_RUNNERS else name


class Pair(Setting):
    runner: Annotated[Name, AfterValidator(_cli_in_any_case)]
    model: Annotated[str, Field(pattern=r"^[^\s-][^\x00-\x1f]*$")]

    def __str__(self) -> str:
        return f"{self.runner}/{self.model}"


class Lineup(Pair):
    """A pair, and who stands in for it."""

    profile: Literal["isolated", "brokered"] | None = None
    fallbacks: tuple[Pair, ...] = ()
    escalate_to: tuple[Pair, ...] = ()

    @property
    def pair(self) -> Pair:
        return Pair(runner=self.runner, model=self.model)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return (self.pair, *self.fallbacks, *self.escalate_to)


class Route(Lineup):
    by_risk: dict[Risk, Lineup] = {}


class IndependenceRule(Setting):
    different_runner_from_author: bool = False
    different_model_family_from_author: bool = False
    unavailable: Literal["escalate_to_human"] = "escalate_to_human"


class HighRiskIndependenceRule(IndependenceRule):
    different_runner_from_author: bool = True
    different_model_family_from_author: bool = True


class Independence(Setting):
    high_risk_review: HighRiskIndependenceRule = HighRiskIndependenceRule()
    routine_review: IndependenceRule = IndependenceRule()


class Runner(Setting):
    kind: RunnerKind
    executable: str | None = None
    command: Argv | None = None
    base_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    credential_env: VariableName | None = None
    simulated: bool = False

    @model_validator(mode="after")
    def _command_matches_kind(self) -> Self:
        if (self.kind == "command") != (self.command is not None):
            raise ValueError("`kind: command` and `command: [program, ...]` go together; set both or neither")
        return self

    @property
    def uses_login(self) -> bool:
        """A CLI that is given no key uses its own sign-in."""
        return self.kind != "command" and self.credential_env is None


class Budgets(Setting):
    attempt_usd: Amount = 10
    change_usd: Amount = 25
    day_usd: Amount = 100
    attempt_tokens: Count = 20_000_000
    change_tokens: Count = 60_000_000
    day_tokens: Count = 300_000_000
    attempt_minutes: Amount = 30
    change_minutes: Amount = 180
    day_minutes: Amount = 1440
    idle_minutes: Amount = 10
    lease_minutes: Amount = 15
    max_rework_rounds: NonNegativeInt = 2
    max_parallel: PositiveInt = 2
    cpu: Amount | None = None
    """Cores for all of a repository's runs together. Without it, `max_parallel` alone decides."""
    memory_mb: Count | None = None


class Price(Setting):
    """US dollars for a million tokens. A cached kind that is left out costs what input does."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class RiskRules(Setting):
    high_paths: Patterns = ()


class Privileged:
    """Marks a key that takes effect only once the operator has trusted its value."""


class Config(Setting):
    schema_version: Annotated[int, Field(ge=1, le=1)] = 1
    target_branch: Annotated[str | None, Privileged] = None
    landing: Annotated[Literal["local", "github"], Privileged] = "local"
    github: Annotated[GitHubSettings, Privileged] = GitHubSettings()
    env: Annotated[dict[VariableName, str], Privileged] = {}
    registries: Annotated[tuple[Registry, ...], Privileged] = ()
    setup: Annotated[tuple[Argv, ...], BeforeValidator(one_or_many), Privileged] = ()
    lock: Annotated[tuple[Argv, ...], BeforeValidator(one_or_many), Privileged] = ()
    checks: Annotated[dict[Name, Check], Privileged] = {}
    routes: dict[AgentRole | Literal["default"], Route] = {}
    independence: Annotated[Independence, Privileged] = Independence()
    families: Annotated[dict[Name, Texts], Privileged] = {}
    runners: Annotated[dict[Name, Runner], Privileged] = {}
    environments: Annotated[dict[Name, Environment], Privileged] = {}
    resources: Annotated[dict[Name, Resource], Privileged] = {}
    workspaces: Annotated[Workspaces, Privileged] = Workspaces()
    commits: Commits = Commits()
    budgets: Budgets = Budgets()
    prices: Annotated[dict[str, Price], Privileged] = {}
    risk: Annotated[RiskRules, Privileged] = RiskRules()
    roles: Annotated[dict[GateRole, Texts], Privileged] = {}
    redact: Annotated[VariableNames, Privileged] = ()
    notify: Annotated[Argv | None, Privileged] = None
    deploy: Annotated[Deploy | None, Privileged] = None
    runbooks: Annotated[dict[Name, Runbook], Privileged] = {}
    metrics: Annotated[dict[MetricName, MetricSource], Privileged] = {}

    @model_validator(mode="before")
    @classmethod
    def _kind_follows_name(cls, value: Any) -> Any:
        if not isinstance(value, dict) or not isinstance(runners := value.get("runners"), dict):
            return value
        named = {n: {"kind": n} | r for n, r in runners.items() if n in CLI_RUNNERS and isinstance(r, dict)}
        return value | {"runners": runners | named}

    def runner(self, name: str) -> Runner | None:
        """The settings of a runner; the three CLIs need no entry."""
        return self.runners.get(name) or next((Runner(kind=kind) for kind in CLI_RUNNERS if kind == name), None)

    def runner_names(self) -> list[str]:
        return list(dict.fromkeys((*CLI_RUNNERS, *self.runners)))

    def pairs(self) -> tuple[Pair, ...]:
        """Every pair that a route names, the builder's first."""
        routes = sorted(self.routes.items(), key=lambda item: (item[0] != "build", item[0] != "default"))
        lineups = (lineup for _, route in routes for lineup in (route, *route.by_risk.values()))
        return tuple(dict.fromkeys(pair for lineup in lineups for pair in lineup.pairs))

    def environment(self, name: str | None = None) -> Environment:
        return self.environments.get(name or "default") or self.environments.get("default") or Environment()

    def privileged(self) -> dict[str, Any]:
        """The privileged keys that differ from their defaults, with their values."""
        keys = {name for name, field in Config.model_fields.items() if Privileged in field.metadata}
        return self.model_dump(mode="json", include=keys, exclude_defaults=True)

    def secret_names(self) -> frozenset[str]:
        """The variables whose values stay in memory and never reach a log."""
        holders: list[Runner | Registry | GitHubSettings] = [*self.runners.values(), *self.registries, self.github]
        names = {holder.credential_env for holder in holders if holder.credential_env}
        programs: list[Runbook | MetricSource] = [*self.runbooks.values(), *self.metrics.values()]
        return frozenset(names.union(self.redact, *(program.credential_env for program in programs)))
