"""Local landing: one merge commit on the target, journalled before the ref moves."""

from contextlib import suppress

from bobsled.contracts import events as ev
from bobsled.contracts.change import Change, Landing
from bobsled.contracts.names import POLICY_DIR
from bobsled.contracts.paths import matches
from bobsled.engine.branch import commit_records, deliver
from bobsled.engine.handle import Handle
from bobsled.engine.messages import work_message
from bobsled.engine.store import Store, new_event
from bobsled.errors import BobsledError, InvalidInput
from bobsled.git.user_repository import RefMoved
from bobsled.project.policy import trust_after_approval
from bobsled.project.snapshot import snapshot_at
from bobsled.workflow.landing import EndLanding, StartLanding


def queue_of(store: Store, change: Change) -> list[str]:
    """The approved changes bound for the same target, in the order in which they were approved."""
    approved = [
        (other.landing is None, max(approval.at for approval in other.approvals), other.id)
        for other in store.unfinished()
        if (other.repository_id, other.target) == (change.repository_id, change.target)
        and "pr" in other.passed
        and not (other.blocked or other.ended or other.landed)
    ]
    return [change_id for *_, change_id in sorted(approved)]


def trailers_of(change: Change) -> dict[str, str]:
    return {"Approval": change.approvals[-1].digest} | ({"Simulated": "true"} if change.simulated else {})


def land(handle: Handle) -> None:
    with handle.project.landing:
        target = handle.target
        # Another change may have landed while this one waited for its turn.
        if handle.project.user.branch(target.name).commit != target.commit:
            raise RefMoved(target.name)
        commit_records(handle)
        change = handle.change
        approver = change.approvals[-1].person
        message = work_message(handle, change.title, trailers_of(change))
        tree = handle.mirror.tree_of(change.head)
        ref, parents = f"refs/landings/{change.id}", [target.commit, change.head]
        commit = handle.mirror.commit_for_user(ref, message, parents, tree=tree, author=approver).id
        handle.submit(StartLanding(Landing(commit=commit, base=target.commit)))
        try:
            deliver(handle, commit, parents, lambda: handle.project.user.advance(target, commit))
        except BobsledError:
            reconcile(handle)
            if not handle.change.landed:
                raise
        else:
            _landed(handle)
    handle.look_again()


def reconcile(handle: Handle) -> None:
    """Find out by looking whether a journalled landing happened, even if the change was cancelled meanwhile."""
    landing = handle.change.landing
    if landing is None or landing.done or handle.change.lands_on != "local":
        return
    handle.project.user.await_moves()
    handle.look_again()
    if handle.mirror.contains(handle.target.commit, landing.commit):
        _landed(handle)
    else:
        handle.note(EndLanding(landed=False))


def _landed(handle: Handle) -> None:
    change = handle.change
    assert change.landing
    if change.candidate and any(matches(path, [POLICY_DIR]) for path in change.candidate.paths):
        # What cannot be loaded is not trusted; the next command says so, and asks for `repo trust`.
        with suppress(InvalidInput):
            _trust_approved_config(handle, change.landing)
    handle.note(EndLanding(landed=True))


def _trust_approved_config(handle: Handle, landing: Landing) -> None:
    new, old = handle.load(snapshot_at(handle.mirror, landing.commit)), None
    with suppress(InvalidInput):
        old = handle.load(snapshot_at(handle.mirror, landing.base))
    repository, approver = handle.repository, handle.change.approvals[-1].person
    if new.untrusted_keys(repository.trust):
        trusted = repository.but(trust=trust_after_approval(repository, old, new, approver, handle.change.target))
        handle.plant.store.append([new_event(ev.RepositoryTrusted(repository=trusted), approver)])
