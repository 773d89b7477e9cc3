"""Two sections of Operations: each band with its incidents, and what is deployed."""

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled.sdk import incident_words as words
from bobsled.sdk.metric_words import minute, number
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, Html, button, link, markdown, picture, tag
from bobsled_dashboards.parts import (
    ago,
    banner,
    card,
    chip,
    choices,
    empty,
    row,
    said,
    soft,
    table,
    to_change,
    unless_running,
)
from bobsled_dashboards.releases import eval_offer, invocation, short, status, to_incident

_PERIODS = {"1h": "1 hour", "24h": "24 hours", "7d": "7 days", "30d": "30 days", "": "All time"}
_CHARTS = "display: grid; grid-template-columns: repeat(auto-fit, minmax(min(460px, 100%), 720px)); gap: 12px"


def bands(desk: Desk, repository: Json) -> Content:
    repo, since = repository["path"], desk.route.get("since", "")
    if chosen := desk.route.get("incident"):
        return _incident(desk, desk.client.call("incidents_show", repo=repo, id=chosen))
    listed = desk.client.call("incidents_list", repo=repo, everything=bool(desk.route.get("all")))
    try:
        found = desk.client.call("bands_charts", repo=repo, since=since or None)["bands"]
    except BobsledError as error:
        return [banner("bad", f"No band is watched. {error.message}"), _incidents(desk, repository, listed)]
    periods = ((label, desk.here(since=key), key == since) for key, label in _PERIODS.items())
    none = "There are no bands. Commit some in `.bobsled/bands.yaml`; `bobsled bands replay` tries a rule first."
    return [
        _incidents(desk, repository, listed),
        [row(choices("a.pill", periods)), *map(_band, found)] if found else card("Bands", empty(none)),
    ]


def _band(band: Json) -> Html:
    last = f" Last point: {number(band['last_value'])}, at {minute(band['last_at'])}." * bool(band["points"])
    return card(
        band["name"],
        band["problem"] and said(f"It could not respond in full. {band['problem']}", "div.item.bad"),
        tag("div.padded", (picture(chart["svg"], chart["title"]) for chart in band["charts"]), style=_CHARTS)
        if band["charts"]
        else empty("No points in this period."),
        about=f"Rule {band['rule']} on {band['metric']}; {words.tiers_of(band)}.{last}",
        actions=status(band["status"]),
    )


def _incidents(desk: Desk, repository: Json, listed: Json) -> Html:
    rows = (
        (
            to_incident(repository["id"], i),
            status(i["state"]),
            i["band"],
            i["tier"],
            ago(i["opened_at"]),
            i["release_change_id"] and to_change(i["release_change_id"], i["release_change_id"]),
            row(chip(f"{tier}: {r['state']}", words.tone_of(r["state"])) for tier, r in i["responses"].items()),
        )
        for i in reversed(listed["incidents"])
    )
    headers = ("Incident", "State", "Band", "Tier", "Age", "After the release of", "Responses")
    more = bool(listed["omitted"]) and link("a.btn.small", f"{listed['omitted']:,} earlier", desk.here(all="1"))
    return card("Incidents", table(headers, rows, "No band has been breached."), actions=more)


def _incident(desk: Desk, found: Json) -> Content:
    release, proposal = found["release_change_id"], found["proposal_change_id"]
    facts = (
        tag("div", words.course_of(found), f" Strength {found['strength']:.2f}, tier {found['tier']}. ", found["note"]),
        found["over_budget"] and tag("div", "The day's incidents were used up, so it is only logged."),
        tag("div", f"Rule on {found['metric']}, at ", short(found["rule_commit"]), f": {words.rule_of(found)}"),
        release
        and tag("div", "The release before it: ", to_change(release, release), ", ", short(found["release_commit"])),
        soft("Its data is in ", tag("span.mono.breaks", found["data_file"])),
    )
    more = {
        "diagnose": found["diagnosis_text"] and markdown(found["diagnosis_text"]),
        "propose": proposal and [tag("div", to_change(proposal, "Open the change", "a.btn.small")), eval_offer(found)],
    }
    responses = (
        card(
            title,
            tag("div.padded.stack.tight", said(words.about_response(found, tier)), more.get(tier)),
            actions=status(found["responses"][tier]["state"]),
        )
        for tier, title in words.RESPONSES.items()
        if tier in found["responses"]
    )
    heading, back = (
        f"Incident {found['id']} on {found['band']}",
        link("a.btn.small", "All bands", desk.here(incident=None)),
    )
    return [card(heading, tag("div.padded.stack.tight", facts), actions=[status(found["state"]), back]), *responses]


@action
def roll_back(desk: Desk, repo: str) -> None:
    terms = desk.client.work("rollback_terms", repo=repo)

    def send(values: Values) -> None:
        def run() -> None:
            desk.client.work("rollback", repo=repo, digest=terms["digest"], **values)

        desk.jobs.start(("rollback", repo), run)

    back_to = short(terms["deploys"]) if terms["deploys"] else "what was there before"
    about = tag(
        "div.stack.tight",
        tag("div", "From ", short(terms["replaces"]), " back to ", back_to),
        invocation(terms["invocation"]),
    )
    desk.ask(Form("Roll back", "Roll back", send, {"reason": forms.lines("Reason")}, about, dangerous=True))


def deploys(desk: Desk, repository: Json) -> Content:
    repo = repository["path"]
    found, job = desk.client.call("deploys", repo=repo), desk.jobs["rollback", repo]
    targets = (
        (
            t["name"],
            row(
                short(t["commit"]) if t["commit"] else "Nothing that Bobsled deployed",
                t["in_doubt"] and chip("in doubt", "bad"),
            ),
            t["change_id"] and to_change(t["change_id"], t["change_id"]),
            row(map(short, t["earlier"][:3])),
        )
        for t in found["targets"]
    )
    runs = (
        (ago(r["started_at"]), chip(r["state"]), [r["summary"], soft(r["note"])], tag("div.breaks", r["authority"]))
        for r in reversed(found["runs"])
    )
    act = unless_running(job, "rolling back", button("button.btn.small", "Roll back", "roll_back", {"repo": repo}))
    settle = link("a.btn", "Settle it", desk.here(tab="effects"))
    return [
        job.problem and banner("bad", job.problem),
        any(r["state"] == "uncertain" for r in found["runs"])
        and banner("bad", "A run is uncertain, and nothing more runs on its target.", settle),
        card(
            "Deployed",
            table(("Target", "Commit", "Change", "Before it"), targets, "Nothing has been deployed."),
            actions=bool(found["targets"]) and act,
        ),
        card("Runs of runbooks", table(("Age", "State", "What", "Authorized by"), runs)),
    ]
