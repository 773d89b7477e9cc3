"""What is deployed, going back from it, and publishing a release on GitHub."""

import hashlib
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bobsled.broker.github.protection import protection
from bobsled.broker.github.text import harmless
from bobsled.contracts.base import digest as digest_of
from bobsled.contracts.change import Change
from bobsled.contracts.github_mutations import AssetName, CreateTag, DraftRelease, PublishRelease, RefName, UploadAsset
from bobsled.contracts.releases import RunbookCall
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.grants import require_grant, require_live_trials, require_protection
from bobsled.engine.operations.effects import effect_row
from bobsled.engine.operations.grants import require_role, runbooks_in
from bobsled.engine.operations.repositories import require_registered
from bobsled.engine.runbooks import Runbooks, calls_on, claim_on, deployed
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow.guards import MIN_DIGEST_PREFIX

_RECENT = 20


def deploys(engine: Engine, repo: Path) -> Row:
    repository_id = require_registered(engine, repo).id
    calls = calls_on(engine.store, repository_id)
    targets = dict.fromkeys(call.invocation.target for _, call in calls)
    stacks = {target: deployed(engine.store, repository_id, target)[::-1] for target in targets}
    return {
        "targets": [
            {"name": name, "commit": next(iter(stack), None), "earlier": stack[1:]} for name, stack in stacks.items()
        ],
        "runs": [effect_row(engine, effect) | {"deploys": call.deploys} for effect, call in calls[-_RECENT:]],
    }


def _rollback_call(runbooks: Runbooks, to: str | None) -> RunbookCall:
    """By the deploy runbook's own `rollback`; without one, by deploying the earlier commit again."""
    store, config = runbooks.plant.store, runbooks.policy.config
    if config.deploy is None:
        raise InvalidInput("config", "No `deploy` is configured, so there is nothing to roll back.")
    runbook = config.runbooks[config.deploy.runbook]
    stack = deployed(store, runbooks.project.id, runbook.target)
    calls = calls_on(store, runbooks.project.id, runbook.target)
    # After a deploy that failed midway, the way back leads to what was deployed last.
    broken = bool(calls) and calls[-1][0].state == "failed" and calls[-1][1].purpose == "release"
    live, earlier = (calls[-1][1].deploys, stack) if broken else (next(reversed(stack), None), stack[:-1])
    chosen = next((commit for commit in reversed(earlier) if commit.startswith(to or "")), None)
    if live is None or (chosen is None and (to or not runbook.rollback)):
        problem = f"{to} was not deployed before" if to else "Nothing earlier was deployed"
        raise Refusal("wrong_state", f"{problem} on {runbook.target}. `bobsled deploys` shows what was.")
    if runbook.rollback:
        invocation = runbooks.invocation(runbook.rollback, (), live)
    else:
        invocation = runbooks.invocation(config.deploy.runbook, config.deploy.arguments, chosen or live)
    key = f"{runbooks.project.id} {runbook.target} {len(calls)}"
    return RunbookCall(key=key, invocation=invocation, purpose="rollback", replaces=live, deploys=chosen, authority="")


def rollback_terms(engine: Engine, repo: Path, env: Offered, to: str | None = None) -> Row:
    call = _rollback_call(runbooks_in(engine, require_registered(engine, repo), env), to)
    return call.model_dump(mode="json", include={"invocation", "replaces", "deploys"}) | {"digest": digest_of(call)}


def rollback(engine: Engine, repo: Path, env: Offered, digest: str, to: str | None = None, reason: str = "") -> Row:
    repository = require_registered(engine, repo)
    runbooks = runbooks_in(engine, repository, env)
    person, stopping = runbooks.project.user.operator(), engine.plant.stopping
    require_role(repository, person, "release_manager")
    target = _rollback_call(runbooks, to).invocation.target
    claim = claim_on("rollback", repository.id, target, runbooks.policy.config.budgets)
    with engine.scheduler.doing("bobsled rollback"), engine.plant.capacity.hold(claim):
        call = _rollback_call(runbooks, to)
        if len(digest) < MIN_DIGEST_PREFIX or not digest_of(call).startswith(digest.lower()):
            raise Refusal("stale_digest", "That is not this rollback's digest. Run `bobsled rollback`, and look again.")
        authority = f"{person}{f': {reason}' * bool(reason)}"
        effect = runbooks.begin(call.but(authority=engine.plant.redactor(runbooks.policy).text(authority)), None)
        return effect_row(engine, runbooks.reconcile(runbooks.run(effect, stopping), stopping))


def _releasable_commit(change: Change) -> str:
    if change.landing is None or not change.landed or change.lands_on != "github":
        problem = "has not landed on GitHub"
    elif change.landing.verified == "no":
        problem = "landed unverified"
    elif change.state not in ("deploying", "monitoring", "completed"):
        problem = f"is {change.state}"
    else:
        return change.landing.commit
    raise Refusal("wrong_state", f"{change.id} {problem}, so it cannot be released. See `bobsled show {change.id}`.")


def _assets(paths: tuple[Path, ...]) -> dict[str, tuple[Path, str]]:
    found = {}
    for path in paths:
        try:
            TypeAdapter(AssetName).validate_python(path.name)
        except ValidationError:
            remedy = "Name it with letters, digits and _+-. alone."
            raise InvalidInput("invalid_input", f"GitHub would rename the asset {path.name}. {remedy}") from None
        if path.name in found:
            raise InvalidInput("invalid_input", f"Two assets are named {path.name}. Rename one.")
        with path.open("rb") as file:
            found[path.name] = path, hashlib.file_digest(file, "sha256").hexdigest()
    return found


def release(engine: Engine, id: str, env: Offered, tag: RefName, assets: tuple[Path, ...] = (), notes: str = "") -> Row:
    """Tag, draft, upload, publish. Asked again, it goes on from where it stopped."""
    files, store = _assets(assets), engine.store
    with engine.holding(id, env) as handle:
        change, link, policy = handle.change, handle.link, handle.policy
        commit = _releasable_commit(change)
        require_role(handle.repository, handle.project.user.operator(), "release_manager")
    granted = require_grant(store, change.repository_id, "release", policy.binding("", ""))
    require_live_trials(store, policy.config)
    require_protection(protection(link.remote.github, change.target), link.settings.merge_method, granted)
    if not handle.mirror.contains(link.target(change.target, exact=True).commit, commit):
        raise Refusal("repository", f"{change.target} no longer has {commit[:12]}, so it is not released.")

    sums = {name: sha256 for name, (_, sha256) in files.items()}
    said = harmless(engine.plant.redactor(policy).text(notes or change.title), 50_000)
    body = "\n\n".join((said, *(f"`{sha256}`  {name}" for name, sha256 in sums.items())))
    with engine.scheduler.doing("bobsled release"):
        link.perform(store, change.id, CreateTag(key=change.id, tag=tag, commit=commit))
        number = link.perform(
            store, change.id, DraftRelease(key=change.id, tag=tag, commit=commit, title=tag, body=body)
        ).number
        assert number
        for name, (path, sha256) in files.items():
            link.perform(
                store, change.id, UploadAsset(key=change.id, release=number, name=name, sha256=sha256, path=str(path))
            )
        done = link.perform(store, change.id, PublishRelease(key=change.id, release=number, commit=commit, assets=sums))
    return {"tag": tag, "commit": commit, "url": done.url, "assets": sums, "simulated": link.simulated}


OPERATIONS = (deploys, rollback_terms, rollback, release)
