"""The quick steps that carry a change up to its next slow step or its next person."""

from collections.abc import Callable
from contextlib import nullcontext, suppress

from bobsled.contracts.change import Change
from bobsled.engine import deploying, landing, verification
from bobsled.engine.branch import commit_records, observe
from bobsled.engine.drafts import amendment
from bobsled.engine.github import offering
from bobsled.engine.handle import Handle
from bobsled.engine.maintenance import complete_if_unwatched
from bobsled.engine.store import Store
from bobsled.engine.work import integrate, save_unfinished
from bobsled.engine.workspaces import sweep
from bobsled.errors import BobsledError
from bobsled.git.command import GitError
from bobsled.git.user_repository import RefMoved
from bobsled.ledger.room import DiskFull, has_room
from bobsled.workflow.due import LOOKS, Chore, Look, Slow, due
from bobsled.workflow.gates import Submit
from bobsled.workflow.holds import Follow, QuotaReset
from bobsled.workflow.rework import Refresh
from bobsled.workflow.table import ON_EVIDENCE

_RETRIES = 5
_MOVES = {
    "content": "the branch's files changed",
    "base": "{target} moved from {old:.12} to {new:.12}",
    "policy": "the policy in .bobsled/ changed",
    "recipe": "the set-up, the checks or their variables changed",
    "environment": "the environment changed",
    "version": "Bobsled went from version {old} to {new}",
}
"""For each field of a Binding."""


def _submit(handle: Handle) -> None:
    if handle.change.landed:
        deploying.submit_release(handle)
        return
    commit_records(handle)
    handle.submit(Submit())


def _look_at_quota(handle: Handle) -> None:
    if quota_is_back(handle.plant.store, handle.change):
        handle.note(QuotaReset())


def _look_at_landing(handle: Handle) -> None:
    # If it has ended and the repository is away, the next start looks again.
    with suppress(GitError) if handle.change.ended else nullcontext():
        landing.reconcile(handle)


def _look_at_predecessor(handle: Handle) -> None:
    assert handle.change.waits_for
    handle.note(Follow(handle.plant.store.change(handle.change.waits_for)))


def _look_at_branch(handle: Handle) -> None:
    # A second problem must not hide the first, nor a look at the change cut off a running agent.
    would_cut_off = handle.is_busy and handle.change.stage != "building"
    with suppress(BobsledError) if handle.change.blocked or would_cut_off else nullcontext():
        observe(handle)


_LOOKS: dict[Look, Callable[[Handle], None]] = {
    "bands": complete_if_unwatched,
    "quota": _look_at_quota,
    "landing": _look_at_landing,
    "predecessor": _look_at_predecessor,
    "branch": _look_at_branch,
    "release": deploying.keep_release_current,
}
_CHORES: dict[Chore, Callable[[Handle], object]] = {
    "submit": _submit,
    "integrate": integrate,
    "amend": lambda handle: handle.submit(amendment(handle.change, handle.plant.store)),
    "prepare": verification.prepare,
    "conclude": verification.conclude,
    "land": landing.land,
}


def staleness(handle: Handle) -> str | None:
    """How the present differs from what the change's evidence is bound to, if it does."""
    change = handle.change
    candidate = change.current_candidate
    if candidate is None or change.landing or change.stage not in ON_EVIDENCE or (binding := handle.binding()) is None:
        return None
    before, after = dict(candidate.binding), dict(binding)
    moved = (key for key in before if before[key] != after[key])
    return "; ".join(_MOVES[key].format(target=change.target, old=before[key], new=after[key]) for key in moved) or None


def quota_is_back(store: Store, change: Change) -> bool:
    return change.blocked is not None and not all(map(store.pause_of, change.blocked.accounts))


def advance(handle: Handle) -> list[Slow]:
    """Do every quick step that is due. Returns the slow ones that are next."""
    for _ in range(_RETRIES - 1):
        try:
            return _advance(handle)
        except RefMoved:
            handle.look_again()
    return _advance(handle)


def _advance(handle: Handle) -> list[Slow]:
    if handle.plant.store.ledger.owed:
        handle.plant.store.append([])
    for look, is_needed in LOOKS.items():
        if is_needed(handle.change):
            _LOOKS[look](handle)
    if not handle.change.ended and offering.seems_merged(handle):
        # The next look at GitHub follows that. Verifying it again would only find no difference to the target.
        return []
    while not (handle.change.ended or handle.change.blocked):
        works = due(handle.change)
        # A run in progress is left to finish: on a busy target nothing would ever be verified otherwise.
        if not handle.is_busy and (cause := staleness(handle)):
            if "land" in works and landing.queue_of(handle.plant.store, handle.change)[0] != handle.id:
                break
            handle.submit(Refresh(cause))
        elif works and isinstance(works[0], str):
            _CHORES[works[0]](handle)
        else:
            if handle.change.offered and handle.change.state == "awaiting_pr_approval" and not handle.change.landing:
                with offering.patiently(handle):
                    offering.offer(handle)
            return [work for work in works if not isinstance(work, str)]
    return []


def tidy(handle: Handle) -> None:
    """While a change waits or after it ends, bring its records up to date and clear away what it no longer needs."""
    change = handle.change
    waits = change.blocked or change.gate or change.state == "monitoring" or (change.offered and "pr" in change.passed)
    recorded = (waits or change.ended) and not change.running and _record_if_possible(handle)
    if change.ended:
        save_unfinished(handle)
    if change.at_rest:
        sweep(handle.plant, change)
        # While these are there, each start tries a local landing and the records again.
        is_settled = recorded if change.landed else not (change.landing and change.lands_on == "local")
        if is_settled:
            handle.variables.discard()


def _record_if_possible(handle: Handle) -> bool:
    """If the branch cannot be written now, the next step will say why; the ledger has it all."""
    change = handle.change
    try:
        if change.landed or ((branch := handle.branches.get(change.branch)) and branch.commit == change.head):
            commit_records(handle)
    except DiskFull:
        raise
    except BobsledError:
        if not has_room(handle.plant.home):
            raise DiskFull(handle.plant.home) from None
        return False
    return True
