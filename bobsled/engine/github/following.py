"""Keeps a change in step with its pull request."""

from collections.abc import Callable

from bobsled.contracts.change import Change
from bobsled.contracts.github import Pull
from bobsled.engine.github import offering
from bobsled.engine.github.confirming import follow_merge
from bobsled.engine.github.deeds import reconcile_effects
from bobsled.engine.github.link import is_passing
from bobsled.engine.github.merging import await_merge
from bobsled.engine.github.reporting import report, untold
from bobsled.engine.github.sighting import Opinions, look
from bobsled.engine.github.weighing import weigh
from bobsled.engine.handle import Handle
from bobsled.errors import BobsledError, Refusal
from bobsled.workflow.outer import Closed, outer_of


def is_followed(change: Change) -> bool:
    """Whether there is anything to look at, or to do, on GitHub."""
    if change.outer is None or change.at_rest:
        return False
    return bool(change.outer.number or change.offered or change.ended or untold(change))


def follow(handle: Handle, settle: Callable[[], object]) -> None:
    """Raises only at the gate: trouble with GitHub is no reason to cut an agent off, or to hide a block."""
    try:
        _follow(handle, settle)
    except BobsledError as error:
        if handle.change.state == "awaiting_pr_approval" and not is_passing(error) and error.code != "moved":
            raise
        offering.note_problem(handle, error)


def _follow(handle: Handle, settle: Callable[[], object]) -> None:
    """GitHub is read without the change's lock. What was read is dropped if the change has moved meanwhile."""
    seen = handle.change
    sighting = look(handle.link, seen) if outer_of(seen).open else None
    with handle.lock:
        handle.look_again()
        if handle.change.updated_at != seen.updated_at:
            return
        if (sighting and _react(handle, *sighting)) or offering.is_behindhand(handle):
            settle()
        if offering.is_behindhand(handle):
            return
        # What blocks a change is left for `effects reconcile` to find, which also resumes it.
        if not _is_in_doubt(handle.change):
            reconcile_effects(handle)
        report(handle)


def _is_in_doubt(change: Change) -> bool:
    return change.blocked is not None and change.blocked.reason == "uncertain_effect"


def _react(handle: Handle, pull: Pull, opinions: Opinions | None) -> bool:
    """Returns whether the change has something new to do."""
    change = handle.change
    if pull.state == "merged":
        follow_merge(handle, pull, opinions)
    elif pull.state == "closed":
        handle.note(Closed())
    elif change.ended or _is_in_doubt(change):
        return False
    elif change.landing:
        return not change.blocked and await_merge(handle, pull)
    elif pull.head != outer_of(change).pushed:
        # Also while it is blocked: the push may be what mends that.
        offering.take_in(handle)
    elif change.blocked:
        return False
    elif pull.base_branch != change.target:
        raise Refusal("github", f"{pull.url} now merges into {pull.base_branch}. Set its base back to {change.target}.")
    else:
        return opinions is not None and weigh(handle, pull, opinions)
    return True
