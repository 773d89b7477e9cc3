"""The `propose` tier: a new change, whose intent is written from the incident and waits for the product owner."""

from bobsled.contracts.change import Birth
from bobsled.contracts.incidents import Incident
from bobsled.engine.drafts import draft_by_hand
from bobsled.engine.handle import facts_for
from bobsled.engine.production.incident_words import intent_for
from bobsled.engine.production.incidents import latest, moved
from bobsled.engine.scheduler import Scheduler
from bobsled.engine.watching import Watch
from bobsled.git.mirror import BOBSLED
from bobsled.workflow.creation import Create, create


def propose(watch: Watch, scheduler: Scheduler, incident: Incident) -> None:
    """It calls no model, and the change calls none until its intent is approved."""
    plant, policy, repository, target = watch.plant, watch.policy, watch.repository, watch.target
    store, user, change_id = plant.store, target.project.user, f"incident-{incident.id}"
    assert repository.trust
    birth = Birth(
        id=change_id,
        title=f"Bring {incident.band} back within its band",
        repository_id=repository.id,
        repository=repository.path,
        origin="intent",
        target=repository.trust.target,
        branch=f"bobsled/{change_id}",
        base=target.commit,
        declared_risk="routine",
        execution=policy.config.environment().execution,
        lands_on=repository.trust.landing,
        creator=BOBSLED,
        incident=incident.id,
    )
    text = plant.redactor(policy).text(intent_for(store, latest(store, incident.id)))
    intent = draft_by_hand("intent", "The incident's intent", text.encode(), None, policy, store)
    decision = create(Create(birth, target.commit, intent=intent), facts_for(plant, policy, BOBSLED, None, None))
    # A crash may have left the branch without its change.
    user.set_ref(f"refs/heads/{birth.branch}", target.commit, user.resolve(f"refs/heads/{birth.branch}"))
    with store.changed:
        # One append, so that there is never a change that its incident does not know of.
        proposed = latest(store, incident.id).responded("propose", "done", proposal_change_id=change_id)
        store.append([*decision.events, moved(proposed)])
    handle = scheduler.handle(change_id)
    with handle.lock:
        handle.variables.values = watch.variables | handle.variables.values
        handle.keep_variables(policy)
        handle.look_again()
        scheduler.settle(handle)
