"""The release gate's upkeep, and the deploy that its approval allows."""

import threading

from bobsled.contracts.change import Change
from bobsled.contracts.effects import Effect
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.releases import RunbookCall
from bobsled.engine import effects
from bobsled.engine.handle import Handle
from bobsled.engine.leases import Lease
from bobsled.engine.runbooks import calls_on
from bobsled.engine.shipping import release_of, runbooks_of
from bobsled.engine.store import Store, now
from bobsled.errors import Refusal
from bobsled.project.policy import Policy
from bobsled.workflow.gates import Submit
from bobsled.workflow.guards import release_approval
from bobsled.workflow.holds import Block
from bobsled.workflow.releases import EndDeploy, MayDeploy, ReleasedWith, ReopenRelease


def submit_release(handle: Handle) -> None:
    governing = _policy_at_landing(handle)
    if governing.config.deploy is None:
        handle.submit(Submit(), policy=governing)
    else:
        handle.submit(Submit(), policy=handle.policy, release=release_of(handle))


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
    if change.state not in ("awaiting_release_approval", "deploying") or handle.is_busy:
        return
    if (last := last_deploy(handle.plant.store, change)) and last.state != "absent":
        return
    present, approval = release_of(handle), release_approval(change)
    shown = change.gate.terms.release if change.gate else approval.terms.release if approval else None
    if present and present.deployed and handle.mirror.contains(present.deployed, present.invocation.commit):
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
    runbooks = runbooks_of(handle)
    if last and last.state == "uncertain":
        effect = last
    elif last and last.ended_at and change.steps[-1].at < last.ended_at:
        cause = f"The deploy did not happen. {last.note} It is never run again unasked."
        handle.note(Block("interrupted", f"{cause}\nTo run it, use `bobsled resume {change.id}`."))
        return None
    else:
        handle.submit(MayDeploy(), policy=handle.policy, release=(release := release_of(handle)))
        assert release
        call = RunbookCall(
            key=f"{change.id} {len(change.steps)}",
            invocation=release.invocation,
            purpose="release",
            replaces=release.deployed,
            deploys=release.invocation.commit,
            authority=f"{approval.person}, by approval {approval.id} of {change.id}",
        )
        effect = runbooks.begin(call, change.id)

    def run(cancel: threading.Event) -> None:
        outcome = runbooks.run(effect, cancel) if effect.state == "pending" else effect
        outcome = outcome if cancel.is_set() else runbooks.reconcile(outcome, cancel)
        if outcome.state == "uncertain":
            raise effects.uncertainty(outcome)

    # Nothing that happens to the change cuts a deploy off midway.
    return Lease(lambda _: True, run)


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
    handle.note(EndDeploy(receipt))


def refuse_cutting_off(handle: Handle) -> None:
    if (
        handle.change.state == "deploying"
        and (last := last_deploy(handle.plant.store, handle.change))
        and last.state == "pending"
    ):
        raise Refusal("wrong_state", f"Its runbook is running, and is not cut off. Run `bobsled wait {handle.id}`.")
