"""The approval inbox: what waits for this person, beside the one that they are deciding."""

from collections.abc import Iterator

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled_dashboards import acting, blocks, pulls
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.gate import draw as draw_gate
from bobsled_dashboards.inert import Content, Html, html, link, tag
from bobsled_dashboards.jobs import is_away
from bobsled_dashboards.parts import (
    ago,
    banner,
    empty,
    labels_of,
    ledger_warning,
    name_of,
    pager,
    row,
    soft,
    spoken,
    state_of,
    title,
    to_change,
)  # fmt: skip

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
    return [ledger_warning(waiting["ledger_problem"]), _inbox(desk, waiting, start)]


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
    desk.following = next((change_id for change_id in (*ids[position + 1 :], *ids) if change_id != chosen), None)
    try:
        decision = html(_decision(desk, chosen))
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


def _decision(desk: Desk, change_id: str) -> Iterator[Content]:
    change = desk.client.call("peek", id=change_id)
    if desk.arriving and change["gate"] and change["gate"]["stale"] and not change["gate"]["can_queue"]:
        change = desk.client.work("show", id=change_id)
    gate = change["gate"]
    # The address names the digest that was put before the person, so no push or click swaps another in unread.
    seen = desk.route.get("at")
    cancel = bool(change["blocked"]) and acting.cancel_button(change["id"])
    yield title(change["title"], row(labels_of(change), soft(to_change(change["id"], change["id"]))), cancel)
    onward = desk.following and link("a.btn", "Next in the inbox", {"view": "inbox", "change": desk.following})
    if gate and seen in (None, gate["digest"][:12]):
        desk.route["at"] = gate["digest"][:12]
        yield from draw_gate(desk, change, gate)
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
        yield from blocks.draw(desk, change)
    else:
        state = "queued to land" if change["queued"] else spoken(change["state"])
        yield banner(
            "plain",
            f"Nothing to decide here now: it is {state}.",
            to_change(change["id"], "Follow it", "a.btn"),
            onward,
        )
        yield pulls.standing(change)
