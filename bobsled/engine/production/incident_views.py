"""Incidents, and what follows a change's landing, as `--json` prints them."""

import shlex

from bobsled.contracts.change import Change
from bobsled.contracts.incidents import Incident
from bobsled.contracts.releases import RunbookCall
from bobsled.contracts.views import Row, attempt_row
from bobsled.engine import effects
from bobsled.engine.maintenance import window_of
from bobsled.engine.production.incident_words import rule_as_written
from bobsled.engine.production.incidents import incidents_of, latest
from bobsled.engine.store import Store
from bobsled.workflow.guards import release_approval

_BRIEF = {"id", "band", "metric", "tier", "opened_at", "closed_at", "restored_at", "proposal_change_id"}


def _state(incident: Incident) -> str:
    return "restored" if incident.restored_at else "closed" if incident.closed_at else "open"


def brief(incident: Incident) -> Row:
    return incident.model_dump(mode="json", include=_BRIEF | {"release_change_id"}) | {"state": _state(incident)}


def _eval_offer(fix: Change) -> str | None:
    """Mining keeps it only if its test fails without the fix."""
    if fix.landing is None or not fix.landed:
        return None
    return shlex.join(["bobsled", "eval", "mine", "--suite", "incidents", "--commit", fix.landing.commit[:12]])


def incident_view(store: Store, incident: Incident) -> Row:
    files = store.ledger.files
    effect = effects.effect_named(store, incident.effect_id) if incident.effect_id else None
    fix = store.change(incident.proposal_change_id) if incident.proposal_change_id else None
    call = effect.action if effect and isinstance(effect.action, RunbookCall) else None
    diagnosis = files.path(incident.diagnosis) if incident.diagnosis else None
    return incident.model_dump(mode="json") | {
        "state": _state(incident),
        "rule": rule_as_written(incident),
        "data_file": str(files.path(incident.data)),
        "attempt": incident.attempt and attempt_row(incident.attempt),
        "diagnosis_text": diagnosis.read_text("utf-8", "replace") if diagnosis and diagnosis.exists() else None,
        "proposal_state": fix and fix.state,
        "eval_offer": fix and _eval_offer(fix),
        "runbook": effect
        and call
        and {
            "state": effect.state,
            "summary": effects.summary_of(effect),
            "authority": call.authority,
            "log": effect.log and str(files.path(effect.log)),
        },
    }


def after_landing(store: Store, change: Change) -> Row:
    """`incident` is the one that proposed the change, and `incidents` are those that followed its deploy."""
    approval, window = release_approval(change), window_of(store, change) if change.state == "monitoring" else None
    release = approval.terms.release if approval else None
    followed = incidents_of(store, change.repository_id) if release else ()
    return {
        "release": release
        and approval
        and release.model_dump(mode="json", exclude={"commits"})
        | {"approved_by": str(approval.person), "monitor_until": window and window.end.isoformat()},
        "released_with": change.feedback[-1].text
        if change.steps and change.steps[-1].trigger == "released_with_later"
        else None,
        "maintenance": change.maintenance and change.maintenance.model_dump(mode="json"),
        "incidents": [brief(incident) for incident in followed if incident.release_change_id == change.id],
        "incident": change.incident and brief(latest(store, change.incident)) | {"eval_offer": _eval_offer(change)},
    }
