"""Runners and routes: probing, explaining, the adapter suite and trials."""

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from bobsled.attempts.preflight import check_runner, probe_runner
from bobsled.contracts import events as ev
from bobsled.contracts.config import CLI_RUNNERS, Config, Lineup, Pair, Runner
from bobsled.contracts.names import CONFIG_PATH, AgentRole, ReviewRole, Risk
from bobsled.contracts.views import Row
from bobsled.engine.availability import Availability, account_of, awaits_trial, require_startable
from bobsled.engine.core import Engine
from bobsled.engine.evals.promotion import standing_of
from bobsled.engine.operations.repositories import registered, require_registered, trusted_policy
from bobsled.engine.store import new_event
from bobsled.engine.variables import Offered, ask_for
from bobsled.engine.workspaces import discard
from bobsled.errors import InvalidInput
from bobsled.project.policy import Policy
from bobsled.project.snapshot import Snapshot
from bobsled.workflow import routing
from bobsled.workflow.independence import is_independent, rule_for
from bobsled.workflow.standing import reviews_at

RISKS: tuple[Risk, ...] = ("low", "routine", "high")
REFERENCE_RUNNER = "command"
_BEFORE_REVIEW: tuple[AgentRole, ...] = ("capture_intent", "design_spec", "implementation_plan", "build")


def _settings(engine: Engine, repo: Path | None, env: Offered) -> tuple[Policy, dict[str, str]]:
    """The trusted policy of the repository at `repo`; anywhere else, the defaults."""
    inside = repo and any((folder / ".git").exists() for folder in (repo, *repo.parents))
    if repo and inside and (repository := registered(engine, repo)):
        return trusted_policy(engine, repository, env)
    return Policy(Snapshot({}, "target"), Config(), {}, {}), ask_for((), env)


def _all_runners(config: Config) -> dict[str, Runner]:
    return {kind: Runner(kind=kind) for kind in CLI_RUNNERS} | config.runners


def _named(name: str, config: Config) -> Runner:
    if runner := config.runner(name):
        return runner
    raise InvalidInput(
        "invalid_input", f"There is no runner named {name}. Use one of: {', '.join(_all_runners(config))}."
    )


def runners(engine: Engine, env: Offered, repo: Path | None = None) -> Row:
    """Probe every runner. No model is called."""
    policy, variables = _settings(engine, repo, env)
    trials = {trial["account"]: trial for trial in engine.store.latest("trials", "account")}

    def probed(name: str, runner: Runner) -> Row:
        probe = probe_runner(
            name, runner, variables["PATH"], engine.plant.home, runner.credential_env in policy.secrets
        )
        paused = engine.store.pause_of(account := account_of(name, runner))
        return probe.model_dump(mode="json") | {
            "ready": probe.problem is None and paused is None,
            "simulated": runner.simulated,
            "routed": any(pair.runner == name for pair in policy.config.pairs()),
            "paused": paused and paused.model_dump(mode="json"),
            "trial": trials.get(account),
        }

    known = _all_runners(policy.config)
    with ThreadPoolExecutor(len(known)) as pool:
        return {"runners": list(pool.map(probed, known, known.values()))}


def runner_settings(engine: Engine, env: Offered, name: str, repo: Path | None = None) -> Row:
    """What `runners login` needs, since signing in happens in the person's own terminal."""
    runner = _named(name, _settings(engine, repo, env)[0].config)
    if not runner.uses_login:
        why = "is a `command` runner" if runner.kind == "command" else f"uses the key in {runner.credential_env}"
        raise InvalidInput("invalid_input", f"{name} {why}, so it has no sign-in. See runners.{name} in {CONFIG_PATH}.")
    return runner.model_dump(mode="json")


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


@contextmanager
def _scratch(engine: Engine, doing: str) -> Iterator[Path]:
    engine.store.require_writable()
    folder = engine.plant.work / f"check-{uuid.uuid4().hex[:12]}"
    folder.mkdir()
    with engine.scheduler.doing(doing):
        try:
            yield folder
        finally:
            discard(engine.plant, [folder.name])


def adapter_names(engine: Engine, env: Offered, repo: Path | None = None) -> Row:
    clis = [name for name, runner in _all_runners(_settings(engine, repo, env)[0].config).items() if not runner.command]
    return {"runners": [*clis, REFERENCE_RUNNER]}


