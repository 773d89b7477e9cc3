"""A change from its landing on: the release gate, the deploy, the window after it and the maintenance record."""

from bobsled.client.transport import Json
from bobsled.sdk import incident_words, words
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import card, chip, moment, row, said, soft, table, to_change

_LISTED = 200


def status(word: str) -> Html:
    return chip(word, incident_words.tone_of(word))


def short(commit: str) -> Html:
    return tag("span.mono.whole", commit[:12], title=commit)


def to_incident(repository_id: str, incident: Json) -> Html:
    route = {"view": "operations", "repo": repository_id, "tab": "bands", "incident": incident["id"]}
    return link("a.mono", incident["id"], route)


def invocation(call: Json) -> Html:
    where = ["Runbook ", tag("strong", call["runbook"]), f" on {call['target']}, from ", short(call["commit"])]
    return tag(
        "div.stack.tight",
        tag("div", where),
        tag("div.mono.said", words.command_of(call)),
        tag("div", words.reach_of(call)),
        soft("Its digest is ", short(call["digest"])),
    )


def eval_offer(incident: Json) -> Content:
    return incident["eval_offer"] and said(f"To keep its fix as an eval task, run `{incident['eval_offer']}`")


@action
def override_commits(desk: Desk, id: str, what: str) -> None:
    def send(values: Values) -> None:
        desk.client.work("waive", id=id, what=what, **values)
        desk.notice = "The override is recorded. Nothing is deployed until you approve."
        desk.decided.add(desk.route.get("at"))

    about = tag("p", "Your reason for letting this out is recorded, and the approval is bound to it.")
    desk.ask(Form("Override", "Override", send, {"reason": forms.lines("Reason")}, about))


def release_gate(change: Json) -> Content:
    """Nothing unless that gate is open."""
    if not (release := change["gate"] and change["gate"]["release"]):
        return None
    commits, needing = release["commits"], sum(commit["needs_override"] for commit in release["commits"])

    def override(label: str, what: str) -> Html:
        return button("button.btn.small", label, override_commits.__name__, {"id": change["id"], "what": what})

    # None that is in doubt is ever left out.
    shown = [
        commit for n, commit in enumerate(commits) if n < _LISTED or commit["rolled_back"] or words.override_of(commit)
    ]
    rows = (
        (
            short(c["commit"]),
            row(status(c["standing"]), c["rolled_back"] and status("rolled_back")),
            tag("div.breaks", c["title"]),
            override("Override", f"commit:{c['commit']}") if c["needs_override"] else words.override_of(c),
        )
        for c in shown
    )
    left_out = len(commits) - len(shown)
    return [
        card("What approving runs", tag("div.padded", invocation(release["invocation"]))),
        card(
            f"Commits since {release['deployed'][:12]}, which is deployed"
            if release["deployed"]
            else "Commits to deploy",
            table(("Commit", "Standing", "Title", "Override"), rows),
            bool(left_out) and tag("div.padded", soft(f"And {left_out:,} earlier ones, all governed or adopted.")),
            about=bool(needing) and "A commit that was rejected, or not governed or verified, needs an override first.",
            actions=needing > 1 and override(f"Override all {needing}", "commits"),
        ),
    ]


def after_landing(change: Json) -> Content:
    """Nothing for a change that no incident proposed and that has no approved release."""
    return [_cause(change), _deploy(change), _maintenance(change)]


def _cause(change: Json) -> Content:
    if not (cause := change["incident"]):
        return None
    release = cause["release_change_id"]
    lines = (
        row("Incident", to_incident(change["repository_id"], cause), f"on {cause['band']}", status(cause["state"])),
        release and tag("div", "It followed the release of ", to_change(release, release)),
        eval_offer(cause),
    )
    return card("Proposed by a control band", tag("div.padded.stack.tight", lines))


def _deploy(change: Json) -> Content:
    if change["released_with"]:
        return card("Deploy", said(change["released_with"], "div.padded"))
    if not (release := change["release"]):
        return None
    receipt = next((receipt for receipt in change["receipts"] if receipt["kind"] == "deploy"), None)
    until = release["monitor_until"]
    output = receipt and receipt["log"] and to_change(change["id"], "Its output", tab="output", log=receipt["id"])
    deploys = {"view": "operations", "repo": change["repository_id"], "tab": "deploys"}
    lines = (
        invocation(release["invocation"]),
        receipt and row("Ended", moment(receipt["ended_at"]), output),
        change["state"] == "failed"
        and row("It may have got part of the way.", link("a", "See what is deployed, or roll back", deploys)),
        until and row("The bands are watched until", moment(until)),
        _incidents(change) if not change["maintenance"] else None,
    )
    outcome = chip(receipt["outcome"] if receipt else change["state"])
    return card(
        "Deploy", tag("div.padded.stack.tight", lines), about=f"Approved by {release['approved_by']}", actions=outcome
    )


def _incidents(change: Json) -> Content:
    return [
        row("Incident", to_incident(change["repository_id"], i), f"on {i['band']} followed it", status(i["state"]))
        for i in change["incidents"]
    ]


def _maintenance(change: Json) -> Content:
    if not (record := change["maintenance"]):
        return None
    rows = (
        (
            b["band"],
            b["metric"],
            status(b["status"]),
            f"{b['points']:,}",
            f"{b['signals']:,}",
            f"{b['longest_gap_seconds']:,.0f} s",
        )
        for b in record["bands"]
    )
    return card(
        "Maintenance record",
        tag("div.padded.stack.tight", said(record["summary"]), _incidents(change)),
        bool(record["bands"]) and table(("Band", "Metric", "Status", "Points", "Signals", "Longest gap"), rows),
        about=f"On {incident_words.window_of(record)}",
        actions=status(record["outcome"]),
    )
