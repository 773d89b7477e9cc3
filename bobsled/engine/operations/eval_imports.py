"""Importing and reading eval results, and what a repository's rules say about the pairs in them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

from bobsled.contracts.config import Config, Pair
from bobsled.contracts.identity import Author
from bobsled.contracts.names import AgentRole, Risk
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.evals.results import as_arrow, by_arm, record_import, require_results
from bobsled.engine.operations.repositories import require_registered, trusted_policy
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput
from bobsled.evals.importing.results import read_results
from bobsled.workflow import routing
from bobsled.workflow.families import families_of
from bobsled.workflow.independence import breaches, rule_for
from bobsled.workflow.standing import reviews_at


def eval_import(engine: Engine, path: Path, suite: str, run_id: str | None = None) -> Row:
    if not re.fullmatch(r"\w[\w.-]{0,99}", suite):
        raise InvalidInput("invalid_input", f"{suite!r} cannot name a suite. Use letters, digits, `.`, `_` and `-`.")
    results, unscored, empty_outcomes, ignored_columns = read_results(path, suite, run_id)
    added = record_import(engine.store, suite, results)
    return {
        "suite": suite,
        "rows": added,
        "already_there": len(results) - added,
        "unscored": unscored,
        "empty_outcomes": empty_outcomes,
        "ignored_columns": ignored_columns,
        "simulated": sum(result.simulated for result in results),
    }


def eval_arms(engine: Engine, suite: str) -> bytes:
    """JSON, for `Scores.of`."""
    require_results(engine.store, suite)
    return by_arm(engine.store, suite)


def eval_table(engine: Engine, suite: str) -> bytes:
    """An Arrow stream of the suite's rows of `eval_results`."""
    require_results(engine.store, suite)
    return as_arrow(engine.store, suite)


def eval_rules(engine: Engine, repo: Path, env: Offered, role: AgentRole, pairs: list[tuple[str, str]]) -> Row:
    """The repository's runners, and how each pair would first break an independence rule as the role's route."""
    config = trusted_policy(engine, require_registered(engine, repo), env)[0].config
    found = {f"{r}/{m}": next(_breaches(_as_author(r, m, config), role, config), None) for r, m in pairs}
    return {"runners": config.runner_names(), "objections": {pair: why for pair, why in found.items() if why}}


def _as_author(runner: str, model: str, config: Config) -> Author:
    if config.runner(runner):
        return routing.as_requested(Pair.model_construct(runner=runner, model=model), config)
    # Imported results may name a runner that this repository does not have, or call a CLI by its product's name.
    harness = {"claude-code": "claude"}.get(runner, runner)
    families = families_of((model,), None, config)
    return Author(kind="agent", runner=runner, harness=harness, models=(model,), families=families)


def _breaches(candidate: Author, role: AgentRole, config: Config) -> Iterator[str]:
    route = config.routes.get(role)
    for risk in get_args(Risk):
        if route and risk in route.by_risk:
            continue
        for review in reviews_at(risk):
            if role == "build":
                yield from routing.review_breaches(review, risk, (candidate,), config)
            elif role == review:
                builder = routing.as_requested(routing.lineup_for("build", risk, config)[0], config)
                yield from breaches(rule_for(review, config), (builder,), candidate)


OPERATIONS: tuple[Callable[..., object], ...] = (eval_import, eval_arms, eval_table, eval_rules)
