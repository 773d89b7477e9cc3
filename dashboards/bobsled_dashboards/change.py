"""Change detail: one change, whole."""

from collections.abc import Callable

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards import acting, blocks, evidence, publishing, pulls, releases, stages, tasks
from bobsled_dashboards.code import Lines, diff_page, fresh_findings, output
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import (
    ago,
    author_of,
    banner,
    card,
    chip,
    choices,
    controls_of,
    empty,
    labels_of,
    moment,
    name_of,
    remarks_of,
    row,
    soft,
    spoken,
    table,
    title,
    to_change,
)  # fmt: skip


def draw(desk: Desk) -> Content:
    wanted = desk.route.get("change", "")
    # Opening a change refreshes it if its target has moved; a push, or going between its tabs, does not.
    opening = desk.arriving and "tab" not in desk.route
    change = desk.client.work("show", id=wanted) if opening else desk.client.call("peek", id=wanted)
    this, tab = {"view": "change", "change": change["id"]}, desk.route.get("tab", "overview")
    about = soft(
        change["id"],
        f" · {name_of(change['repository'])} · {change['target']} · cost {words.cost_of(change)} · started ",
        ago(change["created_at"]),
        " ago",
    )
    ended = change["state"] in ("completed", "failed", "cancelled")
    cancel = not ended and acting.cancel_button(change["id"])
    tabs = choices("a", ((name.capitalize(), {**this, "tab": name}, name == tab) for name in _TABS))
    return [
        title(change["title"], row(labels_of(change), about), publishing.offer(change), cancel),
        stages.timeline(change),
        _ending(change),
        _standing(change),
        pulls.standing(change),
        releases.after_landing(change),
        tag("nav.tabs", tabs, aria_label="Parts of the change"),
        _TABS.get(tab, _overview)(desk, change),
    ]


def _ending(change: Json) -> Html | None:
    if change["state"] not in ("cancelled", "failed"):
        return None
    step = change["transitions"][-1]
    when = [" on ", moment(step["at"]), "."]
    if change["state"] == "failed":
        return banner("bad", [stages.trigger_of(step), when])
    if step["trigger"] == "closed":
        return banner("plain", ["Its pull request was closed on GitHub", when])
    how = "Rejected" if step["trigger"] == "reject" else "Cancelled"
    # A rejection's reason is the last thing that anyone said. Cancelling asks for none.
    reason = how == "Rejected" and change["comments"] and tag("div", "Reason: ", change["comments"][-1]["text"])
    return banner("plain", [f"{how} {stages.place_of(change)} by {stages.actor_of(step)}", when, reason])


def _standing(change: Json) -> Html | None:
    if change["blocked"]:
        return blocks.why(change)
    if gate := change["gate"]:
        verb, where = ("Read it", " on GitHub") if gate["on_github"] else ("Read and decide", "")
        decide = link("a.btn.primary", verb, {"view": "inbox", "change": change["id"]}, data_key="a")
        return banner("waiting", f"The {gate['name']} gate waits for {words.deciders(gate)}{where}.", decide)
    if landed := change["landed_commit"]:
        undo = f" It was not released. To take it out: {words.revert_of(change)}" * (change["state"] == "cancelled")
        return banner("good", f"Landed on {change['target']} as {landed[:12]}.{undo}")
    if change["waits_for"] and change["state"] != "cancelled":
        return banner("plain", ["It starts once ", to_change(change["waits_for"], change["waits_for"]), " has landed."])
    if running := [attempt for attempt in change["attempts"] if attempt["outcome"] == "running"]:
        watch = link("a.btn", "Watch", {"view": "change", "change": change["id"], "tab": "output"})
        what = f"{spoken(running[0]['role']).capitalize()} is" if len(running) == 1 else f"{len(running)} tasks are"
        return banner("plain", f"{what} running on {', '.join(dict.fromkeys(map(words.pair, running)))}.", watch)
    return None


