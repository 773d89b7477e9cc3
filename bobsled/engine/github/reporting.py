"""What nothing waits for: a change's later records, closing its pull request, and word to its issue."""

from datetime import timedelta

from bobsled.broker.github.errors import GitHubError
from bobsled.contracts.change import Change
from bobsled.contracts.github_mutations import ClosePull, Comment, Mutation, Push
from bobsled.engine import effects
from bobsled.engine.branch import records_branch
from bobsled.engine.github.deeds import perform
from bobsled.engine.github.link import is_passing
from bobsled.engine.github.wording import milestones
from bobsled.engine.handle import Handle
from bobsled.engine.store import now
from bobsled.errors import Refusal
from bobsled.workflow.outer import Note, outer_of

_POLLS_AFTER_REFUSAL = 20


def untold(change: Change) -> dict[str, str]:
    outer = outer_of(change)
    return {name: said for name, said in milestones(change).items() if outer.issue and name not in outer.reported}


def report(handle: Handle) -> None:
    """One part that is refused holds up neither the others nor the change."""
    problems = []
    for part, lack in (
        (_push_records, "Its latest records were not pushed."),
        (_close, "Its pull request was not closed."),
        (_tell_issue, "Its issue was not told."),
    ):
        try:
            part(handle)
        except Refusal as refusal:
            if is_passing(refusal) or refusal.code in ("login", "moved"):
                raise
            problems.append(f"{lack} {refusal.message}")
    change = handle.change
    over = change.ended and all(attempt.ended_at for attempt in change.attempts)
    handle.note(Note(wound_up=over, problem=" ".join(problems)))


def _send(handle: Handle, mutation: Mutation) -> None:
    """What GitHub has just refused, such as a comment on a locked issue, is not asked for at every poll."""
    known = effects.effect_named(handle.plant.store, mutation.id)
    pause = timedelta(seconds=handle.link.settings.poll_seconds * _POLLS_AFTER_REFUSAL)
    refused = known and known.state == "absent" and not (known.resolved_by or handle.change.ended)
    if known and refused and now() - known.started_at < pause:
        raise GitHubError(known.note)
    perform(handle, mutation)


def _push_records(handle: Handle) -> None:
    name, outer = records_branch(handle.id), outer_of(handle.change)
    branch = handle.project.user.branches(name).get(name) if outer.number else None
    if branch and branch.commit != outer.records:
        there = handle.link.remote.fetch_branch(name)
        if there and not handle.mirror.contains(handle.mirror.fetch(branch.commit), there):
            raise GitHubError(f"Someone else wrote to {name} on GitHub.")
        if there != branch.commit:
            _send(handle, Push(key=handle.id, branch=name, commit=handle.mirror.fetch(branch.commit), old=there))
        handle.note(Note(records=branch.commit))


def _close(handle: Handle) -> None:
    change, outer = handle.change, outer_of(handle.change)
    if change.ended and outer.open and outer.number:
        _send(handle, ClosePull(key=change.id, number=outer.number))
        handle.note(Note(open=False, waiting=""))


def _tell_issue(handle: Handle) -> None:
    for name, said in untold(handle.change).items():
        outer = outer_of(handle.change)
        assert outer.issue
        _send(handle, Comment(key=f"{handle.id} {name}", number=outer.issue, body=said))
        handle.note(Note(reported=(*outer.reported, name)))
