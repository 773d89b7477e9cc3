"""What a release would take to production, and how each commit of it came to be on the target."""

from bobsled.contracts.change import Change
from bobsled.contracts.releases import CommitStanding, Release, Shipped
from bobsled.engine.handle import Handle
from bobsled.engine.runbooks import Runbooks, deployed
from bobsled.engine.store import Store
from bobsled.git.mirror import Mirror


def runbooks_of(handle: Handle) -> Runbooks:
    return Runbooks(handle.plant, handle.project, handle.policy, handle.variables.values.get("PATH", ""))


def release_of(handle: Handle) -> Release | None:
    """As the release gate would show it now. None if the target's config deploys nothing."""
    landing, deploy, store = handle.change.landing, handle.policy.config.deploy, handle.plant.store
    if landing is None or deploy is None:
        return None
    invocation = runbooks_of(handle).invocation(deploy.runbook, deploy.arguments, landing.commit)
    live = next(reversed(deployed(store, handle.project.id, invocation.target)), None)
    changes = [change for change in store.changes(store.ids(handle.project.id)) if change.landed]
    since = handle.mirror.fetch(live or _first_base(handle.change, changes))
    return Release(
        invocation=invocation, deployed=live, commits=_shipped(handle.mirror, since, landing.commit, changes)
    )


def _first_base(change: Change, landed: list[Change]) -> str:
    """Before any deploy, the list starts with the first change that was put up for release."""
    offered = [
        (step.at, other.landing.base)
        for other in landed
        for step in other.steps
        if other.landing and step.target == "awaiting_release_approval"
    ]
    assert change.landing
    return min(offered)[1] if offered else change.landing.base


def _standing(change: Change) -> CommitStanding:
    assert change.landing
    if change.landing.verified == "no":
        return "unverified"
    return "rejected" if change.state == "cancelled" and "release" not in change.passed else "governed"


def _shipped(mirror: Mirror, since: str, commit: str, landed: list[Change]) -> tuple[Shipped, ...]:
    """Newest first."""
    listed = mirror.git("log", "--first-parent", "-z", "--format=%H %s", f"{since}..{commit}")
    by_commit = {change.landing.commit: change for change in landed if change.landing}
    shipped, owner = [], None
    for line in filter(None, listed.decode(errors="replace").split("\0")):
        found, _, title = line.partition(" ")
        # A rebase lands several commits, which reach from the landing's commit back to its base.
        owner = by_commit.get(found) or (owner if owner and owner.landing and owner.landing.base != found else None)
        standing = _standing(owner) if owner else "ungoverned"
        shipped.append(Shipped(commit=found, title=title, standing=standing, change_id=owner.id if owner else None))
    return tuple(shipped)


def waiting_for_release(store: Store, repository_id: str) -> list[str]:
    waiting = (change for change in store.unfinished() if change.state == "awaiting_release_approval")
    return [change.id for change in waiting if change.repository_id == repository_id]
