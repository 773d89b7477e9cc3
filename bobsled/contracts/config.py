"""The schema of .bobsled/config.yaml, after `${NAME}` expansion."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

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
from bobsled.errors import InvalidInput

CLI_RUNNERS: tuple[RunnerKind, ...] = ("claude", "codex", "copilot")


class Check(Setting):
    run: Argv
    """The command. A check with no other key may be written as just that."""
    cwd: RelativePath = "."
    """The folder that it runs in, from the repository's root."""
    paths: Patterns = ()
    """It is skipped if the diff touches none of these. With none, it always runs."""
    timeout_minutes: Amount = 20
    """The time limit of one run."""
    retries: NonNegativeInt = 1
    """How often it is rerun after a failure. A later pass is labelled flaky."""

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
    """`claude`, `codex`, `copilot`, or a name under `runners`."""
    model: Annotated[str, Field(pattern=r"^[^\s-][^\x00-\x1f]*$")]
    """The model to ask for, as the runner names it."""

    def __str__(self) -> str:
        return f"{self.runner}/{self.model}"

    @staticmethod
    def written(text: str) -> "Pair":
        """From RUNNER/MODEL. A model's name may have slashes of its own."""
        runner, _, model = text.partition("/")
        try:
            return Pair(runner=runner.strip(), model=model.strip())
        except ValidationError:
            remedy = "Write RUNNER/MODEL, such as claude/sonnet."
            raise InvalidInput("invalid_input", f"{text!r} is not a pair. {remedy}") from None


class Lineup(Pair):
    """A pair, and who stands in for it."""

    profile: Literal["isolated", "brokered"] | None = None
    """Whether a builder uses its own tools or the broker's. By default its own, unless it is on a login."""
    fallbacks: tuple[Pair, ...] = ()
    """Tried in order when the pair cannot run."""
    escalate_to: tuple[Pair, ...] = ()
    """For `build`: one step up the list each time that the checks fail."""

    @property
    def pair(self) -> Pair:
        return Pair(runner=self.runner, model=self.model)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return (self.pair, *self.fallbacks, *self.escalate_to)


class Route(Lineup):
    by_risk: dict[Risk, Lineup] = {}
    """Takes the route's place at that risk."""


class IndependenceRule(Setting):
    different_runner_from_author: bool = False
    """The reviewer's runner must differ from every author's."""
    different_model_family_from_author: bool = False
    """The reviewer's model family must be known, and differ from every author's."""
    unavailable: Literal["escalate_to_human"] = "escalate_to_human"
    """When the rule cannot be met, the change blocks for a person."""


class HighRiskIndependenceRule(IndependenceRule):
    different_runner_from_author: bool = True
    different_model_family_from_author: bool = True


class Independence(Setting):
    high_risk_review: HighRiskIndependenceRule = HighRiskIndependenceRule()
    """The rule for a `security_review`."""
    routine_review: IndependenceRule = IndependenceRule()
    """The rule for a `routine_review`."""


class Runner(Setting):
    kind: RunnerKind
    """It may be left out under the names `claude`, `codex` and `copilot`."""
    executable: str | None = None
    """The CLI's program. By default it is found on PATH."""
    command: Argv | None = None
    """For `kind: command`: the program, with its arguments."""
    base_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """The provider's address, as the CLI itself would be given it."""
    credential_env: VariableName | None = None
    """The variable that holds the API key. Without it, a CLI uses its subscription login."""
    simulated: bool = False
    """Labels all of its work as simulated."""

    @model_validator(mode="after")
    def _command_matches_kind(self) -> Self:
        if (self.kind == "command") != (self.command is not None):
            raise ValueError("`kind: command` and `command: [program, ...]` go together; set both or neither")
        return self

    @property
    def uses_login(self) -> bool:
        """A CLI that is given no key uses its own sign-in."""
        return self.kind != "command" and self.credential_env is None

    @property
    def auth(self) -> Literal["key", "login", "none"]:
        return "login" if self.uses_login else "key" if self.credential_env else "none"


class Budgets(Setting):
    attempt_usd: Amount = 10
    """US dollars for one attempt."""
    change_usd: Amount = 25
    """US dollars for one change."""
    day_usd: Amount = 100
    """US dollars for the repository's attempts since local midnight."""
    attempt_tokens: Count = 20_000_000
    """Tokens for one attempt, cached ones included."""
    change_tokens: Count = 60_000_000
    """Tokens for one change."""
    day_tokens: Count = 300_000_000
    """Tokens for a day."""
    attempt_minutes: Amount = 30
    """For one attempt's set-up, agent and repair turn together."""
    change_minutes: Amount = 180
    """Agents' minutes for one change."""
    day_minutes: Amount = 1440
    """Agents' minutes for a day."""
    idle_minutes: Amount = 10
    """An agent that is silent for this long is stopped."""
    lease_minutes: Amount = 15
    """A run whose supervisor gives no heartbeat for this long loses its lease."""
    max_rework_rounds: NonNegativeInt = 2
    """How often failed work goes back to the builder before the change blocks."""
    max_parallel: PositiveInt = 2
    """The repository's agents and check runs at one time."""
    cpu: Amount | None = None
    """Cores for all of a repository's runs together. Without it, `max_parallel` alone decides."""
    memory_mb: Count | None = None
    """Memory for all of a repository's runs together."""


