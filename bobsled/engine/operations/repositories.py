"""Registering and trusting repositories."""

import re
import shlex
import unicodedata
from contextlib import suppress
from pathlib import Path

from bobsled.contracts import events as ev
from bobsled.contracts.base import digest
from bobsled.contracts.github import GitHubSettings
from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.repository import Repository
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.github.link import fetch_anew, link_to, names_needed
from bobsled.engine.plant import Project
from bobsled.engine.store import new_event
from bobsled.engine.variables import Offered, ask_for
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.user_repository import Branch, UserRepository, find_repository
from bobsled.project.policy import Policy, load_policy, require_config
from bobsled.project.snapshot import Snapshot


def slug(text: str, fallback: str) -> str:
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower())
    return "-".join(words[:6])[:40].strip("-") or fallback


def nearest_working_copy(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def registered(engine: Engine, path: Path) -> Repository | None:
    by_path = {r.path: r for r in engine.store.repositories.values() if not r.removed}
    nearest = nearest_working_copy(path) or path
    return by_path.get(str(path)) or by_path.get(str(nearest)) or by_path.get(str(find_repository(path)))


def require_registered(engine: Engine, path: Path) -> Repository:
    if repository := registered(engine, path):
        return repository
    root = find_repository(path)
    UserRepository(root).default_branch()
    add = f"`bobsled repo add {shlex.quote(str(root))} --trust`"
    if (root / CONFIG_PATH).exists():
        raise InvalidInput("unregistered", f"{root} is not registered. Run {add}.")
    raise InvalidInput("unregistered", f"{root} is not set up. Run `bobsled init`, and then {add}.")


def target_of(project: Project, repository: Repository, env: Offered) -> tuple[Branch, Snapshot]:
    """The branch that changes land on, and its policy. Once trusted, no config moves it until trusted again."""
    if trust := repository.trust:
        trusted = (
            _on_github(project, trust.github, trust.target, env)
            if trust.landing == "github"
            else project.user.branch(trust.target)
        )
        return trusted, project.snapshot(trusted.commit)
    return _local_target(project, repository, env)


def _on_github(project: Project, settings: GitHubSettings, name: str, env: Offered) -> Branch:
    return link_to(project, settings, ask_for(names_needed(settings), env)).target(name)


def _local_target(project: Project, repository: Repository, env: Offered) -> tuple[Branch, Snapshot]:
    branch = project.user.branch(repository.default_branch)
    snapshot = project.snapshot(branch.commit)
    named = None
    # A config that cannot be read names no branch. Loading it reports the fault, unless this is its repair.
    with suppress(InvalidInput):
        named = snapshot.config_file.target_branch(ask_for(snapshot.config_file.variable_names(), env))
    if named is None or named == branch.name:
        return branch, snapshot
    if other := project.user.branches(named).get(named):
        return other, project.snapshot(other.commit)
    raise InvalidInput(
        "config", snapshot.config_file.locate(("target_branch",), f"there is no branch {named}. Create it.")
    )


def policy_of(snapshot: Snapshot, repository: Repository, env: Offered) -> tuple[Policy, dict[str, str]]:
    require_config(snapshot, repository.path)
    variables = ask_for(snapshot.config_file.variable_names(), env)
    return load_policy(snapshot, variables), variables


def trusted_policy(engine: Engine, repository: Repository, env: Offered) -> tuple[Policy, dict[str, str]]:
    policy, variables = policy_of(target_of(engine.plant.project(repository), repository, env)[1], repository, env)
    policy.require_trusted(repository)
    engine.monitor.offer(repository.id, variables)
    return policy, variables


def repository_view(repository: Repository) -> Row:
    return repository.model_dump(include={"id", "path", "default_branch"}) | {"trusted": repository.trust is not None}


def _privileged(engine: Engine, repository: Repository, env: Offered) -> tuple[Policy, Row]:
    """Nothing is fetched on the word of an untrusted config, so at first it is the local branch's that is shown."""
    fetch_anew(engine.plant.project(repository))
    on_github = repository.trust and repository.trust.landing == "github"
    target, snapshot = target_of(
        engine.plant.project(repository), repository if on_github else repository.but(trust=None), env
    )
    policy, _ = policy_of(snapshot, repository, env)
    return policy, {
        "target": (on_github and policy.config.target_branch) or target.name,
        "privileged": policy.masked(policy.privileged),
        "changed": policy.untrusted_keys(repository.trust),
        "source": policy.snapshot.source,
        "digest": digest([policy.privileged_digests, policy.snapshot.digest, target.name]),
    }


def repo_add(engine: Engine, repo: Path, env: Offered, trust: bool = False) -> Row:
    root = find_repository(repo)
    if engine.plant.home.is_relative_to(root):
        remedy = "Set BOBSLED_HOME to a folder outside it."
        raise InvalidInput("invalid_input", f"Bobsled's data folder, {engine.plant.home}, is inside {root}. {remedy}")
    user, known = UserRepository(root), registered(engine, root)
    repository = Repository(
        id=f"{slug(root.name, 'repo')}-{digest(str(root).encode().hex())[:8]}",
        path=str(root),
        default_branch=user.default_branch(),
        trust=known.trust if known else None,
    )
    person, shown = user.operator(), Row()
    events = [new_event(ev.RepositoryAdded(repository=repository), person)] if repository != known else []
    if trust:
        policy, shown = _privileged(engine, repository, env)
        repository = repository.but(trust=policy.trusted_by(person, shown["target"]))
        events.append(new_event(ev.RepositoryTrusted(repository=repository), person))
    engine.store.append(events)
    if trust:
        engine.offer(repository.id, ask_for(policy.snapshot.config_file.variable_names(), env), replace=True)
    return repository_view(repository) | shown


def repo_privileged(engine: Engine, repo: Path, env: Offered) -> Row:
    """What `repo trust` would trust."""
    repository = require_registered(engine, repo)
    return repository_view(repository) | _privileged(engine, repository, env)[1]


def repo_trust(engine: Engine, repo: Path, env: Offered, seen: str | None = None) -> Row:
    repository = require_registered(engine, repo)
    policy, shown = _privileged(engine, repository, env)
    if seen not in (None, shown["digest"]):
        raise Refusal("stale_digest", "The config changed while you were reading it. Run `bobsled repo trust` again.")
    person = engine.plant.project(repository).user.operator()
    repository = repository.but(trust=policy.trusted_by(person, shown["target"]))
    engine.store.append([new_event(ev.RepositoryTrusted(repository=repository), person)])
    engine.offer(repository.id, ask_for(policy.snapshot.config_file.variable_names(), env), replace=True)
    return repository_view(repository) | shown


def repo_list(engine: Engine) -> Row:
    return {"repositories": [repository_view(r) for r in engine.store.repositories.values() if not r.removed]}


def repo_remove(engine: Engine, repo: Path) -> Row:
    """Forget a repository and its trust. Its history stays in the ledger, and nothing in it is touched."""
    repository = require_registered(engine, repo)
    if live := [c.id for c in engine.store.unfinished() if c.repository_id == repository.id and not c.ended]:
        raise Refusal("live_changes", f"It has live changes: {', '.join(live)}. Finish them, or `bobsled cancel` them.")
    removed = repository.but(removed=True, trust=None)
    engine.store.append([new_event(ev.RepositoryRemoved(repository=removed), UserRepository(repo).operator())])
    return repository_view(removed) | {"removed": True}


OPERATIONS = (repo_add, repo_list, repo_privileged, repo_remove, repo_trust)
