"""Explaining the routes: which pair each role gets, and why."""

from pathlib import Path
from typing import get_args

from bobsled.contracts.config import Config, Pair
from bobsled.contracts.names import AgentRole, ReviewRole, Risk
from bobsled.contracts.views import Row
from bobsled.engine.availability import Availability
from bobsled.engine.core import Engine
from bobsled.engine.evals.promotion import standing_of
from bobsled.engine.operations.repositories import require_registered, trusted_policy
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput
from bobsled.project.policy import Policy
from bobsled.workflow import routing
from bobsled.workflow.independence import is_independent, rule_for
from bobsled.workflow.standing import reviews_at

RISKS: tuple[Risk, ...] = get_args(Risk)
_BEFORE_REVIEW: tuple[AgentRole, ...] = ("capture_intent", "design_spec", "implementation_plan", "build")


def routes(engine: Engine, repo: Path, env: Offered) -> Row:
    """Which pair each role gets at each risk and why, and whether independence can be met."""
    return explain_routes(engine, *trusted_policy(engine, require_registered(engine, repo), env))


def explain_routes(engine: Engine, policy: Policy, variables: dict[str, str]) -> Row:
    config, availability = policy.config, Availability(engine.plant, policy, variables)
    verifies: tuple[AgentRole, ...] = ("verify",) if "verify" in config.routes else ()
    diagnoses: tuple[AgentRole, ...] = ("diagnose_incident",) if "diagnose_incident" in config.routes else ()
    return {
        "routes": [
            _route(role, risk, policy, availability)
            for risk in RISKS
            for role in (*_BEFORE_REVIEW, *verifies, *reviews_at(risk), *diagnoses * (risk == "routine"))
        ],
        "independence": [_forecast(role, risk, config) for risk in RISKS for role in reviews_at(risk)],
        "budgets": config.budgets.model_dump(),
    }


def _route(role: AgentRole, risk: Risk, policy: Policy, availability: Availability) -> Row:
    config = policy.config
    try:
        lineup, source = routing.lineup_for(role, risk, config)
        builders = (routing.as_requested(routing.lineup_for("build", risk, config)[0], config),)
    except InvalidInput as missing:
        return {"role": role, "risk": risk, "runner": None, "model": None, "now": None, "problem": missing.message}

    def described(pair: Pair, *, stands_in: bool) -> Row:
        authors = builders if role != "build" else ()
        broken = routing.cost_to_independence(pair, role, risk, authors, reviews_at(risk), config) if stands_in else ()
        runner, families = routing.runner_of(pair, config), routing.as_requested(pair, config).families
        return dict(pair) | {
            "family": families[0] if families else None,
            "profile": routing.profile_for(role, lineup, runner),
            "simulated": runner.simulated,
            "problem": routing.why_not(broken) or availability.obstacle(pair, role),
        }

    first = described(lineup.pair, stands_in=False)
    fallbacks = [described(pair, stands_in=True) for pair in routing.fallbacks_for(role, lineup, builders, config)]
    usable = next((pair for pair in (first, *fallbacks) if pair["problem"] is None), None)
    return first | {
        "role": role,
        "risk": risk,
        "source": source,
        **standing_of(role, lineup, policy.snapshot),
        "now": usable and f"{usable['runner']}/{usable['model']}",
        "fallbacks": fallbacks,
        "escalate_to": [described(pair, stands_in=True) for pair in lineup.escalate_to if role == "build"],
    }


def _forecast(role: ReviewRole, risk: Risk, config: Config) -> Row:
    rule = rule_for(role, config)
    known = {
        "role": role,
        "risk": risk,
        "required": rule.different_runner_from_author or rule.different_model_family_from_author,
    }
    try:
        builder, reviewer = (
            routing.as_requested(routing.lineup_for(r, risk, config)[0], config) for r in ("build", role)
        )
    except InvalidInput as missing:
        return known | {"can_be_met": False, "independent": False, "problems": [missing.message]}
    problems = routing.review_breaches(role, risk, (builder,), config)
    return known | {
        "can_be_met": not problems,
        "independent": is_independent((builder,), reviewer),
        "problems": problems,
    }


OPERATIONS = (routes,)