class Price(Setting):
    """US dollars for a million tokens. A cached kind that is left out costs what input does."""

    input: Rate
    """For input that is not cached."""
    output: Rate
    """For output."""
    cache_read: Rate | None = None
    """For input that is read from the cache. By default, as `input`."""
    cache_write: Rate | None = None
    """For input that is written to the cache. By default, as `input`."""


class RiskRules(Setting):
    high_paths: Patterns = ()
    """A change whose plan or diff touches one of these is high risk."""


class Privileged:
    """Marks a key that takes effect only once the operator has trusted its value."""


class Config(Setting):
    schema_version: Annotated[int, Field(ge=1, le=1)] = 1
    """The version of this file's format."""
    target_branch: Annotated[str | None, Privileged] = None
    """Where changes land. By default origin's default branch, or else main, master, trunk or the current one."""
    landing: Annotated[Literal["local", "github"], Privileged] = "local"
    """A merge into the local branch, or a pull request."""
    github: Annotated[GitHubSettings, Privileged] = GitHubSettings()
    """The repository on GitHub, for pull requests, issues and metrics."""
    env: Annotated[dict[VariableName, str], Privileged] = {}
    """Plain variables for set-up, agents' tools and checks."""
    registries: Annotated[tuple[Registry, ...], Privileged] = ()
    """Package registries that set-up may reach, even at a private address."""
    setup: Annotated[tuple[Argv, ...], BeforeValidator(one_or_many), Privileged] = ()
    """Prepares each workspace of a builder or of checks, with network and no credentials."""
    lock: Annotated[tuple[Argv, ...], BeforeValidator(one_or_many), Privileged] = ()
    """Updates lock files for `sync_dependencies`. By default, the usual command of each that is present."""
    checks: Annotated[dict[Name, Check], Privileged] = {}
    """What must pass before a change lands, in order. A change needs at least one."""
    routes: dict[AgentRole | Literal["default"], Route] = {}
    """The pair that does each role. A role with no route takes `default`, but for `verify`."""
    independence: Annotated[Independence, Privileged] = Independence()
    """How a reviewer must differ from a change's authors."""
    families: Annotated[dict[Name, Texts], Privileged] = {}
    """Globs of model names, under the family that they belong to."""
    runners: Annotated[dict[Name, Runner], Privileged] = {}
    """The programs that do agents' work. The three CLIs need no entry."""
    environments: Annotated[dict[Name, Environment], Privileged] = {}
    """Where work runs: in `default`, unless a task or a runbook names another."""
    resources: Annotated[dict[Name, Resource], Privileged] = {}
    """Ports and services that tests need. An environment lists those that it starts."""
    workspaces: Annotated[Workspaces, Privileged] = Workspaces()
    """What a workspace holds besides the commit's files."""
    commits: Commits = Commits()
    """The messages of Bobsled's commits."""
    budgets: Budgets = Budgets()
    """Limits on money, tokens, time, rework and work at once."""
    prices: Annotated[dict[str, Price], Privileged] = {}
    """US dollars for a million tokens, by a glob of the model's name. They come before the list prices."""
    risk: Annotated[RiskRules, Privileged] = RiskRules()
    """What makes a change high risk, besides the protected paths."""
    roles: Annotated[dict[GateRole, Texts], Privileged] = {}
    """Who holds each gate, by git's `user.email`. A role that is left out is held by whoever runs the command."""
    redact: Annotated[VariableNames, Privileged] = ()
    """Variables whose values never reach a log, a record or a commit."""
    notify: Annotated[Argv | None, Privileged] = None
    """Runs outside the sandbox when a gate opens, a change blocks or production needs a person."""
    deploy: Annotated[Deploy | None, Privileged] = None
    """With it, a change that has landed waits at the release gate."""
    runbooks: Annotated[dict[Name, Runbook], Privileged] = {}
    """The commands that deploy, roll back or answer an incident."""
    metrics: Annotated[dict[MetricName, MetricSource], Privileged] = {}
    """The sources that are polled for metrics."""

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

    def require_checks(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self.checks]:
            known = ", ".join(self.checks) or "none"
            raise InvalidInput("invalid_input", f"There is no check named {unknown[0]}. The checks are: {known}.")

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