def _overview(desk: Desk, change: Json) -> Content:
    return [
        stages.at_a_glance(change),
        change["tasks"] and tasks.graph(change),
        card("Controls", tag("div.padded", controls_of(change))),
    ]


def _artifacts(desk: Desk, change: Json) -> Content:
    names = list(dict.fromkeys(artifact["name"] for artifact in change["artifacts"]))
    if not names:
        return card(
            "Artifacts",
            empty("It came with its own diff, so it has none." if change["origin"] != "intent" else "None yet."),
        )
    name = desk.route["artifact"] if desk.route.get("artifact") in names else names[-1]
    versions = [artifact for artifact in change["artifacts"] if artifact["name"] == name]
    number = min(desk.number("version") or len(versions), len(versions))
    shown, this = versions[number - 1], {"id": change["id"], "artifact": name}
    base = {"view": "change", "change": change["id"], "tab": "artifacts"}
    compares = number > 1 and desk.route.get("show") == "since"
    if compares:
        page = desk.client.call(
            "artifact_diff",
            **this,
            old=versions[number - 2]["digest"],
            new=shown["digest"],
            start=desk.number("from") or 0,
        )
        body = Lines(desk, []).of_page(page)
    else:
        body = Lines(desk, []).of_text(
            name, desk.client.call("artifact", **this, digest=shown["digest"])["text"], as_lines=False
        )
    listed = (
        link(
            "a.item",
            [
                row(f"{a['name'].capitalize()}, version {n}", a["stale"] and chip("superseded", "quiet")),
                soft(moment(a["at"])),
            ],
            {**base, "artifact": a["name"], "version": n},
            aria_current=a is shown and "page",
        )
        for each in names
        for n, a in enumerate((artifact for artifact in change["artifacts"] if artifact["name"] == each), 1)
    )
    views = (("Read", desk.here(show=None), not compares), ("What changed", desk.here(show="since"), compares))
    editable = number == len(versions) and not shown["stale"] and change["can_rework_to"]
    actions = [
        number > 1 and choices("a.pill", views),
        editable and button("button.btn.small", "Edit", "edit", dict(this)),
    ]
    by = ["By ", author_of(change, shown), " · digest ", tag("span.mono", shown["digest"][:12])]
    return tag(
        "div.split.list-first",
        tag("nav.card", listed, aria_label="Versions"),
        card(f"{name}.md", body, about=by, actions=actions),
    )


def _diff(desk: Desk, change: Json) -> Content:
    return card("The diff", Lines(desk, fresh_findings(change)).of_page(diff_page(desk, change["id"])))


def _evidence(desk: Desk, change: Json) -> Content:
    return [
        evidence.download(change),
        evidence.to_know(change),
        evidence.reviews(change, change["reviews"][::-1]),
        evidence.acceptance(change),
        evidence.receipts(change, change["receipts"]),
        evidence.approvals(change),
    ]


def _history(desk: Desk, change: Json) -> Content:
    steps = (
        (
            moment(s["at"]),
            stages.trigger_of(s),
            [tag("span.soft", f"{spoken(s['source'])} → "), spoken(s["target"])],
            s["actor"],
        )
        for s in change["transitions"]
    )
    attempts = (
        (
            spoken(a["role"]),
            words.pair(a),
            chip(a["outcome"]),
            words.duration(a["started_at"], a["ended_at"]),
            words.cost_of(a),
        )
        for a in change["attempts"]
    )
    return [
        remarks_of(change),
        card("Transitions", table(("When", "Trigger", "Step", "By"), steps)),
        card("Attempts", table(("Role", "Pair", "Outcome", "Time", "Cost"), attempts)),
    ]


_TABS: dict[str, Callable[[Desk, Json], Content]] = {
    "overview": _overview,
    "artifacts": _artifacts,
    "diff": _diff,
    "output": output,
    "evidence": _evidence,
    "history": _history,
}
