"""Which pair does a role: by route, risk and task, then by escalation and fallback."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal, get_args

from bobsled.contracts.change import Change
from bobsled.contracts.config import Config, HighRiskIndependenceRule, Lineup, Pair, Route, Runner
from bobsled.contracts.identity import Author, Routing
from bobsled.contracts.names import CONFIG_PATH, AgentRole, Profile, ReviewRole, Risk
from bobsled.contracts.tasks import TaskSpec
from bobsled.errors import InvalidInput
from bobsled.workflow.families import endpoint_family, families_of, harness_of
from bobsled.workflow.independence import breaches, rule_for
from bobsled.workflow.standing import required_reviews, reviews_at
from bobsled.workflow.tasks import task_named

ROUTED_ROLES: tuple[AgentRole, ...] = tuple(role for role in get_args(AgentRole) if role != "diagnose_incident")
Obstacle = Callable[[Pair], str | None]
"""Why a pair cannot run now, if it cannot."""


@dataclass(frozen=True)
class Choice:
    pair: Pair | None
    routing: Routing


def review_role(role: AgentRole) -> ReviewRole | None:
    return role if role in ("routine_review", "security_review") else None


def route_for(role: AgentRole, config: Config) -> tuple[Route, str]:
    """A role's own route or the default, and its name under `routes`."""
    name: AgentRole | Literal["default"] = role if role in config.routes else "default"
    if (route := config.routes.get(name)) is None:
        remedy = f"Add `{role}: {{runner: claude, model: sonnet}}`, or a `default`, under `routes`."
        raise InvalidInput("config", f"{CONFIG_PATH}: routes has no entry for {role}. {remedy}")
    return route, name


def lineup_for(role: AgentRole, risk: Risk, config: Config) -> tuple[Lineup, str]:
    """A role's lineup at a risk, and the config key that gives it."""
    route, name = route_for(role, config)
    if (special := route.by_risk.get(risk)) is None:
        return route, f"routes.{name}"
    return special.but(profile=special.profile or route.profile), f"routes.{name}.by_risk.{risk}"


def replacements(old: Config, new: Config) -> list[tuple[AgentRole, Pair]]:
    """Each role that had a pair and would get another, with the new one."""
    found: dict[tuple[AgentRole, Pair], None] = {}
    for role, risk in product(ROUTED_ROLES, get_args(Risk)):
        if role in (reviews_at(risk) if review_role(role) else ROUTED_ROLES) and all(_has(role, c) for c in (old, new)):
            before, after = (lineup_for(role, risk, config)[0].pair for config in (old, new))
            found |= {(role, after): None} if before != after else {}
    return list(found)


def _has(role: AgentRole, config: Config) -> bool:
    return role in config.routes or (role != "verify" and "default" in config.routes)


def runner_of(pair: Pair, config: Config) -> Runner:
    runner = config.runner(pair.runner)
    assert runner, "loading a config checks its runners' names"
    return runner


def profile_for(role: AgentRole, lineup: Lineup, runner: Runner) -> Profile:
    """A login implies `brokered`, so that repository code never runs beside it."""
    return "read_only" if role != "build" else "brokered" if runner.uses_login else lineup.profile or "isolated"


def as_requested(pair: Pair, config: Config) -> Author:
    """A pair as independence sees it before it has run."""
    runner = runner_of(pair, config)
    # These two name no served model on a login, and a requested name never stands for one.
    unreported = runner.uses_login and runner.kind in ("codex", "copilot")
    families = families_of(() if unreported else (pair.model,), endpoint_family(runner), config)
    harness = harness_of(pair.runner, runner)
    return Author(kind="agent", runner=pair.runner, harness=harness, models=(pair.model,), families=families)


def review_breaches(role: ReviewRole, risk: Risk, authors: tuple[Author, ...], config: Config) -> tuple[str, ...]:
    """What would keep a role's own pair from reviewing these authors."""
    return breaches(rule_for(role, config), authors, as_requested(lineup_for(role, risk, config)[0], config))


def cost_to_independence(
    pair: Pair,
    role: AgentRole,
    risk: Risk,
    authors: tuple[Author, ...],
    reviews: tuple[ReviewRole, ...],
    config: Config,
) -> tuple[str, ...]:
    """How letting this pair stand in would break a rule that could otherwise be met."""
    if reviewing := review_role(role):
        return breaches(rule_for(reviewing, config), authors, as_requested(pair, config))
    if role != "build":
        return ()
    usual = (*authors, as_requested(lineup_for(role, risk, config)[0], config))
    attainable = (review for review in reviews if not review_breaches(review, risk, usual, config))
    return tuple(
        b for review in attainable for b in review_breaches(review, risk, (as_requested(pair, config),), config)
    )


