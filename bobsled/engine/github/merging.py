"""Merges by expected head, one change at a time."""

from collections.abc import Iterator

from bobsled.broker.github.errors import GitHubError
from bobsled.broker.github.pulls import pull as read_pull
from bobsled.contracts.change import Change, Landing
from bobsled.contracts.github import Pull
from bobsled.contracts.github_mutations import MergePull
from bobsled.contracts.github_protection import Protection
from bobsled.contracts.names import RECORDS_DIR
from bobsled.engine import effects
from bobsled.engine.github.confirming import follow_merge
from bobsled.engine.github.deeds import granted, perform, settle_effects
from bobsled.engine.github.sighting import Opinions
from bobsled.engine.grants import require_live_trials, require_live_work, require_protection
from bobsled.engine.handle import Handle
from bobsled.engine.landing import trailers_of
from bobsled.engine.messages import work_message
from bobsled.errors import Refusal
from bobsled.workflow.landing import EndLanding, StartLanding
from bobsled.workflow.outer import Note


def rivals(handle: Handle) -> Iterator[Change]:
    """The other changes with a pull request open into the same target."""
    change = handle.change
    for other in handle.plant.store.unfinished():
        alike = (other.repository_id, other.target) == (change.repository_id, change.target)
        if alike and other.id != change.id and other.outer and other.outer.open and not other.ended:
            yield other


def waits(handle: Handle, why: str) -> bool:
    handle.note(Note(waiting=why))
    return False


def _require_leave(handle: Handle, pull: Pull, rules: Protection) -> None:
    try:
        require_protection(rules, handle.link.settings.merge_method, granted(handle, "merge"))
        require_live_trials(handle.plant.store, handle.policy.config)
        require_live_work(handle.change)
    except Refusal as refusal:
        if refusal.code != "grant":
            raise
        raise Refusal("grant", f"It is approved. {refusal.message} Or merge it yourself: {pull.url}") from None


def _request(handle: Handle, pull: Pull, rules: Protection) -> MergePull:
    change, method = handle.change, rules.merge_method(handle.link.settings.merge_method)
    assert method
    title, _, message = work_message(handle, change.title, trailers_of(change)).partition("\n")
    return MergePull(
        key=f"{change.id} {len(change.steps)}",
        number=pull.number,
        head=change.head,
        base=change.target,
        method="queue" if rules.merge_queue else method,
        title=f"{title} (#{pull.number})",
        message=message.strip(),
    )


def hindrance(pull: Pull, rules: Protection) -> str | None:
    """What GitHub has against a pull request that has its approvals and checks."""
    state = "a draft" if pull.draft else pull.mergeable_state
    # A queue may be all that blocks it, which only asking can tell.
    if pull.ready or (rules.merge_queue and state in ("behind", "blocked")):
        return None
    # GitHub does not say which rule it is.
    wants = {
        "every conversation resolved": rules.resolved_threads,
        "signed commits": rules.signatures,
        "an approval from someone other than the last to push": rules.last_push_approval,
        f"an approval from the owners of {RECORDS_DIR}/": rules.code_owners,
    }
    known = "; or ".join(want for want, applies in wants.items() if applies and state == "blocked")
    return f"GitHub still calls it {state}." + f" It may want {known}." * bool(known)


def merge(handle: Handle, pull: Pull, opinions: Opinions) -> bool:
    """For a change that is approved, and that GitHub would take. Returns whether anything was done."""
    change, link = handle.change, handle.link
    with handle.project.landing:
        if ahead := next((other for other in rivals(handle) if other.landing), None):
            return waits(handle, f"It is approved, and lands after {ahead.id}.")
        _require_leave(handle, pull, rules := link.rules(change.target, exact=True))
        if rules.checks != opinions.protection.checks:
            return waits(handle, "It is approved, and the required checks have changed.")
        settle_effects(handle)
        # GitHub takes no expected base, so the last look at it comes as late as it can.
        if link.target(change.target, exact=True).commit != handle.target.commit:
            handle.look_again()
            return True
        request = _request(handle, pull, rules)
        handle.submit(StartLanding(Landing(commit=change.head, base=handle.target.commit)))
        handle.note(Note(queue=rules.queue, waiting="It is being merged."))
        try:
            done = perform(handle, request, "merge")
        except GitHubError as error:
            return _not_merged(handle, request, error)
        if done.queued:
            handle.note(Note(waiting="It is in the merge queue."))
        else:
            follow_merge(handle, read_pull(link.remote.github, pull.number), opinions)
    return True


def _not_merged(handle: Handle, request: MergePull, error: GitHubError) -> bool:
    effect, link = effects.effect_named(handle.plant.store, request.id), handle.link
    if effect and effect.state not in ("absent", "failed"):
        raise error
    _give_up(handle)
    if error.code not in ("moved", "not_mergeable"):
        raise error
    # Something that happened in the last moment is for the next look to deal with.
    now = read_pull(link.remote.github, request.number)
    target_moved = link.target(request.base, exact=True).commit != handle.target.commit
    unexplained = now.head == request.head and not target_moved and (now.ready or request.method == "queue")
    if unexplained and error.code == "not_mergeable":
        raise GitHubError(error.message)
    return waits(handle, f"It is approved, and is tried again. {error.message}")


def _give_up(handle: Handle) -> None:
    handle.note(EndLanding(landed=False))
    handle.note(Note(queue=None, waiting=""))


def await_merge(handle: Handle, pull: Pull) -> bool:
    """A merge was begun, and the pull request is still open."""
    settle_effects(handle)
    if pull.queued:
        return waits(handle, "It is in the merge queue.")
    sent = [e for e in effects.effects_on(handle.plant.store, handle.id) if isinstance(e.action, MergePull)]
    done = sent[-1].done if sent and sent[-1].started_at >= handle.change.steps[-1].at else None
    if done and not done.queued:
        # GitHub has said that it merged it, and is slow to show that.
        return False
    _give_up(handle)
    if done:
        raise Refusal("github", f"The pull request has left the merge queue unmerged. See why at {pull.url}.")
    return True
