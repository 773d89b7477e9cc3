"""Puts a change on GitHub: its branch and pull request, its later records, and word to its issue."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bobsled.broker.github.errors import GitHubError
from bobsled.contracts.base import digest
from bobsled.contracts.effects import Capability, Grant
from bobsled.contracts.github_mutations import ClosePull, Comment, Done, Mutation, OpenPull, Push, UpdateBody
from bobsled.engine import effects
from bobsled.engine.branch import records_branch, send
from bobsled.engine.github.link import is_passing
from bobsled.engine.github.wording import milestones, pull_body
from bobsled.engine.grants import require_grant
from bobsled.engine.handle import Handle
from bobsled.engine.messages import record_message
from bobsled.errors import Refusal
from bobsled.git.user_repository import RefMoved
from bobsled.records.render import folder_of
from bobsled.workflow.outer import Note, outer_of


def granted(handle: Handle, capability: Capability) -> Grant:
    change, store = handle.change, handle.plant.store
    present = handle.policy_or_bare().binding("", "")
    # What is left to do after landing was allowed by the policy that governed the change.
    governing = [change.candidate.binding] if change.candidate and (change.landed or change.ended) else []
    if change.origin == "config":
        return require_grant(store, change.repository_id, capability, present, *governing, bound=["policy"])
    return require_grant(store, change.repository_id, capability, present, *governing)


def perform(handle: Handle, mutation: Mutation, capability: Capability = "push") -> Done:
    granted(handle, capability)
    return handle.link.perform(handle.plant.store, handle.id, mutation)


def settle_effects(handle: Handle) -> None:
    """Look for what was sent and not answered. Nothing more is done to a pull request while that is unknown."""
    store = handle.plant.store
    for effect in effects.effects_of(store, handle.project.id):
        if effect.change_id == handle.id and effect.state == "uncertain":
            action, effect = effect.action, handle.link.reconcile(store, effect)
            own_branch = isinstance(action, Push) and action.branch == handle.change.branch
            if effect.is_open and (own_branch or action.kind in ("open_pull", "merge")):
                raise effects.uncertainty(effect)


@contextmanager
def patiently(handle: Handle) -> Iterator[None]:
    """An outage or a rate limit needs no person: the next look at GitHub goes on from here."""
    try:
        yield
    except GitHubError as error:
        if not is_passing(error):
            raise
        with handle.lock:
            cause = error.message if error.code == "rate_limited" else "GitHub cannot be reached."
            handle.note(Note(waiting=f"{cause} Bobsled keeps trying."))


def seems_merged(handle: Handle) -> bool:
    """Its pull request was open when last seen, and its records are on the target."""
    outer = handle.change.outer
    if outer is None or not outer.open or handle.change.blocked:
        return False
    return bool(handle.mirror.entries(handle.target.commit, folder_of(handle.id), recursive=False))


def offer(handle: Handle) -> None:
    """Bring the pull request into line with the open gate."""
    change, outer = handle.change, outer_of(handle.change)
    body = pull_body(handle.plant.store, change)
    if (outer.pushed, outer.described) == (change.head, digest(body)):
        return
    settle_effects(handle)
    if outer.pushed != change.head:
        _push_branch(handle)
    if outer.number is None:
        opening = OpenPull(key=change.id, head=change.branch, base=change.target, title=change.title, body=body)
        done = perform(handle, opening)
        handle.note(Note(number=done.number, url=done.url, open=True, simulated=handle.link.simulated))
    elif outer.described != digest(body):
        perform(handle, UpdateBody(key=f"{change.id} {outer.described}", number=outer.number, body=body))
    handle.note(Note(described=digest(body), waiting="It needs a code owner's approval."))


def _push_branch(handle: Handle) -> None:
    change = handle.change
    try:
        push = Push(key=change.id, branch=change.branch, commit=change.head, old=outer_of(change).pushed)
        perform(handle, push)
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
    if theirs and theirs != pushed and not mirror.contains(mirror.fetch(branch.commit), theirs):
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


def report(handle: Handle) -> None:
    """What nothing waits for. One part that is refused holds up neither the others nor the change."""
    problems = []
    for part in (_push_records, _close, _tell_issue):
        try:
            part(handle)
        except Refusal as refusal:
            if is_passing(refusal) or refusal.code == "login":
                return
            problems.append(refusal.message)
    if handle.change.ended:
        handle.note(Note(wound_up=True, waiting=" ".join(dict.fromkeys(problems))))


def _push_records(handle: Handle) -> None:
    name, outer = records_branch(handle.id), outer_of(handle.change)
    branch = handle.project.user.branches(name).get(name) if outer.number else None
    if branch and handle.mirror.fetch(branch.commit) != outer.records:
        there = handle.link.remote.fetch_branch(name)
        if there and not handle.mirror.contains(branch.commit, there):
            raise GitHubError(f"Someone else wrote to {name} on GitHub, so the latest records were not pushed.")
        if there != branch.commit:
            perform(handle, Push(key=handle.id, branch=name, commit=branch.commit, old=there))
        handle.note(Note(records=branch.commit))


def _close(handle: Handle) -> None:
    change, outer = handle.change, outer_of(handle.change)
    if change.ended and outer.open and outer.number:
        perform(handle, ClosePull(key=change.id, number=outer.number))
        handle.note(Note(open=False))


def _tell_issue(handle: Handle) -> None:
    outer = outer_of(handle.change)
    for name, said in milestones(handle.change).items():
        if outer.issue and name not in outer.reported:
            perform(handle, Comment(key=f"{handle.id} {name}", number=outer.issue, body=said))
            handle.note(Note(reported=(*outer_of(handle.change).reported, name)))
