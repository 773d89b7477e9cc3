"""Finding out what a runner or an environment can do: probes, the adapter suite and trials."""

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from bobsled.attempts.preflight import check_runner, probe_runner
from bobsled.contracts import events as ev
from bobsled.contracts.config import Config, Lineup, Runner
from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.views import Row
from bobsled.engine.availability import account_of, awaits_trial, overload_of, require_startable
from bobsled.engine.core import Engine
from bobsled.engine.operations.repositories import nearest_working_copy, registered, trusted_policy
from bobsled.engine.store import new_event
from bobsled.engine.variables import Offered, ask_for
from bobsled.engine.workspaces import discard
from bobsled.errors import InvalidInput
from bobsled.project.policy import Policy
from bobsled.project.snapshot import Snapshot
from bobsled.workflow import routing

REFERENCE_RUNNER = "command"


def _settings(engine: Engine, repo: Path | None, env: Offered) -> tuple[Policy, dict[str, str]]:
    """The trusted policy of the repository at `repo`; anywhere else, the defaults."""
    if repo and nearest_working_copy(repo) and (repository := registered(engine, repo)):
        return trusted_policy(engine, repository, env)
    return Policy(Snapshot({}, "target"), Config(), {}, {}), ask_for((), env)


def _named(name: str, config: Config) -> Runner:
    if runner := config.runner(name):
        return runner
    raise InvalidInput(
        "invalid_input", f"There is no runner named {name}. Use one of: {', '.join(config.runner_names())}."
    )


def runners(engine: Engine, env: Offered, repo: Path | None = None) -> Row:
    """Probe every runner. No model is called."""
    policy, variables = _settings(engine, repo, env)
    trials = {trial["account"]: trial for trial in engine.store.latest("trials", "account")}

    def probed(name: str) -> Row:
        runner, routed = _named(name, policy.config), [pair for pair in policy.config.pairs() if pair.runner == name]
        probe = probe_runner(
            name, runner, variables["PATH"], engine.plant.home, runner.credential_env in policy.secrets
        )
        paused = engine.store.pause_of(account := account_of(name, runner))
        return probe.model_dump(mode="json") | {
            "ready": probe.problem is None and paused is None,
            "simulated": runner.simulated,
            "routed": bool(routed),
            "paused": paused and paused.model_dump(mode="json"),
            "paused_models": {
                pair.model: overload.model_dump(mode="json")
                for pair in routed
                if (overload := overload_of(engine.store, pair, runner))
            },
            "trial": trials.get(account),
        }

    names = policy.config.runner_names()
    with ThreadPoolExecutor(len(names)) as pool:
        return {"runners": list(pool.map(probed, names))}


def runner_settings(engine: Engine, env: Offered, name: str, repo: Path | None = None) -> Row:
    """What `runners login` needs, since signing in happens in the person's own terminal."""
    runner = _named(name, _settings(engine, repo, env)[0].config)
    if not runner.uses_login:
        why = "is a `command` runner" if runner.kind == "command" else f"uses the key in {runner.credential_env}"
        raise InvalidInput("invalid_input", f"{name} {why}, so it has no sign-in. See runners.{name} in {CONFIG_PATH}.")
    return runner.model_dump(mode="json")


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
    config = _settings(engine, repo, env)[0].config
    clis = [name for name in config.runner_names() if not _named(name, config).command]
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
    if not (model := model or routed):
        raise InvalidInput("invalid_input", f"No route gives {name} a model. Name one with --model.")
    try:
        own = Lineup(runner=name, model=model)
    except ValidationError:
        remedy = "Give --model the name that the runner knows it by."
        raise InvalidInput("invalid_input", f"{model!r} cannot be a model's name. {remedy}") from None
    require_startable(policy, variables, where)
    check_runner(name, runner, path, plant.home)
    suite = None
    if awaits_trial(engine.store, environment):
        suite = _try_environment(engine, policy, path, where, simulated=runner.simulated)
        if not suite["passed"]:
            return suite
    build = config.routes.get("build")
    lineup = build if build and build.runner == name else own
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


OPERATIONS = (runners, runner_settings, adapter_names, eval_adapter, trial)
