"""What a release would take to production, and how each commit of it came to be on the target."""

from functools import lru_cache
from pathlib import Path

from bobsled.contracts.change import Change, Landing
from bobsled.contracts.releases import CommitStanding, Release, Shipped
from bobsled.engine.deployed import deployed
from bobsled.engine.handle import Handle
from bobsled.engine.runbooks import Runbooks
from bobsled.engine.store import Store
from bobsled.errors import Refusal
from bobsled.git.command import GitError
from bobsled.git.history import history_of
from bobsled.git.mirror import Mirror
from bobsled.records.render import RECORDS_BRANCHES
from bobsled.records.survey import Standing, standings
from bobsled.records.timeline import changes_in

_OFFERED = """SELECT id FROM changes WHERE repository_id = ? AND (
    stage IN ('awaiting_release_approval', 'deploying', 'monitoring')
    OR (stage = 'ready_to_deploy' AND state <> 'completed')
)"""


def runbooks_of(handle: Handle) -> Runbooks:
    return Runbooks(handle.plant, handle.project, handle.policy, handle.variables.values.get("PATH", ""))


def release_of(handle: Handle) -> Release | None:
    """As the release gate would show it now. None if the target's config deploys nothing."""
    change, deploy, mirror = handle.change, handle.policy.config.deploy, handle.mirror
    if change.landing is None or deploy is None:
        return None
    commit = mirror.fetch(change.landing.commit)
    if not mirror.contains(handle.target.commit, commit):
        remedy = f"Restore it, or run `bobsled cancel {change.id}`."
        raise Refusal("repository", f"{change.target} no longer has {commit[:12]}, so it is not deployed. {remedy}")
    invocation = runbooks_of(handle).invocation(deploy.runbook, deploy.arguments, commit)
    there = deployed(handle.plant.store, handle.project.id, invocation.target)
    live = there.live
    listed = _since_deploy(handle, live, commit) if live else _shipped(handle, _first_base(handle), commit)
    undone = {call.replaces for effect, call in there.runs if (call.purpose, effect.state) == ("rollback", "completed")}
    commits = tuple(shipped.but(rolled_back=shipped.commit in undone) for shipped in listed)
    return Release(invocation=invocation, deployed=live, commits=commits, monitor_minutes=deploy.monitor_minutes)


def _since_deploy(handle: Handle, live: str, commit: str) -> tuple[Shipped, ...]:
    mirror = handle.mirror
    is_kept = _can_be_had(handle, live)
    if is_kept and mirror.contains(live, commit):
        return ()
    if is_kept and mirror.contains(commit, live):
        return _shipped(handle, live, commit)
    dropped = Shipped(commit=live, title="What is deployed now, which this release lacks", standing="dropped")
    return (*_shipped(handle, mirror.merge_base(live, commit) if is_kept else _first_base(handle), commit), dropped)


def _can_be_had(handle: Handle, commit: str) -> bool:
    """False once a rewritten target's old commit has been pruned everywhere."""
    try:
        handle.mirror.fetch(commit)
    except GitError:
        if handle.project.user.resolve(commit):
            raise
        return False
    return True


def _first_base(handle: Handle) -> str:
    """Before any deploy, the list starts with the first change that landed in order to be released."""
    store, own = handle.plant.store, handle.change.landing
    assert own
    store.save()
    with store.ledger.cursor() as cursor:
        ids = [found for (found,) in cursor.execute(_OFFERED, [handle.project.id]).fetchall()]
    bases = {change.landing.base for change in store.changes(ids) if change.landing}
    oldest_first = handle.mirror.git("rev-list", "--first-parent", "--reverse", own.base).decode().split()
    return next((commit for commit in oldest_first if commit in bases), own.base)


def _standing(change: Change, otherwise: CommitStanding = "governed") -> CommitStanding:
    is_rejected = change.state == "cancelled" and not any(step.trigger == "deployed" for step in change.steps)
    return "rejected" if is_rejected else otherwise


def _shipped(handle: Handle, since: str, commit: str) -> tuple[Shipped, ...]:
    """Newest first. This ledger speaks for its own changes, and the audit for every other commit."""
    mirror, store = handle.mirror, handle.plant.store
    arrived = frozenset(changes_in(mirror.difference(since, commit)))
    ids = arrived.intersection(store.ids(handle.project.id))
    own = {change.id: change for change in store.changes(list(ids)) if change.landed}
    landings = {name: change.landing for name, change in own.items() if change.landing}
    # Whether a landing with something unmet is governed all the same is the audit's to say.
    whole = {(landing.commit, landing.base): own[name] for name, landing in landings.items() if not landing.unmet}
    listed = _line_between(mirror, since, commit)
    # The audit reads the whole first-parent line, which the usual release need not pay for.
    if all(row[:2] in whole for row in listed):
        return tuple(
            Shipped(commit=found, title=title, standing=_standing(whole[found, base]), change_id=whole[found, base].id)
            for found, base, title in listed
        )
    shipped, path = [], handle.project.user.path
    with history_of(path) as history:
        branches = history.branches(RECORDS_BRANCHES).items()
    read = frozenset(tip for name, tip in branches if name not in own and (name in arrived or "/" in name))
    for found in reversed(_audited(path, since, commit, frozenset(landings.items()), read)):
        change = own.get(found.change_id or "")
        standing: CommitStanding = "ungoverned" if found.status == "before_setup" else found.status
        standing = _standing(change, standing) if change else standing
        shipped.append(
            Shipped(commit=found.commit.id, title=found.commit.subject, standing=standing, change_id=found.change_id)
        )
    return tuple(shipped)


@lru_cache(16)
def _line_between(mirror: Mirror, since: str, commit: str) -> list[tuple[str, ...]]:
    """Each commit of the first-parent line, with that parent and its subject."""
    log = mirror.git("log", "--first-parent", "-z", "--format=%H %P%n%s", f"{since}..{commit}").decode(errors="replace")
    return [(*line.split()[:2], title) for line, _, title in (row.partition("\n") for row in log.split("\0") if row)]


@lru_cache(16)
def _audited(
    path: Path, since: str, commit: str, landings: frozenset[tuple[str, Landing]], branches: frozenset[str]
) -> list[Standing]:
    """`branches` is only a key: the adoptions, and the records of other ledgers' changes, that the audit will read."""
    return standings(path, since, commit, dict(landings))


def waiting_for_release(store: Store, repository_id: str) -> list[str]:
    waiting = (change for change in store.unfinished() if change.state == "awaiting_release_approval")
    return [change.id for change in waiting if change.repository_id == repository_id]
