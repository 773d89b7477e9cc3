"""The approval inbox: what waits for this person, and all that they need in order to decide."""

from collections.abc import Iterator

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards import acting, evidence
from bobsled_dashboards.code import Lines, diff_page
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import (
    ago,
    banner,
    card,
    choices,
    empty,
    labels_of,
    name_of,
    pager,
    row,
    said,
    soft,
    spoken,
    spread,
    state_of,
    table,
    title,
    to_change,
)  # fmt: skip

_PAGE = 30
_KEYS = {
    "j k": "next, previous",
    "a": "go to Approve",
    "q": "go to Queue",
    "r": "rework",
    "x": "reject",
    "↑ ↓": "between lines",
}


def draw(desk: Desk) -> Content:
    start = desk.number("list") or 0
    waiting = desk.client.call("waiting", offset=start, limit=_PAGE)
    ids = [change["id"] for change in waiting["changes"]]
    if "change" not in desk.route and ids:
        desk.go(**desk.route, change=ids[0])
    if "change" not in desk.route:
        return [
            title("Inbox"),
            tag("div.card", empty("Nothing waits for you. Gates, questions and blocked changes will appear here.")),
        ]
    chosen = desk.route["change"]
    position = ids.index(chosen) if chosen in ids else -1
    keys = {position + 1: "j", position - 1: "k"}
    items = [_item(change, change["id"] == chosen, keys.get(n), start) for n, change in enumerate(waiting["changes"])]
    paging = pager(
        {"start": start, "size": _PAGE, "total": waiting["total"]}, lambda n: {"view": "inbox", "list": n}, ""
    )
    help_text = soft(tag("div", [[tag("kbd", key), " "] for key in keys.split()], what) for keys, what in _KEYS.items())
    listing = tag(
        "div.stack",
        tag("h1", "Inbox"),
        tag("nav.card", items or empty("Nothing else waits for you."), paging),
        help_text,
    )
    following = next((change_id for change_id in (*ids[position + 1 :], *ids) if change_id != chosen), None)
    return tag("div.split.list-first", listing, tag("div.stack", _decision(desk, chosen, following)))


def _item(change: Json, current: bool, key: str | None, start: int) -> Html:
    about = row(state_of(change), soft(name_of(change["repository"]), " · ", ago(change["waiting_since"])))
    route: dict[str, object] = {"view": "inbox", "change": change["id"], "list": start or None}
    return link(
        "a.item", tag("div.stack.tight", change["title"], about), route, aria_current=current and "page", data_key=key
    )


def _decision(desk: Desk, change_id: str, following: str | None) -> Iterator[Content]:
    change = desk.client.call("peek", id=change_id)
    if desk.arriving and change["gate"] and change["gate"]["stale"] and not change["gate"]["can_queue"]:
        change = desk.client.work("show", id=change_id)
    gate = change["gate"]
    # The address names the digest that was put before the person, so no push or click swaps another in unread.
    seen = desk.route.get("at")
    yield title(change["title"], row(labels_of(change), soft(to_change(change["id"], change["id"]))))
    onward = following and link("a.btn", "Next in the inbox", {"view": "inbox", "change": following})
    if gate and seen in (None, gate["digest"][:12]):
        desk.route["at"] = gate["digest"][:12]
        yield from _gate(desk, change, gate)
    elif gate:
        told = (
            f"Its {gate['name']} gate is open."
            if seen in desk.decided
            else "What you were reading has changed, so it can no longer be approved."
        )
        again = link(
            "a.btn.primary", f"Read the {gate['name']} gate", {"view": "inbox", "change": change["id"]}, data_key="a"
        )
        yield banner("waiting", told, again, onward)
    elif change["blocked"]:
        yield from _blocked(desk, change)
    else:
        state = "queued to land" if change["queued"] else spoken(change["state"])
        yield banner(
            "plain",
            f"Nothing to decide here now: it is {state}.",
            to_change(change["id"], "Follow it", "a.btn"),
            onward,
        )


def blocked_banner(change: Json) -> Html:
    block = change["blocked"]
    heading = "The agent asks" if block["reason"] == "question" else f"Blocked while {spoken(change['stage'])}"
    body = tag("div.stack.tight", tag("h2", heading), said(block["cause"]), row(acting.ways_on(change)))
    return tag("div.banner" if block["reason"] in ("question", "quota") else "div.banner.bad", body)


def _blocked(desk: Desk, change: Json) -> Iterator[Content]:
    yield blocked_banner(change)
    yield evidence.standing(change)
    if change["candidate"]:
        yield card("The diff", Lines(desk, _findings(change)).of_page(diff_page(desk, change["id"])))


def _findings(change: Json) -> list[Json]:
    return [finding for finding in change["findings"] if not finding["stale"]]