def why_not(broken: tuple[str, ...]) -> str | None:
    return f"standing in would break independence: {broken[0]}." if broken else None


def fallbacks_for(role: AgentRole, lineup: Lineup, authors: tuple[Author, ...], config: Config) -> list[Pair]:
    """As listed, but a reviewer that differs more from the authors comes first, even where no rule asks for it."""
    if not review_role(role):
        return list(lineup.fallbacks)
    strictest = HighRiskIndependenceRule()
    return sorted(lineup.fallbacks, key=lambda pair: len(breaches(strictest, authors, as_requested(pair, config))))


def choose(change: Change, role: AgentRole, task_id: str | None, config: Config, obstacle: Obstacle) -> Choice:
    """The first pair that can run. No stand-in is taken at the price of independence."""
    passed_over: list[str] = []
    for pair, routing in _in_order(change, role, task_id, config):
        stands_in = routing.by in ("fallback", "escalation")
        reviews = required_reviews(change)
        broken = cost_to_independence(pair, role, change.risk, change.authors, reviews, config) if stands_in else ()
        if not (reason := why_not(broken) or obstacle(pair)):
            return Choice(pair, routing.but(passed_over=tuple(passed_over)))
        passed_over.append(f"{pair}: {reason}")
    return Choice(None, routing.but(passed_over=tuple(passed_over)))


def _in_order(change: Change, role: AgentRole, task_id: str | None, config: Config) -> Iterator[tuple[Pair, Routing]]:
    lineup, key = lineup_for(role, change.risk, config)
    failures = sum(step.trigger == "checks_failed" for step in change.steps) if role == "build" else 0
    task = task_named(change.tasks, task_id)
    failures += task.repairs.count("check") if task else 0
    for pair in reversed(lineup.escalate_to[:failures]):
        yield pair, Routing(by="escalation", source=f"{key}.escalate_to")
    if task and task.spec.runner:
        yield _named_by_task(task.spec, change, config), Routing(by="task", source=f"task {task_id}")
    else:
        yield lineup.pair, Routing(by="route", source=key)
    for pair in fallbacks_for(role, lineup, change.authors, config):
        yield pair, Routing(by="fallback", source=f"{key}.fallbacks")


def pairs_for_tasks(change: Change, config: Config) -> dict[Pair, str | None]:
    """Each routed pair, the builder's at this risk first, with how its building would break independence."""
    if not _has("build", config):
        return {}
    pairs = (*lineup_for("build", change.risk, config)[0].pairs, *config.pairs())
    reviews = tuple(role for role in required_reviews(change) if _has(role, config))
    return {
        pair: next(iter(cost_to_independence(pair, "build", change.risk, change.authors, reviews, config)), None)
        for pair in pairs
    }


def problem_with_tasks(change: Change, config: Config) -> str | None:
    """Why an unfinished task could not be built by the runner, in the environment or to the checks that it names."""
    try:
        for task in (task.spec for task in change.tasks if task.state != "done"):
            require_known(task, change, config)
            if task.runner:
                _named_by_task(task, change, config)
    except InvalidInput as problem:
        return problem.message
    return None


def require_known(task: TaskSpec, change: Change, config: Config) -> None:
    """No task falls back to another environment, or goes without a check that it names."""
    named = (
        *(("check", name, list(config.checks)) for name in task.checks),
        ("environment", task.environment or "default", ["default", *config.environments]),
    )
    for kind, name, known in named:
        if name not in known:
            remedy = (
                f"With `bobsled edit {change.id} plan`, leave it out or use one of: {', '.join(dict.fromkeys(known))}."
            )
            raise InvalidInput("config", f"Task {task.id} names the {kind} {name}, which {CONFIG_PATH} lacks. {remedy}")


def _named_by_task(task: TaskSpec, change: Change, config: Config) -> Pair:
    """A plan may pick among the pairs that the config routes to, and no others."""
    pairs = pairs_for_tasks(change, config)
    pair = next((pair for pair in pairs if task.runner in (str(pair), pair.runner)), None)
    if pair and not pairs[pair]:
        return pair
    why = f"would break independence: {pairs[pair]}" if pair else f"no route in {CONFIG_PATH} names"
    usable = ", ".join(str(other) for other, breach in pairs.items() if not breach)
    remedy = f"With `bobsled edit {change.id} plan`, leave it out or use one of: {usable}."
    raise InvalidInput("config", f"The runner of task {task.id} is {task.runner}, which {why}. {remedy}")
