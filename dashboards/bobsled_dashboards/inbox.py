"""The approval inbox: what waits for this person, and all that they need in order to decide."""

import re
from collections.abc import Iterator

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled.sdk import words
from bobsled_dashboards import acting, comments, evidence, pulls, releases, tasks
from bobsled_dashboards.code import Lines, counts_of, diff_page
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.feed import is_away
from bobsled_dashboards.inert import Content, Html, button, html, link, tag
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
    title,
    to_change,
)  # fmt: skip
from bobsled_dashboards.stages import place_of

_PAGE = 30
# By the class with which sheet.css shows each while the page has that key.
_KEYS = {
    "next": ("j", "next"),
    "previous": ("k", "previous"),
    "approve": ("a", "go to Approve"),
    "act": ("a", "the blue button"),
    "queue": ("q", "go to Queue"),
    "rework": ("r", "rework"),
    "reject": ("x", "reject"),
    "lines": ("↑ ↓", "between lines"),
}


def draw(desk: Desk) -> Content:
    start = desk.number("list") or 0
    waiting = desk.client.call("waiting", offset=start, limit=_PAGE)
    problem = waiting["ledger_problem"]
    told = f"{problem} Nothing is recorded until it is settled: run `bobsled ledger verify`."
    return [problem and banner("bad", told), _inbox(desk, waiting, start)]


def _inbox(desk: Desk, waiting: Json, start: int) -> Content:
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
    legend = (
        tag(f"div.{name}", [[tag("kbd", key), " "] for key in keys.split()], what)
        for name, (keys, what) in _KEYS.items()
    )
    listing = tag(
        "div.stack",
        tag("h1", "Inbox"),
        tag("nav.card", items or empty("Nothing else waits for you."), paging),
        tag("div.keys.soft.small", legend),
    )
    following = next((change_id for change_id in (*ids[position + 1 :], *ids) if change_id != chosen), None)
    try:
        decision = html(_decision(desk, chosen, following))
    except BobsledError as error:
        if is_away(error):
            raise
        listed = waiting["changes"][position] if position >= 0 else None
        heading = listed and title(listed["title"], soft(to_change(chosen, chosen)))
        decision = html(heading, banner("bad", error.message, listed and acting.cancel_button(chosen)))
    return tag("div.split.list-first", listing, tag("div.stack", decision))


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
    cancel = bool(change["blocked"]) and acting.cancel_button(change["id"])
    yield title(change["title"], row(labels_of(change), soft(to_change(change["id"], change["id"]))), cancel)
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
        yield pulls.standing(change)


def blocked_banner(change: Json) -> Html:
    block = change["blocked"]
    heading = "The agent asks" if block["reason"] == "question" else f"Blocked {place_of(change)}"
    body = tag(
        "div.stack.tight", tag("h2", heading, words.of_task(change)), said(block["cause"]), row(acting.ways_on(change))
    )
    return tag("div.banner" if block["reason"] in ("question", "quota") else "div.banner.bad", body)


def _blocked(desk: Desk, change: Json) -> Iterator[Content]:
    yield blocked_banner(change)
    yield pulls.standing(change)
    yield evidence.standing(change)
    if change["candidate"]:
        lines = Lines(desk, _findings(change), beside_reviews=True)
        yield card("The diff", lines.of_page(diff_page(desk, change["id"])))


def _findings(change: Json) -> list[Json]:
    return [finding for finding in change["findings"] if not finding["stale"]]