def _gate(desk: Desk, change: Json, gate: Json) -> Iterator[Content]:
    earlier = desk.client.call("look", id=change["id"], digest=gate["digest"])["earlier"]
    lines = Lines(desk, _findings(change), gate["digest"] if change["can_rework_to"] else None)
    if gate["stale"]:
        again = button("button.btn", "Verify it now", "verify", {"id": change["id"]})
        told = f"{change['target']} has moved since this was verified. Queued, it lands once it is verified there."
        yield banner("waiting", told, again)
    if earlier:
        why = f", and reopened after: {gate['reopened_because']}" * bool(gate["reopened_because"])
        yield banner(
            "plain", ["You last looked at this gate ", ago(earlier["at"]), f" ago. It has changed since{why}."]
        )
    if change["risk_paths"]:
        yield banner("waiting", f"High risk because of: {', '.join(change['risk_paths'])}")
    for artifact in change["artifacts"]:
        if artifact["name"] in gate["covers"] and not artifact["stale"]:
            yield from _artifact(desk, change, artifact, lines, earlier)
    if gate["name"] in ("pr", "release"):
        yield evidence.standing(change)
        since = earlier["digest"] if earlier and desk.route.get("show") == "since" else None
        views = _views(desk, {None: "Whole diff"} | ({"since": "Since I last looked"} if earlier else {}))
        yield card("The diff", lines.of_page(diff_page(desk, change["id"], since)), actions=earlier and views)
    yield _bar(desk, change, gate)


def _views(desk: Desk, views: dict[str | None, str]) -> list[Html]:
    base = {"view": "inbox", "change": desk.route["change"], "at": desk.route["at"]}
    return choices(
        "a.pill", ((label, {**base, "show": key}, desk.route.get("show") == key) for key, label in views.items())
    )


def _artifact(desk: Desk, change: Json, artifact: Json, lines: Lines, earlier: Json | None) -> Iterator[Content]:
    name, shown = artifact["name"], desk.route.get("show")
    before = earlier and earlier["artifacts"].get(name)
    this = {"id": change["id"], "artifact": name}
    for concern in artifact["concerns"]:
        yield banner(
            "waiting",
            [
                tag("h3", f"Concern{f' about the policy {concern["policy"]}' * bool(concern['policy'])}"),
                concern["message"],
            ],
        )
    if shown == "since" and before:
        body = lines.of_page(
            desk.client.call(
                "artifact_diff", **this, old=before, new=artifact["digest"], start=desk.number("from") or 0
            )
        )
    else:
        text = desk.client.call("artifact", **this, digest=artifact["digest"])["text"]
        body = lines.of_text(f"{name}.md", text, as_lines=shown == "lines")
    views = _views(
        desk, {None: "Read", "lines": "Comment on lines"} | ({"since": "Since I last looked"} if before else {})
    )
    yield card(
        name.capitalize(),
        body,
        about=f"By {author_of(change, artifact)}",
        actions=[views, button("button.btn.small", "Edit", "edit", dict(this))],
    )
    if name == "plan":
        yield tasks(change)


def author_of(change: Json, artifact: Json) -> str:
    attempt = next((a for a in change["attempts"] if a["id"] == artifact["attempt_id"]), None)
    return words.pair(attempt) if attempt else str(artifact["person"])


def tasks(change: Json) -> Html:
    rows = (
        (
            [task["title"], soft(task["id"], task["runner"] and f" · built by {task['runner']}")],
            [tag("div.mono.breaks", path) for path in task["owned_paths"]],
            [tag("div", item) for item in task["acceptance"]],
            tag("span.whole", task["state"]),
        )
        for task in change["tasks"]
    )
    return card("Tasks", table(("Task", "May change (enforced)", "Acceptance", "State"), rows))


def _bar(desk: Desk, change: Json, gate: Json) -> Html:
    this, unsent = {"id": change["id"], "digest": gate["digest"]}, len(desk.comments[gate["digest"]])
    sends_back = f"Rework ({unsent})" if unsent else "Rework"
    queue = "button.btn.primary" if gate["stale"] else "button.btn"
    approval = "Approve and land" if gate["name"] == "pr" else "Approve"
    return spread(
        [f"For {words.deciders(gate)}", soft("Digest ", tag("span.mono", gate["digest"][:12], title=gate["digest"]))],
        button("button.btn.danger", "Reject", "reject", this, data_key="x"),
        change["can_rework_to"]
        and button("button.btn", sends_back, "rework", this | {"stages": change["can_rework_to"]}, data_key="r"),
        gate["can_queue"]
        and button(queue, "Queue", "approve", this | {"queue": True}, data_key="q", data_confirm="yes"),
        not gate["stale"] and button("button.btn.primary", approval, "approve", this, data_key="a", data_confirm="yes"),
        name="div.decide",
    )
