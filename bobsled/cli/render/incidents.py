"""The bands as they stand, and incidents."""

from bobsled.cli.render.console import STYLES, Text, heading, line, quote, table, text
from bobsled.client.transport import Json
from bobsled.sdk import incident_words as words
from bobsled.sdk.metric_words import minute, number


def status(value: str) -> Text:
    return text(value.replace("_", " "), STYLES[words.tone_of(value)])


def eval_offer(incident: Json) -> None:
    if offer := incident["eval_offer"]:
        line("To keep its fix as an eval task: ", text(offer, "cyan"))


def bands(result: Json) -> None:
    if not result["bands"]:
        line(f"There are no bands at {result['commit'][:12]}. Commit some in .bobsled/bands.yaml.")
        return
    rows = (
        (
            band["name"],
            status(band["status"]),
            band["metric"],
            number(band["last_value"]),
            minute(band["last_at"]),
            words.tiers_of(band),
            band["incident"] and band["incident"]["id"],
        )
        for band in result["bands"]
    )
    table(("band", "status", "metric", "last value", "at", "tiers", "open incident"), rows)
    for band in result["bands"]:
        if band["status"] == "no_data":
            line(f"The metric {band['metric']} has no points yet. `bobsled metrics show` lists those that have.")
        if band["problem"]:
            line(text(f"{band['name']} could not respond in full: ", "yellow"), band["problem"])


def incidents(result: Json) -> None:
    if not result["incidents"]:
        line("No band has been breached.")
        return
    rows = (
        (
            i["id"],
            status(i["state"]),
            i["band"],
            i["tier"],
            minute(i["opened_at"]),
            i["release_change_id"],
            i["proposal_change_id"],
        )
        for i in result["incidents"]
    )
    table(("incident", "state", "band", "tier", "opened", "after the release of", "proposal"), rows)
    if result["omitted"]:
        line(text(f"{result['omitted']} earlier ones are left out; --all lists them.", "dim"))


def incident(found: Json) -> None:
    line(
        text(f"Incident {found['id']} on {found['band']}", "bold"),
        " · ",
        status(found["state"]),
        f" · tier {found['tier']}",
    )
    line(words.course_of(found), f" Strength {found['strength']:.2f}. ", found["note"])
    if found["over_budget"]:
        line("The day's incidents were used up (budget.incidents_per_day), so it is only logged.")
    line(f"Rule on {found['metric']}, at {found['rule_commit'][:12]}: {words.rule_of(found)}")
    if found["release_change_id"]:
        line(f"The release before it: {found['release_change_id']}, commit {found['release_commit'][:12]}")
    line(text(f"Its data is in {found['data_file']}", "dim"))
    for tier, title in words.RESPONSES.items():
        if response := found["responses"].get(tier):
            heading(title)
            line(status(response["state"]), ". ", words.about_response(found, tier))
            if tier == "diagnose" and found["diagnosis_text"]:
                quote(found["diagnosis_text"])
    if found["proposal_state"] == "awaiting_intent_approval":
        line("To decide on it: ", text(f"bobsled show {found['proposal_change_id']}", "cyan"))
    eval_offer(found)
