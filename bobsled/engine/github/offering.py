"""Puts a change's branch and pull request on GitHub, and takes in what others push there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bobsled.broker.github.errors import GitHubError
from bobsled.broker.github.reviews import submitted
from bobsled.contracts.base import digest
from bobsled.contracts.github_mutations import OpenPull, Push, UpdateBody
from bobsled.engine import effects
from bobsled.engine.branch import send
from bobsled.engine.github.deeds import granted, perform, settle_effects
from bobsled.engine.github.link import is_passing
from bobsled.engine.github.wording import pull_body
from bobsled.engine.handle import Handle
from bobsled.engine.messages import record_message
from bobsled.errors import BobsledError, Refusal
from bobsled.git.user_repository import RefMoved
from bobsled.records.render import folder_of
from bobsled.workflow.outer import Note, outer_of


def note_problem(handle: Handle, error: BobsledError) -> None:
    # What gh and git say of an outage differs each time, and would fill the ledger.
    cause = "GitHub cannot be reached." if error.code == "unreachable" else error.message
    with handle.lock:
        handle.note(Note(problem=cause + " Bobsled keeps trying." * is_passing(error)))


@contextmanager
def patiently(handle: Handle) -> Iterator[None]:
    """An outage or a rate limit needs no person: the next look at GitHub goes on from here."""
    try:
        yield
    except GitHubError as error:
        if not is_passing(error):
            raise
        note_problem(handle, error)


def seems_merged(handle: Handle) -> bool:
    """Its pull request was open when last seen, and its records are on the target."""
    outer = handle.change.outer
    if outer is None or not outer.open or handle.change.blocked:
        return False
    return bool(handle.mirror.entries(handle.target.commit, folder_of(handle.id), recursive=False))


def is_behindhand(handle: Handle) -> bool:
    """Whether it waits at the gate, and its pull request does not yet show what waits there."""
    change, outer = handle.change, outer_of(handle.change)
    if change.state != "awaiting_pr_approval" or change.landing:
        return False
    return (outer.pushed, outer.described) != (change.head, digest(pull_body(handle.plant.store, change)))


def offer(handle: Handle) -> None:
    """Bring the pull request into line with the open gate."""
    if not is_behindhand(handle):
        return
    settle_effects(handle)
    change, outer = handle.change, outer_of(handle.change)
    body = pull_body(handle.plant.store, change)
    # Until there is a pull request, nothing else would show that the branch has been deleted.
    if outer.pushed and outer.number is None and not handle.link.remote.heads(change.branch):
        outer = outer_of(handle.note(Note(pushed=None)))
    if outer.pushed != change.head:
        _push_branch(handle)
    if outer.number is None:
        opening = OpenPull(key=change.id, head=change.branch, base=change.target, title=change.title, body=body)
        done = perform(handle, opening)
        handle.note(Note(number=done.number, url=done.url, open=True, simulated=handle.link.simulated))
    elif _described(handle) != digest(body):
        key = f"{change.id} {change.run} {outer.described}"
        perform(handle, UpdateBody(key=key, number=outer.number, body=body), restore=True)
    handle.note(Note(described=digest(body), waiting="It needs a code owner's approval.", problem=""))


def _described(handle: Handle) -> str | None:
    """After a crash, only the journal knows the body that it was opened with."""
    deeds = (effect.action for effect in effects.effects_on(handle.plant.store, handle.id) if effect.done)
    return outer_of(handle.change).described or next((digest(d.body) for d in deeds if isinstance(d, OpenPull)), None)


def _push_branch(handle: Handle) -> None:
    change, outer, remote = handle.change, outer_of(handle.change), handle.link.remote
    granted(handle, "push")
    remote.upload_lfs((change.head, f"^{outer.pushed or handle.target.commit}", f"^{handle.target.commit}"))
    if outer.number:
        reviews = submitted(remote.github, outer.number)
        earlier = {it["id"] for it in reviews if it["state"] == "APPROVED" and it["commit_id"] != change.head}
        handle.note(Note(outdated=tuple(sorted(earlier.union(outer.outdated)))))
    try:
        perform(handle, Push(key=change.id, branch=change.branch, commit=change.head, old=outer.pushed), restore=True)
    except GitHubError as error:
        if error.code != "moved":
            raise
        take_in(handle)
        raise RefMoved(change.branch) from None
    handle.note(Note(pushed=change.head))


def take_in(handle: Handle) -> None:
    """Bring what others pushed onto the local branch, where it meets the same guards as any person's commit."""
    change, mirror, pushed = handle.change, handle.mirror, outer_of(handle.change).pushed
    theirs, branch = handle.link.remote.fetch_branch(change.branch), handle.project.user.branch(change.branch)
    is_new = theirs and (branch.commit == pushed or not mirror.contains(mirror.fetch(branch.commit), theirs))
    if theirs and theirs != pushed and is_new:
        # They may have merged a later target in, whose records would otherwise be taken for theirs.
        handle.link.target(change.target, exact=True)
        handle.look_again()
        commit = theirs
        if branch.commit != pushed and not mirror.contains(theirs, branch.commit):
            merge = mirror.merge(branch.commit, theirs)
            if merge.conflicts:
                cause = f"Someone pushed to {change.branch} on GitHub, and that conflicts with newer work here"
                remedy = f"Merge it into the local {change.branch} yourself."
                raise Refusal("conflict", f"{cause} in {', '.join(merge.conflicts)}. {remedy}")
            message = record_message(handle, f"Merge what was pushed to {change.branch}")
            commit = mirror.commit_for_user(
                f"refs/taken/{change.id}", message, [branch.commit, theirs], tree=merge.tree
            ).id
        send(handle, commit, [branch.commit])
        handle.project.user.advance(branch, commit)
        handle.branches[branch.name] = replace(branch, commit=commit)
    handle.note(Note(pushed=theirs))
