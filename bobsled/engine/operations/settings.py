"""Changing a repository's routes and budgets, and its first config. Each is a `config` change like any other."""

from pathlib import Path
from typing import Any

from bobsled.contracts.models import price_of
from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.repository import Repository
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.operations import decisions
from bobsled.engine.operations.new import new
from bobsled.engine.operations.repositories import policy_of, require_registered, target_of, trusted_policy
from bobsled.engine.operations.routing import explain_routes
from bobsled.engine.variables import Offered, ask_for
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.user_repository import Branch
from bobsled.onboarding import typed
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.manifest import draft_owned
from bobsled.onboarding.proposal import propose
from bobsled.onboarding.stacks.folder import items, table
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.config_edit import edited
from bobsled.project.policy import Policy
from bobsled.project.snapshot import Snapshot
from bobsled.workflow.labels import repository_controls
from bobsled.workflow.routing import ROUTED_ROLES, replacements

_UNPRIVILEGED = ("routes", "budgets")
Settings = dict[str, Any]


def _with(snapshot: Snapshot, settings: Settings) -> Snapshot:
    if not settings:
        return snapshot
    return Snapshot(
        {**snapshot.files, CONFIG_PATH: edited(snapshot.files.get(CONFIG_PATH, b""), settings)}, snapshot.source
    )


def proposed_policy(
    engine: Engine, repository: Repository, env: Offered, settings: Settings
) -> tuple[Branch, Policy, Row]:
    """The policy with these settings, and what would come of it."""
    if other := [key for key in settings if key not in _UNPRIVILEGED]:
        raise InvalidInput("invalid_input", f"{other[0]} is privileged. Edit it in {CONFIG_PATH}.")
    target, snapshot = target_of(engine.plant.project(repository), repository, env)
    old, _ = policy_of(snapshot, repository, env)
    old.require_trusted(repository)
    policy, variables = policy_of(_with(snapshot, settings), repository, env)
    written = policy.snapshot.config_file.as_written
    return (
        target,
        policy,
        explain_routes(engine, policy, variables)
        | {
            "policy": snapshot.digest,
            "written": {key: written(key) for key in _UNPRIVILEGED},
            "results": engine.store.pair_results(repository.id),
            "unmeasured": [f"{role}: {pair}" for role, pair in replacements(old.config, policy.config)],
            "roles": (*ROUTED_ROLES, "diagnose_incident"),
            "runner_names": policy.config.runner_names(),
        },
    )


def routing(engine: Engine, repo: Path, env: Offered, settings: Settings | None = None) -> Row:
    """The routes as they would be with these settings, with each pair's results so far. Nothing is changed."""
    return proposed_policy(engine, require_registered(engine, repo), env, settings or {})[2]


def config_of(policy: Policy, target: Branch) -> dict[str, bytes]:
    if policy.snapshot.source != "target":
        raise Refusal("untrusted", f"{CONFIG_PATH} is not committed. Commit it to {target.name}, or edit it in place.")
    return {CONFIG_PATH: policy.snapshot.files[CONFIG_PATH]}


def as_a_change(
    engine: Engine, repository: Repository, env: Offered, target: Branch, files: dict[str, bytes], title: str, why: str
) -> Row:
    project = engine.plant.project(repository)
    message, author = f"{title}\n\n{why}\n", project.user.operator()
    commit = project.mirror.commit_for_user("refs/proposed", message, [target.commit], files=files, author=author).id
    project.user.receive(project.mirror.pack(commit, [target.commit]))
    return new(engine, project.user.path, env, title, branch=commit, author="person", reason=why)


def save_routing(engine: Engine, repo: Path, env: Offered, settings: Settings, policy: str, reason: str = "") -> Row:
    """Make the change. `policy` is the digest of what the person was editing."""
    repository = require_registered(engine, repo)
    target, proposed, outcome = proposed_policy(engine, repository, env, settings)
    if outcome["policy"] != policy:
        raise Refusal("stale_digest", "The config changed while you were editing. Look at it again.")
    files = config_of(proposed, target)
    if proposed.snapshot.digest == policy:
        raise InvalidInput("invalid_input", "Nothing differs from the present config. Edit a route or a budget first.")
    if outcome["unmeasured"] and not reason.strip():
        raise Refusal("unmeasured", f"No eval backs {'; '.join(outcome['unmeasured'])}. Give a reason, or promote it.")
    return as_a_change(engine, repository, env, target, files, f"Change {' and '.join(settings)}", reason)


def _as_meant(settings: Settings) -> Settings:
    """The form's fields, read as the interview reads its answers."""
    try:
        for runner in table(settings, "runners").values():
            typed.require_key_variable(table(runner))
        commands = {
            "setup": list(map(typed.command, items(settings, "setup"))),
            "checks": {name: typed.command(run) for name, run in table(settings, "checks").items()},
        }
    except ValueError as error:
        raise InvalidInput("invalid_input", str(error)) from None
    return settings | {key: value for key, value in commands.items() if value}


def first_config(engine: Engine, repo: Path, env: Offered, settings: Settings, confirmed: str | None = None) -> Row:
    """Without `confirmed`, the text of a first config: what `init` would write, with these settings on top.

    With that text, commit it, approve it and so trust it.
    """
    repository = require_registered(engine, repo)
    target, snapshot = target_of(engine.plant.project(repository), repository, env)
    if snapshot.has_config:
        raise Refusal("wrong_state", f"{repository.path} has a {CONFIG_PATH} already. Trust it, or edit it.")
    copy = WorkingCopy(Path(repository.path))
    proposal = propose(copy.root, "custom", Machine(engine.plant.home, ask_for((), env)))
    proposed = Snapshot({**snapshot.files, CONFIG_PATH: proposal.text.encode()}, "target")
    policy, _ = policy_of(_with(proposed, _as_meant(settings)), repository, env)
    text = policy.snapshot.files[CONFIG_PATH].decode()
    owned = {
        path: copy.text(path).encode() for path, state in draft_owned(copy, "custom").items() if state == "created"
    }
    needed = {"check": policy.config.checks, "model": policy.config.routes}
    missing = [name for name, given in needed.items() if not given]
    if confirmed is None:
        return {"text": text, "target": target.name, "missing": missing, "files": list(owned)}
    if confirmed != text:
        raise Refusal("stale_digest", "That is not the config that you were shown. Look at it again.")
    if missing:
        raise InvalidInput("invalid_input", f"None was found, so give a {' and a '.join(missing)}.")
    files = config_of(policy, target) | owned
    change = as_a_change(engine, repository, env, target, files, "Set up Bobsled", "The first config.")
    return decisions.approve(engine, change["id"], env, change["gate"]["digest"]) if change["gate"] else change


def controls(engine: Engine, repo: Path, env: Offered) -> Row:
    """Each control with its owner and its label, and the adapter suite's latest results."""
    policy, _ = trusted_policy(engine, require_registered(engine, repo), env)
    priced = all(price_of(pair.model, policy.prices) for pair in policy.config.pairs())
    return {
        "controls": [control._asdict() for control in repository_controls(policy.config, policy.files, priced=priced)],
        "adapter_results": engine.store.latest("adapter_results", "runner", "case"),
    }
