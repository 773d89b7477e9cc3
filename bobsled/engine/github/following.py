"""Keeps a change in step with its pull request."""

from collections.abc import Callable

from bobsled.contracts.change import Change, Feedback
from bobsled.contracts.github import Pull
from bobsled.engine.github import merging, offering
from bobsled.engine.github.sighting import Opinions, look
from bobsled.engine.handle import Handle
from bobsled.engine.landing import queue_of
from bobsled.errors import Refusal
from bobsled.workflow.outer import (
    ApprovalWithdrawn,
    ApprovedOnGitHub,
    ChangesRequested,
    ChecksFailed,
    Closed,
    Note,
    UpdateRequired,
    outer_of,
)


def follow(handle: Handle, settle: Callable[[], object]) -> None:
    """GitHub is read without the change's lock. What was read is dropped if the change has moved meanwhile."""
    seen = handle.change
    with offering.patiently(handle):
        sighting = look(handle.link, seen) if outer_of(seen).open else None
        with handle.lock:
            handle.look_again()
            if handle.change.updated_at != seen.updated_at:
                return
            unoffered = seen.state == "awaiting_pr_approval" and outer_of(seen).pushed != seen.head
            if (sighting and _react(handle, *sighting)) or unoffered or (seen.gate and not outer_of(seen).number):
                settle()
            offering.report(handle)


def _react(handle: Handle, pull: Pull, opinions: Opinions | None) -> bool:
    """Returns whether the change has something new to do."""
    change = handle.change
    if pull.state == "merged":
        merging.follow_merge(handle, pull, opinions)
    elif pull.state == "closed":
        handle.note(Closed())
    elif change.ended or change.blocked:
        return False
    elif change.landing:
        return merging.await_merge(handle, pull)
    elif pull.base_branch != change.target:
        raise Refusal("github", f"{pull.url} now merges into {pull.base_branch}. Set its base back to {change.target}.")
    elif pull.head != outer_of(change).pushed:
        offering.take_in(handle)
    else:
        return opinions is not None and _weigh(handle, pull, opinions)
    return True


def _weigh(handle: Handle, pull: Pull, opinions: Opinions) -> bool:
    change, policy = handle.change, handle.policy
    clean = handle.plant.redactor(policy).text
    if requests := opinions.requests(outer_of(change).heard):
        feedback = tuple(item.but(text=clean(item.text)) for item in requests.values())
        handle.submit(ChangesRequested(feedback, tuple(requests)), person=feedback[-1].person)
        return True
    if own := [check for check in opinions.failures if check.name not in opinions.broken_on_target]:
        said = (clean(f"The check {check.name} failed on GitHub. {check.summary}") for check in own)
        failures = tuple(Feedback(stage="building", kind="check", text=text) for text in said)
        handle.submit(ChecksFailed(tuple(check.name for check in own), failures))
        return True
    logins, lack = opinions.approval(policy.config.roles.get("code_owner", ()))
    recorded = {a.person.github for a in change.approvals if a.seat.gate == "pr" and not a.stale}
    if "pr" in change.passed and not recorded.issubset(logins):
        handle.note(ApprovalWithdrawn())
        return True
    if pull.mergeable_state == "behind" and not opinions.protection.merge_queue and _is_next(handle, bool(logins)):
        handle.submit(UpdateRequired())
        return True
    if logins or pull.mergeable_state == "dirty":
        handle.link.target(change.target, exact=True)
        handle.look_again()
        if change.current_candidate and handle.binding() != change.current_candidate.binding:
            return True
    if not logins:
        handle.note(Note(waiting=lack))
        return False
    if "pr" not in change.passed:
        handle.submit(ApprovedOnGitHub(pull.head, logins))
        return True
    return merging.merge(handle, pull, opinions)


def _is_next(handle: Handle, approved: bool) -> bool:
    """Each merge puts every other pull request behind again, so only the one that will land next is updated."""
    change, store = handle.change, handle.plant.store
    if queue := queue_of(store, change):
        return queue[0] == change.id

    def waits(other: Change) -> bool:
        same = (other.repository_id, other.target, other.state) == (change.repository_id, change.target, change.state)
        return same and other.created_at < change.created_at

    return approved or not any(map(waits, store.unfinished()))