def eval_adapter(engine: Engine, env: Offered, name: str, repo: Path | None = None, only: tuple[str, ...] = ()) -> Row:
    """Run the adapter suite on one runner, against a scripted model. The repository is only read, for its config."""
    from bobsled.evals.adapters import run_suite  # Rarely needed, and it brings a model server with it.

    policy, variables = _settings(engine, repo, env)
    reference = Runner(kind="command", command=("reference",))
    runner = reference if name == REFERENCE_RUNNER else _named(name, policy.config)
    context = engine.plant.context(Policy(policy.snapshot, Config(), {}, {}), engine.plant.stopping)
    version = probe_runner(name, runner, variables["PATH"], engine.plant.home, True).version
    with _scratch(engine, "bobsled eval adapters") as scratch:
        results = tuple(run_suite({name: runner}, variables["PATH"], scratch, context, only))
    if not results:
        raise InvalidInput("invalid_input", f"No case is named {' or '.join(only)}. Leave out --only to see them all.")
    engine.store.append([new_event(ev.AdaptersEvaluated(runner_version=version, results=results))])
    return {"results": [result.model_dump() | {"version": version, "simulated": True} for result in results]}


def trial(
    engine: Engine,
    env: Offered,
    name: str | None = None,
    model: str | None = None,
    repo: Path | None = None,
    environment: str = "default",
) -> Row:
    """Put an environment through the conformance suite; or have a runner do one small real task in it."""
    policy, variables = _settings(engine, repo, env)
    config = policy.config
    if environment not in (known := dict.fromkeys(("default", *config.environments))):
        raise InvalidInput("invalid_input", f"There is no environment named {environment}. Use: {', '.join(known)}.")
    if name is not None:
        return _try_runner(engine, policy, variables, name, model, environment)
    if model:
        raise InvalidInput("invalid_input", "--model is for a runner's trial. Name the runner too.")
    require_startable(policy, variables, environment)
    return _try_environment(engine, policy, variables["PATH"], environment, simulated=False)


def _try_environment(engine: Engine, policy: Policy, path: str, name: str, *, simulated: bool) -> Row:
    from bobsled.evals.trial import run_environment_trial

    plant = engine.plant
    context = plant.context(policy, plant.stopping)
    with _scratch(engine, "bobsled trial") as scratch:
        result = run_environment_trial(name, policy.config.environment(name), path, plant.home, scratch, context)
    result = result.but(simulated=simulated)
    engine.store.append([new_event(ev.EnvironmentTrialled(trial=result))])
    return result.model_dump(mode="json") | {"labels": policy.config.environment(name).labels}


def _try_runner(
    engine: Engine, policy: Policy, variables: dict[str, str], name: str, model: str | None, where: str
) -> Row:
    from bobsled.evals.trial import run_trial

    config, plant, path = policy.config, engine.plant, variables["PATH"]
    runner, environment = _named(name, config), config.environment(where)
    routed = next((pair.model for pair in config.pairs() if pair.runner == name), None)
    if not (model := model or routed) or model.startswith("-"):
        raise InvalidInput("invalid_input", f"No route gives {name} a model. Name one with --model.")
    require_startable(policy, variables, where)
    check_runner(name, runner, path, plant.home)
    suite = None
    if awaits_trial(engine.store, environment):
        suite = _try_environment(engine, policy, path, where, simulated=runner.simulated)
        if not suite["passed"]:
            return suite
    build = config.routes.get("build")
    lineup = build if build and build.runner == name else Lineup(runner=name, model=model)
    profile, context = routing.profile_for("build", lineup, runner), plant.context(policy, plant.stopping)
    # The project's test resources may need its set-up, which a scratch repository lacks.
    bare = environment.but(test_resources=())
    with _scratch(engine, "bobsled trial") as scratch:
        result, log = run_trial(name, runner, model, profile, bare, policy.prices, path, plant.home, scratch, context)
    (transcript,) = engine.store.retain(log)
    recorded = ev.RunnerTrialled(account=account_of(name, runner), trial=result, transcript=transcript)
    engine.store.append([new_event(recorded)])
    return result.model_dump(mode="json") | {
        "live": not result.simulated,
        "log": str(engine.store.ledger.files.path(transcript)),
        "conformance": suite,
    }