def _gate(desk: Desk, change: Json, gate: Json) -> Iterator[Content]:
    earlier = desk.client.call("look", id=change["id"], digest=gate["digest"], record=False)["earlier"]
    at = {"id": change["id"], "gate": gate["name"], "digest": gate["digest"]}
    lines, page = Lines(desk, _findings(change), at if change["can_rework_to"] else None, beside_reviews=True), None
    comments.reattach(desk, change, gate)
    yield pulls.standing(change)
    if gate["stale"]:
        again = button("button.btn", "Verify it now", "verify", {"id": change["id"]})
        then = "Approved" if gate["on_github"] else "Queued"
        told = f"{change['target']} has moved since this was verified. {then}, it lands once it is verified there."
        yield banner("waiting", told, again)
    if earlier:
        why = f", and reopened after: {gate['reopened_because']}" * bool(gate["reopened_because"])
        yield banner(
            "plain", ["You last looked at this gate ", ago(earlier["at"]), f" ago. It has changed since{why}."]
        )
    if change["risk_paths"]:
        yield banner("waiting", f"High risk because of: {', '.join(change['risk_paths'])}")
    yield comments.outdated(desk, change, gate)
    for artifact in change["artifacts"]:
        if artifact["name"] in gate["covers"] and not artifact["stale"]:
            yield from _artifact(desk, change, artifact, lines, earlier)
    yield releases.release_gate(change)
    if gate["name"] in ("pr", "release"):
        since = earlier["digest"] if earlier and desk.route.get("show") == "since" else None
        page = diff_page(desk, change["id"], since)
        yield _purpose(desk, change, diff_page(desk, change["id"]) if since else page)
        yield evidence.standing(change)
        views = _views(desk, {None: "Whole diff"} | ({"since": "Since I last looked"} if earlier else {}))
        yield card("The diff", lines.of_page(page), actions=earlier and views)
    # Last, so that a gate which could not be shown is not counted as seen.
    if desk.attended and gate["digest"] not in desk.looked:
        desk.client.call("look", id=change["id"], digest=gate["digest"])
        desk.looked.add(gate["digest"])
    yield _bar(desk, change, gate, page)


def _purpose(desk: Desk, change: Json, whole: Json) -> Html:
    size = row(soft(f"{whole['files']:,} file{'s' * (whole['files'] != 1)}"), counts_of(whole))
    if not any(artifact["name"] == "intent" for artifact in change["artifacts"]):
        return size
    try:
        text = desk.client.call("artifact", id=change["id"], artifact="intent")["text"]
    except BobsledError as error:
        if error.code != "lost_file":
            raise
        text = error.message
    opening = re.split(r"\n\s*\n", re.sub(r"(?m)^#+ .*", "", text.removeprefix("\ufeff")).strip())[0]
    if not opening:
        return size
    whole_intent = to_change(change["id"], "The whole intent", "a.small", tab="artifacts", artifact="intent")
    body = tag("div.padded", tag("div.clipped", opening), whole_intent)
    return card("What it is for", body, actions=size)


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
        yield tasks.graph(change)


def author_of(change: Json, artifact: Json) -> str:
    attempt = next((a for a in change["attempts"] if a["id"] == artifact["attempt_id"]), None)
    return words.pair(attempt) if attempt else str(artifact["person"])


def _bar(desk: Desk, change: Json, gate: Json, page: Json | None) -> Html:
    drawn, unsent = {"id": change["id"], "digest": gate["digest"]}, len(desk.comments[change["id"], gate["name"]])
    this = drawn | {"gate": gate["name"]}
    about: list[Content] = ["Digest ", tag("span.mono", gate["digest"][:12], title=gate["digest"])]
    if page and page["total"] > page["size"]:
        shown = min(page["size"], page["total"] - page["start"])
        about += [" · ", tag("span.waiting", f"{shown:,} of {page['total']:,} lines are on this page")]
    sends_back = f"Rework ({unsent})" if unsent else "Rework"
    queue = "button.btn.primary" if gate["stale"] else "button.btn"
    approval = "Approve and land" if gate["name"] == "pr" else "Approve"
    approve = button("button.btn.primary", approval, "approve", this, data_key="a", data_confirm="yes")
    unseen = gate["digest"] not in desk.looked
    return spread(
        [f"For {words.deciders(gate)}", tag("div.soft.small", about, data_unseen=unseen and "yes")],
        button("button.btn.danger", "Reject", "reject", drawn, data_key="x"),
        change["can_rework_to"]
        and button("button.btn", sends_back, "rework", this | {"stages": change["can_rework_to"]}, data_key="r"),
        gate["can_queue"]
        and button(queue, "Queue", "approve", this | {"queue": True}, data_key="q", data_confirm="yes"),
        pulls.to_decide(change) if gate["on_github"] else not gate["stale"] and approve,
        name="div.decide",
    )
