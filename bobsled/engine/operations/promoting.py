"""Routing a role to a pair on the strength of eval results."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from bobsled.contracts.names import AgentRole
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.evals.plan import pair_named
from bobsled.engine.evals.promotion import DEFAULT_MARGIN, assess, described, evidence_path, steps_of
from bobsled.engine.evals.results import require_results
from bobsled.engine.operations.repositories import require_registered
from bobsled.engine.operations.settings import as_a_change, config_of, proposed_policy
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow.routing import route_for


def _lost_independence(before: Row, after: Row) -> str | None:
    both = zip(before["independence"], after["independence"], strict=True)
    lost = [f"{new['role']} at {new['risk']} risk" for old, new in both if old["can_be_met"] and not new["can_be_met"]]
    return f"It would leave no independent {lost[0]}." if lost else None


def promote(
    engine: Engine,
    repo: Path,
    env: Offered,
    suite: str,
    steps: tuple[str, ...],
    role: AgentRole | None = None,
    margin: Annotated[float, Field(ge=0, le=0.5)] = DEFAULT_MARGIN,
    override: str = "",
) -> Row:
    """Make a config change that carries the comparison. `steps` are the pair, then those that it escalates to."""
    repository = require_registered(engine, repo)
    require_results(engine.store, suite)
    results = engine.store.tables.eval_results(suite)
    _, present, before = proposed_policy(engine, repository, env, {})
    role, pairs = role or results[0]["role"], tuple(pair_named(step, present.config) for step in steps)
    if not pairs or (len(pairs) > 1 and role != "build"):
        raise InvalidInput("invalid_input", f"Give {role} one pair. Only build escalates along a chain.")
    route, _ = route_for(role, present.config)
    if pairs == steps_of(role, route):
        raise InvalidInput("invalid_input", f"{role} has that route already. Name another pair.")

    written = before["written"]["routes"]
    # A role that leaves `default` keeps its fallbacks and its by_risk.
    settings = ({} if role in written else written["default"]) | dict(pairs[0])
    settings["escalate_to"] = [dict(pair) for pair in pairs[1:]] or None
    target, proposed, after = proposed_policy(engine, repository, env, {"routes": {role: settings}})
    found = assess(results, suite, role, pairs, steps_of(role, route), repository.id, present.snapshot, margin)
    if objection := " ".join(filter(None, (found.objection, _lost_independence(before, after)))):
        if not (reason := engine.plant.redactor(present).text(override.strip())):
            remedy = "Run a fresh or larger suite, or give a reason to override this (`--override REASON`)."
            raise Refusal("unmeasured", f"{objection} {remedy}")
        found = found.but(objection=objection, override=reason)

    files = config_of(proposed, target) | {evidence_path(role): f"{found.model_dump_json(indent=2)}\n".encode()}
    why = f"{objection} Overridden: {found.override}" if objection else f"Measured on {suite}. {described(found)}"
    return as_a_change(engine, repository, env, target, files, f"Route {role} to {' then '.join(found.steps)}", why)
