"""Mining, listing and running eval suites. Mining and running go on to their end even if the caller goes away."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from bobsled.contracts.evals import SuiteName
from bobsled.contracts.names import CONFIG_PATH, ReviewRole
from bobsled.contracts.repository import Repository
from bobsled.contracts.settings import Amount
from bobsled.contracts.suites import Progress, Suite
from bobsled.contracts.views import Row
from bobsled.engine.availability import Availability, ready_environment
from bobsled.engine.core import Engine
from bobsled.engine.evals.activity import Activity, acting, activities
from bobsled.engine.evals.journal import (
    kept_suite,
    known_tasks,
    record_checks,
    require_same_kind,
    save_suite,
    tried_tasks,
)
from bobsled.engine.evals.mining import mine
from bobsled.engine.evals.plan import Plan, arms_of
from bobsled.engine.operations.repositories import require_registered, target_of, trusted_policy
from bobsled.engine.plant import Project
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput, Refusal
from bobsled.evals.grading import Judge
from bobsled.evals.history import history
from bobsled.evals.mining import Miner
from bobsled.evals.place import Place
from bobsled.evals.written import read_suite
from bobsled.project.policy import Policy

Repeats = Annotated[int, Field(gt=0, le=100)]
Prompts = dict[SuiteName, Annotated[str, Field(pattern=r"\S")] | None]


def eval_suites(engine: Engine) -> Row:
    """The suites that were mined or loaded, and the latest run of each."""
    store = engine.store
    paths = {repository.id: repository.path for repository in store.repositories.values()}
    suites = [
        {
            "name": row["suite"],
            "role": row["role"],
            "tasks": row["tasks"],
            "repository": paths.get(row["repository_id"]),
        }
        for row in store.latest("eval_suites", "suite")
    ]
    return {"suites": suites, "runs": list(_runs(engine).values())}


def _runs(engine: Engine) -> dict[str, Row]:
    before = activities(engine)
    runs = {
        r["suite"]: {key: r[key] for key in Progress.model_fields} for r in engine.store.latest("eval_runs", "suite")
    }
    lost = {"state": "interrupted", "message": "It was cut off. Run the same command to go on."}
    ended = {name: run | lost if run["state"] in ("running", "paused") else run for name, run in runs.items()}
    return ended | {name: activity.progress.model_dump() for name, activity in (before | activities(engine)).items()}


def eval_progress(engine: Engine, suite: str) -> Row:
    """Cheap while the suite is active, so that it can be polled."""
    if activity := activities(engine).get(suite):
        return activity.progress.model_dump() | {"active": True, "wait_seconds": activity.wait_seconds}
    return _runs(engine).get(suite, {"suite": suite, "state": None}) | {"active": False}


def eval_stop(engine: Engine, suite: str) -> Row:
    if (activity := activities(engine).get(suite)) is None:
        raise InvalidInput(
            "invalid_input", f"The suite {suite} is not being run or mined, so there is nothing to stop."
        )
    activity.cancel.set()
    activity.ended.wait()
    progress = activity.progress
    return (progress.but(state="stopped") if progress.state == "mining" else progress).model_dump()


def eval_mine(
    engine: Engine,
    repo: Path,
    env: Offered,
    suite: SuiteName,
    limit: PositiveInt = 50,
    commits: PositiveInt = 500,
    role: Literal["build"] | ReviewRole = "build",
    only: tuple[str, ...] = (),
    commit: str | None = None,
) -> Row:
    """Make a suite of up to `limit` tasks from the target branch's last `commits` commits, or add one `commit`."""
    store, started, repository = engine.store, time.monotonic(), require_registered(engine, repo)
    policy, variables = trusted_policy(engine, repository, env)
    ready_environment(engine.plant, policy, variables)
    _require_checks(policy, only)
    project = engine.plant.project(repository)
    if (head := project.user.resolve(commit) if commit else target_of(project, repository, env)[0].commit) is None:
        raise InvalidInput("invalid_input", f"{commit} is not a commit in {repository.path}. Give its id.")
    landed = history(project.mirror, project.mirror.fetch(head), 1 if commit else commits)
    with acting(engine, Progress(suite=suite, state="mining", total=len(landed))) as activity:
        require_same_kind(earlier := kept_suite(store, suite), role, repository.id)
        place = _place(engine, project, policy, variables, activity)
        record = partial(record_checks, store, policy, repository.id)
        miner = Miner(project.mirror, place, only or tuple(policy.config.checks), record)
        tasks, skipped = mine(
            miner, engine.plant.capacity, project, landed, role, limit, known_tasks(store, suite), activity
        )
        stopped = activity.cancel.is_set()
        reached = {task.commit for task in tasks} | {skip.commit for skip in skipped}
        others = (task for task in (earlier.tasks if earlier else ()) if task.commit not in reached)
        tasks += [task for task in others if set(task.checks) <= policy.config.checks.keys()]
        if tasks:
            made = Suite(name=suite, role=role, repository_id=repository.id, tasks=tuple(tasks))
            save_suite(store, made, earlier, engine.plant.redactor(policy))
    return {
        "suite": suite,
        "role": role,
        "tasks": [task.model_dump(include={"id", "commit", "text", "has_bug"}) for task in tasks],
        "skipped": [skip.model_dump() for skip in skipped],
        "seconds": time.monotonic() - started,
        "stopped": stopped,
    }


