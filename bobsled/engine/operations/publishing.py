"""Publishing a release on GitHub."""

import hashlib
import os
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bobsled.broker.github.text import harmless
from bobsled.contracts.change import Change
from bobsled.contracts.github_mutations import AssetName, CreateTag, DraftRelease, PublishRelease, RefName, UploadAsset
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.github.link import fetch_anew, link_to
from bobsled.engine.grants import require_grant, require_live_trials, require_live_work, require_protection
from bobsled.engine.operations.grants import require_role
from bobsled.engine.operations.repositories import trusted_policy
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput, Refusal


def _releasable_commit(change: Change) -> str:
    if change.landing is None or not change.landed or change.lands_on != "github":
        problem = "has not landed on GitHub"
    elif change.landing.verified == "no":
        problem = "landed unverified"
    elif change.landing.unmet:
        problem = "was merged before all that it needed was met"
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
        if not (os.access(path, os.R_OK) and path.is_file()):
            raise InvalidInput("invalid_input", f"The asset {path} is not a file that you can read. Check its path.")
        with path.open("rb") as file:
            found[path.name] = path, hashlib.file_digest(file, "sha256").hexdigest()
    return found


def release(engine: Engine, id: str, env: Offered, tag: RefName, assets: tuple[Path, ...] = (), notes: str = "") -> Row:
    """Tag, draft, upload, publish. Asked again, it goes on from where it stopped."""
    store = engine.store
    change = store.change(store.resolve(id))
    commit, repository = _releasable_commit(change), store.repositories[change.repository_id]
    fetch_anew(project := engine.plant.project(repository))
    policy, variables = trusted_policy(engine, repository, env)
    link = link_to(project, policy.config.github, variables)
    require_role(repository, project.user.operator(), "release_manager")
    granted = require_grant(store, repository.id, "release", policy.binding("", ""))
    require_live_trials(store, policy.config)
    require_live_work(change)
    require_protection(link.rules(change.target, exact=True), link.settings.merge_method, granted)
    if not project.mirror.contains(link.target(change.target, exact=True).commit, commit):
        raise Refusal("repository", f"{change.target} no longer has {commit[:12]}, so it is not released.")

    files = _assets(assets)
    sums = {name: sha256 for name, (_, sha256) in files.items()}
    said = harmless(engine.plant.redactor(policy).text(notes or change.title), 50_000)
    body = "\n\n".join((said, *(f"`{sha256}`  {name}" for name, sha256 in sums.items())))
    perform = partial(link.perform, store, change.id, restore=True)
    with engine.scheduler.doing("bobsled release"):
        perform(CreateTag(key=change.id, tag=tag, commit=commit))
        number = perform(DraftRelease(key=change.id, tag=tag, commit=commit, title=tag, body=body)).number
        assert number
        for name, (path, sha256) in files.items():
            perform(UploadAsset(key=change.id, release=number, name=name, sha256=sha256, path=str(path)))
        done = perform(PublishRelease(key=change.id, release=number, commit=commit, assets=sums))
    return {"tag": tag, "commit": commit, "url": done.url, "assets": sums, "simulated": link.simulated}


OPERATIONS = (release,)
