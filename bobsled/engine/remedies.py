"""The `runbook` tier: one run for an incident, of exactly what the release manager granted beforehand."""

import shlex
from datetime import datetime, timedelta

from bobsled.contracts.bands import BandRunbook
from bobsled.contracts.effects import Grant
from bobsled.contracts.incidents import Incident
from bobsled.contracts.releases import Invocation, RunbookCall
from bobsled.engine import effects
from bobsled.engine.deployed import deployed, moves_in
from bobsled.engine.grants import grants_of
from bobsled.engine.production.incidents import announce, update
from bobsled.engine.runbooks import Runbooks, claim_on
from bobsled.engine.store import now
from bobsled.engine.watching import Watch
from bobsled.errors import Refusal
from bobsled.workflow.guards import is_named


class NoSignal(Refusal):
    def __init__(self) -> None:
        super().__init__("no_signal", "It runs only on a current signal of its tier, from after the last deploy.")


def standing_grant(watch: Watch, wanted: BandRunbook) -> tuple[Grant, Invocation]:
    """Raises Refusal unless the band could run this now."""
    policy, repository = watch.policy, watch.repository
    runbooks = Runbooks(watch.plant, watch.target.project, policy, watch.path)
    if policy.config.deploy and policy.config.deploy.runbook == wanted.name:
        raise Refusal("config", f"{wanted.name} deploys, and only the release gate runs it. Name its `rollback`.")
    grant = grants_of(watch.plant.store, repository.id).get(f"runbook {wanted.name}")
    if grant is None or grant.invocation is None or grant.revoked:
        problem = f"The runbook {wanted.name} {'was revoked' if grant else 'has no grant'}."
    elif grant.invocation.arguments != wanted.arguments:
        problem = f"The grant of {wanted.name} is for other arguments."
    elif not runbooks.stands(grant.invocation):
        problem = f"The runbook {wanted.name} has changed since it was granted."
    elif not is_named(grant.person.email, policy.config.roles.get("release_manager", ())):
        problem = f"{grant.person}, who granted {wanted.name}, is no longer a release manager."
    else:
        return grant, grant.invocation
    command = shlex.join(
        ["bobsled", "grant", "runbook", wanted.name, *["--"] * bool(wanted.arguments), *wanted.arguments]
    )
    raise Refusal("grant", f"{problem} A release manager can allow it with `{command}`.")


def remedy(watch: Watch, incident: Incident, signal_at: datetime | None, lasts: timedelta) -> None:
    """`signal_at` is the latest point's time, if that calls for the runbook. Raises if nothing was run."""
    plant, store, wanted = watch.plant, watch.plant.store, watch.bands[incident.band].runbook
    assert wanted
    runbooks = Runbooks(plant, watch.target.project, watch.policy, watch.path)
    granted = standing_grant(watch, wanted)[1]
    with plant.capacity.hold(claim_on(_key(incident), incident.repository_id, granted, watch.policy.config)):
        if plant.stopping.is_set():
            return
        # The wait for the target may have been long, and behind a deploy.
        call = _call(watch, runbooks, incident, wanted)
        runs = deployed(store, incident.repository_id, granted.target).runs
        done = (e.ended_at for e, _ in runs if e.state == "completed")
        if signal_at is None or now() > signal_at + lasts or any(at and at > signal_at for at in done):
            raise NoSignal
        effect = runbooks.begin(call, None)
        update(store, incident.id, lambda i: i.responded("runbook", "running", effect_id=effect.id))
        runbooks.run(effect, plant.stopping)
    after = collect(watch, incident)
    announce(watch, after, f"ran the runbook {wanted.name}: {after.responses['runbook'].state}")


def _key(incident: Incident) -> str:
    return f"incident {incident.id}"


def _call(watch: Watch, runbooks: Runbooks, incident: Incident, wanted: BandRunbook) -> RunbookCall:
    grant, invocation = standing_grant(watch, wanted)
    there = deployed(watch.plant.store, incident.repository_id, invocation.target)
    authority = f"{grant.person}, by a grant of {grant.at:%Y-%m-%d}, for incident {incident.id}"
    own = {"key": _key(incident), "invocation": invocation, "authority": authority}
    if not runbooks.is_rollback(wanted.name):
        return RunbookCall.model_validate(own | {"purpose": "remedy", "replaces": there.live, "deploys": there.live})
    # Otherwise it could undo the fix, or walk back a release for each incident of a fault that no release caused.
    for effect, last in moves_in(there.runs)[-1:]:
        if last.purpose == "release" and effect.started_at <= incident.opened_at:
            return runbooks.rollback().but(**own)
    raise Refusal("wrong_state", "A band rolls back only the release that preceded its breach, and that is not live.")


def was_begun(watch: Watch, incident: Incident) -> bool:
    return effects.effect_named(watch.plant.store, RunbookCall.id_for(_key(incident))) is not None


def collect(watch: Watch, incident: Incident) -> Incident:
    """The journal has the truth, also after a crash or a person's `effects resolve`."""
    effect = effects.effect_named(watch.plant.store, RunbookCall.id_for(_key(incident)))
    assert effect
    state = "done" if effect.state == "completed" else "uncertain" if effect.is_open else "failed"
    note = effects.uncertainty(effect).message if effect.is_open else effect.note
    return update(watch.plant.store, incident.id, lambda i: i.responded("runbook", state, note, effect_id=effect.id))
