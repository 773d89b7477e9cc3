"""Giving, listing and revoking grants."""

from pathlib import Path
from typing import Literal

from bobsled.contracts import events as ev
from bobsled.contracts.effects import Grant
from bobsled.contracts.identity import Person
from bobsled.contracts.names import GateRole
from bobsled.contracts.repository import Repository
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.github.link import fetch_anew, link_to
from bobsled.engine.grants import grants_of, lapses, require_live_trials, require_protection
from bobsled.engine.operations.repositories import require_registered, target_of, trusted_policy
from bobsled.engine.runbooks import Runbooks
from bobsled.engine.store import new_event, now
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput, Refusal
from bobsled.project.policy import Policy, bare_policy
from bobsled.workflow.guards import is_named
from bobsled.workflow.holds import Resume

OnGitHub = Literal["push", "merge", "release"]
_GIVEN_BY: dict[str, GateRole] = {"merge": "code_owner", "release": "release_manager", "runbook": "release_manager"}


def require_role(repository: Repository, person: Person, role: GateRole) -> None:
    holders = repository.trust.roles.get(role, ()) if repository.trust else ()
    if not is_named(person.email, holders):
        raise Refusal("role", f"Only the {role} ({', '.join(holders)}) can do this; you are {person}. Ask them.")


def runbooks_in(engine: Engine, repository: Repository, env: Offered) -> Runbooks:
    policy, variables = trusted_policy(engine, repository, env)
    return Runbooks(engine.plant, engine.plant.project(repository), policy, variables["PATH"])


def _present_policy(engine: Engine, repository: Repository, env: Offered) -> Policy:
    """One that does not load still has a digest, so its repair can be pushed."""
    try:
        return trusted_policy(engine, repository, env)[0]
    except InvalidInput:
        return bare_policy(target_of(engine.plant.project(repository), repository, env)[1], repository)


def grants(engine: Engine, repo: Path, env: Offered) -> Row:
    repository = require_registered(engine, repo)
    given = sorted(grants_of(engine.store, repository.id).values(), key=lambda grant: grant.at)
    policy = _present_policy(engine, repository, env) if given else None
    rows = []
    for grant in given:
        assert policy
        lapsed = _lapses(engine, repository, grant, policy)
        rows.append(
            grant.model_dump(mode="json", include={"capability", "at", "invocation", "policy", "recipe", "environment"})
            | {
                "name": grant.name,
                "person": str(grant.person),
                "state": "revoked" if grant.revoked else "lapsed" if lapsed else "current",
                "changed": lapsed,
                "simulated": bool(grant.protection and grant.protection.simulated),
            }
        )
    return {"grants": rows}


def _lapses(engine: Engine, repository: Repository, grant: Grant, policy: Policy) -> list[str]:
    if (granted := grant.invocation) is None:
        return lapses(grant, policy.binding("", ""))
    return [] if Runbooks(engine.plant, engine.plant.project(repository), policy, "").stands(granted) else ["runbook"]


def _new_grant(engine: Engine, repository: Repository, policy: Policy, capability: str, **more: object) -> Grant:
    person = engine.plant.project(repository).user.operator()
    if role := _GIVEN_BY.get(capability):
        require_role(repository, person, role)
    bound = policy.binding("", "").model_dump(include={"policy", "recipe", "environment"})
    fields = {"repository_id": repository.id, "capability": capability, "person": person, "at": now()}
    return Grant.model_validate(fields | bound | more)


def grant(engine: Engine, repo: Path, env: Offered, capabilities: tuple[OnGitHub, ...]) -> Row:
    """All of them, or none."""
    repository, rules = require_registered(engine, repo), None
    fetch_anew(engine.plant.project(repository))
    if set(capabilities) <= {"push"}:
        policy = _present_policy(engine, repository, env)
    else:
        policy, variables = trusted_policy(engine, repository, env)
        require_live_trials(engine.store, policy.config)
        assert repository.trust
        link = link_to(engine.plant.project(repository), policy.config.github, variables)
        rules = link.rules(repository.trust.target, exact=True)
        require_protection(rules, policy.config.github.merge_method)
    given = [
        _new_grant(engine, repository, policy, capability, protection=None if capability == "push" else rules)
        for capability in dict.fromkeys(capabilities)
    ]
    engine.store.append([new_event(ev.GrantMoved(grant=each), each.person) for each in given])
    _resume_those_waiting(engine, repository)
    return grants(engine, repo, env)


def _resume_those_waiting(engine: Engine, repository: Repository) -> None:
    for change in engine.store.unfinished():
        if change.repository_id == repository.id and change.blocked:
            with engine.holding(change.id) as handle:
                if handle.change.blocked and handle.change.blocked.reason == "grant":
                    handle.note(Resume(), handle.project.user.operator())
                    engine.scheduler.settle(handle)


def grant_runbook(engine: Engine, repo: Path, env: Offered, name: str, arguments: tuple[str, ...] = ()) -> Row:
    """Let a band run this runbook with these arguments, from the target's present commit."""
    repository = require_registered(engine, repo)
    runbooks = runbooks_in(engine, repository, env)
    invocation = runbooks.invocation(name, arguments, target_of(runbooks.project, repository, env)[0].commit)
    given = _new_grant(engine, repository, runbooks.policy, "runbook", invocation=invocation)
    engine.store.append([new_event(ev.GrantMoved(grant=given), given.person)])
    return grants(engine, repo, env)


def revoke(engine: Engine, repo: Path, names: tuple[str, ...]) -> Row:
    """Anyone may, and whatever state the config is in."""
    repository = require_registered(engine, repo)
    known, person = grants_of(engine.store, repository.id), engine.plant.project(repository).user.operator()
    if unknown := [name for name in names if name not in known]:
        raise InvalidInput("invalid_input", f"There is no grant {unknown[0]!r}. `bobsled grant` lists them.")
    revoked = (known[name].but(revoked=True, person=person, at=now()) for name in names)
    engine.store.append([new_event(ev.GrantMoved(grant=each), person) for each in revoked])
    return {"revoked": names}


OPERATIONS = (grants, grant, grant_runbook, revoke)