def _place(engine: Engine, project: Project, policy: Policy, variables: Mapping[str, str], activity: Activity) -> Place:
    context = engine.plant.context(policy, activity.cancel)
    return Place(policy, context, engine.plant.home, variables["PATH"], source=project.user.path)


def _require_checks(policy: Policy, names: tuple[str, ...]) -> None:
    checks = policy.config.checks
    if not checks:
        raise Refusal(
            "no_checks", f"Tasks are judged by the repository's checks. Add one under `checks` in {CONFIG_PATH}."
        )
    if unknown := [name for name in names if name not in checks]:
        remedy = f"Use one of {', '.join(checks)}, or make the suite again."
        raise InvalidInput("invalid_input", f"{CONFIG_PATH} has no check named {unknown[0]}. {remedy}")


def eval_load(engine: Engine, repo: Path, env: Offered, file: Path, name_only: bool = False) -> Row:
    """Make a suite of a YAML file. `name_only` saves nothing, so a run can be found after its file was edited."""
    store, repository, written = engine.store, require_registered(engine, repo), read_suite(file)
    if name_only:
        return {"suite": written.name}
    (policy, variables), project = trusted_policy(engine, repository, env), engine.plant.project(repository)
    target, name, role = target_of(project, repository, env)[0].commit, written.name, written.suite.role
    require_same_kind(earlier := kept_suite(store, name), role, repository.id)
    known = known_tasks(store, name)
    tasks = written.tasks(
        project.mirror, project.user.path, policy.config, lambda at: project.user.resolve(at or target), known
    )
    if (made := Suite(name=name, role=role, repository_id=repository.id, tasks=tasks)) != earlier:
        with acting(engine, Progress(suite=name, state="mining")) as activity:
            new, tried = [task for task in tasks if known.get(task.id) != task], tried_tasks(store, name)
            if changed := [task.id for task in new if task.id in tried]:
                remedy = "Give it a new id, or the suite a new `name`."
                raise InvalidInput(
                    "invalid_input", f"{file}: the task {changed[0]} has been tried, and has changed since. {remedy}"
                )
            place = _place(engine, project, policy, variables, activity)
            for task in (task for task in new if task.hidden):
                judge = Judge(place, project.mirror, task)
                passes = judge.passes_untouched()
                record_checks(store, policy, repository.id, task.id, judge.checked)
                if passes:
                    fault = "its checks pass before any work, so any edit would resolve it."
                    remedy = "Give it a `hidden` test that fails now, at a path that a check runs."
                    raise written.yaml.error(("tasks", tasks.index(task), "hidden"), f"{fault} {remedy}")
            save_suite(store, made, earlier, engine.plant.redactor(policy))
    return {"suite": name, "role": role, "tasks": len(tasks)}


