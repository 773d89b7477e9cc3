"""The release gate's upkeep, and the deploy that its approval allows."""

import threading

from bobsled.contracts.change import Change
from bobsled.contracts.effects import Effect
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.releases import RunbookCall
from bobsled.engine import effects
from bobsled.engine.deployed import calls_on
from bobsled.engine.handle import Handle
from bobsled.engine.leases import Lease
from bobsled.engine.maintenance import complete_if_unwatched
from bobsled.engine.shipping import release_of, runbooks_of
from bobsled.engine.store import Store, now
from bobsled.errors import Refusal
from bobsled.project.policy import Policy
from bobsled.workflow.gates import Submit
from bobsled.workflow.guards import release_approval
from bobsled.workflow.releases import EndDeploy, MayDeploy, ReleasedWith, ReopenRelease


def submit_release(handle: Handle) -> None:
    governing = _policy_at_landing(handle)
    if governing.config.deploy is None:
        handle.submit(Submit(), policy=governing)
    else:
        handle.submit(Submit(), policy=handle.policy, release=(release := release_of(handle)))
        if release and release.deployed and not release.commits:
            handle.note(ReleasedWith(release.deployed))


def _policy_at_landing(handle: Handle) -> Policy:
    """Whether to deploy is the word of the policy that governed the change. A config change deploys nothing."""
    landed = handle.change.landing
    assert landed
    return handle.policy if handle.change.origin == "config" else handle.load(handle.project.snapshot(landed.base))


def last_deploy(store: Store, change: Change) -> Effect | None:
    own = (
        e for e, call in calls_on(store, change.repository_id) if (e.change_id, call.purpose) == (change.id, "release")
    )
    return next(reversed(list(own)), None)


def keep_release_current(handle: Handle) -> None:
    """Until its runbook has started, a release follows what is deployed and what is configured."""
    change = handle.change
    if handle.is_busy or ((last := last_deploy(handle.plant.store, change)) and last.state != "absent"):
        return
    present, approval = release_of(handle), release_approval(change)
    shown = change.gate.terms.release if change.gate else approval.terms.release if approval else None
    if present and present.deployed and not present.commits:
        handle.note(ReleasedWith(present.deployed))
    elif not (present and shown and (shown == present if change.gate else shown.covers(present))):
        handle.note(ReopenRelease())


def start(handle: Handle) -> Lease | None:
    """The caller holds the target's claim."""
    change, store = handle.change, handle.plant.store
    last, approval = last_deploy(store, change), release_approval(change)
    assert approval
    if last and last.state in ("completed", "failed"):
        _conclude(handle, last)
        return None
    # One key for each time that a person has sent the change into `deploying`.
    runbooks, key = runbooks_of(handle), f"{change.id} {len(change.steps)}"
    if last and last.state == "uncertain":
        effect = last
    elif last and last.action.key == key:
        raise _did_not_happen(last)
    else:
        handle.submit(MayDeploy(), policy=handle.policy, release=(release := release_of(handle)))
        assert release
        call = RunbookCall(
            key=key,
            invocation=release.invocation,
            purpose="release",
            replaces=release.deployed,
            deploys=release.invocation.commit,
            authority=f"{approval.person}, by approval {approval.id} of {change.id}",
        )
        effect = runbooks.begin(call, change.id)

    def run(cancel: threading.Event) -> None:
        outcome = (runbooks.run if effect.state == "pending" else runbooks.reconcile)(effect, cancel)
        if outcome.state == "uncertain":
            raise effects.uncertainty(outcome)
        if outcome.state == "absent":
            raise _did_not_happen(outcome)

    # Nothing that happens to the change cuts a deploy off midway.
    return Lease(lambda _: True, run)


def _did_not_happen(effect: Effect) -> Refusal:
    cause = f"The deploy did not happen, and is not run again unasked. {effect.note}"
    return Refusal("interrupted", f"{cause}\nTo run it, use `bobsled resume {effect.change_id}`.")


def _conclude(handle: Handle, effect: Effect) -> None:
    call = effect.action
    assert isinstance(call, RunbookCall)
    commit = call.invocation.commit
    binding = handle.policy_or_bare().binding(handle.mirror.content(handle.mirror.fetch(commit)).tree, commit)
    receipt = Receipt(
        id="",
        kind="deploy",
        name=call.invocation.runbook,
        subject="candidate",
        outcome="passed" if effect.state == "completed" else "failed",
        argv=(*call.invocation.command, *call.invocation.arguments),
        commit=commit,
        binding=binding.but(recipe=call.invocation.digest),
        started_at=effect.started_at,
        ended_at=effect.ended_at or now(),
        exit_code=effect.exit_code,
        output_digest=effect.log,
        ledger=handle.plant.store.ledger.head,
    )
    if handle.note(EndDeploy(receipt)).state == "monitoring":
        complete_if_unwatched(handle)


def refuse_cutting_off(handle: Handle) -> None:
    if (
        handle.change.state == "deploying"
        and (last := last_deploy(handle.plant.store, handle.change))
        and last.state == "pending"
    ):
        raise Refusal("wrong_state", f"Its runbook is running, and is not cut off. Run `bobsled wait {handle.id}`.")
