"""Incidents and maintenance records in words, for the CLI and the dashboard alike."""

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled.sdk.metric_words import minute
from bobsled.sdk.words import Tone

_TONES: dict[Tone, str] = {
    "good": "healthy restored done",
    "bad": "breached open rolled_back dropped",
    "waiting": "unknown recovering shifted no_data learning gaps closed",
}
RESPONSES = {"runbook": "Runbook", "diagnose": "Diagnosis", "propose": "Proposal"}


def tone_of(word: str) -> Tone:
    return next((tone for tone, listed in _TONES.items() if word in listed.split()), words.tone_of(word))


def course_of(incident: Json) -> str:
    began = f"Since {minute(incident['opened_at'])}"
    if incident["restored_at"]:
        return f"{began}; restored after {words.duration(incident['opened_at'], incident['restored_at'])}."
    return (
        f"{began}; closed {minute(incident['closed_at'])}, and not restored." if incident["closed_at"] else f"{began}."
    )


def rule_of(incident: Json) -> str:
    rule = {
        key: value for key, value in incident["rule"].items() if key not in ("metric", "tiers", "runbook", "budget")
    }
    return ", ".join([rule.pop("rule"), *(f"{key} {value}" for key, value in rule.items())])


def tiers_of(band: Json) -> str:
    return ", ".join(f"{tier} at {strength:g}" for tier, strength in band["tiers"].items()) or "log"


def about_response(incident: Json, tier: str) -> str:
    attempt, run, change_id = incident["attempt"], incident["runbook"], incident["proposal_change_id"]
    known = {
        "diagnose": attempt and f"By {words.pair(attempt)}; cost {words.cost_of(attempt)}.",
        "propose": change_id and f"{change_id} is {incident['proposal_state'].replace('_', ' ')}.",
        "runbook": run and f"The {run['summary']}. Authorized by {run['authority']}.",
    }
    return " ".join(filter(None, (known[tier], incident["responses"][tier]["note"])))


def window_of(maintenance: Json) -> str:
    lasted = words.duration(maintenance["started_at"], maintenance["ended_at"])
    return f"{maintenance['target']}, for {lasted} from {minute(maintenance['started_at'])}"