def _suite(engine: Engine, name: str) -> tuple[Suite, Repository]:
    if (suite := kept_suite(engine.store, name)) is None:
        engine.store.save()
        if name in engine.store.tables.eval_counts():
            remedy = f"See them with `bobsled eval compare {name}`, or make a suite with `bobsled eval mine`."
            raise InvalidInput("unknown_suite", f"{name} has imported results, and no tasks to run. {remedy}")
        names = ", ".join(row["suite"] for row in engine.store.latest("eval_suites", "suite"))
        known = f"There are: {names}. " if names else ""
        remedy = f"Make it with `bobsled eval mine --suite {name}`, or give the path of a YAML file."
        raise InvalidInput("unknown_suite", f"There is no suite of tasks named {name}. {known}{remedy}")
    return suite, require_registered(engine, Path(engine.store.repositories[suite.repository_id].path))


def _inside(root: Path, path: str) -> list[str]:
    """Agents can read the toolchains on PATH, and one in the repository may hold a copy of its fixed source."""
    entries = dict.fromkeys(entry for entry in path.split(os.pathsep) if Path(entry).is_absolute())
    return [entry for entry in entries if Path(entry).resolve().is_relative_to(root.resolve())]


def eval_run(
    engine: Engine,
    env: Offered,
    suite: str,
    pairs: tuple[str, ...] = (),
    prompts: Prompts | None = None,
    repeats: Repeats = 1,
    budget: Amount | None = None,
    race: bool = False,
    scheduler: str | None = None,
    jobs: PositiveInt | None = None,
    estimate_only: bool = False,
) -> Row:
    """Run the tries that have no result yet. `prompts` maps names to texts; no text means the repository's own."""
    plant, (kept, repository) = engine.plant, _suite(engine, suite)
    policy, variables = trusted_policy(engine, repository, env)
    budgets, arms = policy.config.budgets, arms_of(engine.store, kept, policy, pairs, prompts or {})
    plan = Plan(kept, policy, arms, repeats, budget)
    if needed := tuple(name for task in kept.tasks for name in task.checks):
        _require_checks(policy, needed)
    if race and len(arms) < 2:
        raise InvalidInput("invalid_input", "A race needs two or more pairs or prompts. Add one with --pair.")
    plan.require_same_runners(engine.store)
    inside = _inside(Path(repository.path), variables["PATH"]) if kept.role == "build" and not scheduler else []
    estimate = plan.estimate(engine.store) | {"path_in_repository": inside}
    if estimate_only:
        return estimate
    if not scheduler:
        ready_environment(engine.plant, policy, variables)
        availability = Availability(plant, policy, variables)
        for arm in arms:
            availability.obstacle(arm.pair, kept.role)
        if availability.refusals:
            raise availability.refusals[0]

    from bobsled.engine.evals.loop import Run, ThisMachine, Workers  # It brings numpy, which most planes never need.
    from bobsled.evals.cluster import Cluster

    project = plant.project(repository)
    with acting(engine, Progress(suite=suite, state="running")) as activity, ExitStack() as stack:
        if kept_suite(engine.store, suite) != kept:
            raise Refusal("eval_running", f"The suite {suite} changed as this run began. Run it again.")
        place = _place(engine, project, policy, variables, activity)
        workers: Workers = ThisMachine(place, engine.plant.capacity, project, budgets.max_parallel)
        if scheduler:
            workers = cluster = Cluster(scheduler, policy, variables, activity.cancel)
            stack.callback(cluster.close)
        workers.places = jobs or workers.places
        return Run(plant, project, plan, workers, activity, race=race).carry_out() | {"estimate": estimate}


OPERATIONS: tuple[Callable[..., object], ...] = (eval_suites, eval_progress, eval_stop, eval_mine, eval_load, eval_run)
