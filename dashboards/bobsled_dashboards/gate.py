"""An open gate: all that a person needs in order to decide it, and the buttons."""

import re
from collections.abc import Iterator

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled.sdk import words
from bobsled_dashboards import comments, evidence, pulls, releases, tasks
from bobsled_dashboards.code import Lines, counts_of, diff_page, fresh_findings
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, Html, button, tag
from bobsled_dashboards.parts import ago, author_of, banner, card, choices, row, soft, spread, to_change


def draw(desk: Desk, change: Json, gate: Json) -> Iterator[Content]:
    earlier = desk.client.call("look", id=change["id"], digest=gate["digest"], record=False)["earlier"]
    at = {"id": change["id"], "gate": gate["name"], "digest": gate["digest"]}
    lines, page = (
        Lines(desk, fresh_findings(change), at if change["can_rework_to"] else None, beside_reviews=True),
        None,
    )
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


def _bar(desk: Desk, change: Json, gate: Json, page: Json | None) -> Html:
    drawn, unsent = {"id": change["id"], "digest": gate["digest"]}, len(desk.comments[change["id"], gate["name"]])
    this = drawn | {"gate": gate["name"]}
    approving = this | {"repo": change["repository"]}
    about: list[Content] = ["Digest ", tag("span.mono", gate["digest"][:12], title=gate["digest"])]
    if page and page["total"] > page["size"]:
        shown = min(page["size"], page["total"] - page["start"])
        about += [" · ", tag("span.waiting", f"{shown:,} of {page['total']:,} lines are on this page")]
    sends_back = f"Rework ({unsent})" if unsent else "Rework"
    queue = "button.btn.primary" if gate["stale"] else "button.btn"
    approval = {"pr": "Approve and land", "release": "Approve and deploy"}.get(gate["name"], "Approve")
    approve = button("button.btn.primary", approval, "approve", approving, data_key="a", data_confirm="yes")
    unseen = gate["digest"] not in desk.looked
    return spread(
        [f"For {words.deciders(gate)}", tag("div.soft.small", about, data_unseen=unseen and "yes")],
        button("button.btn.danger", "Reject", "reject", drawn, data_key="x"),
        change["can_rework_to"]
        and button("button.btn", sends_back, "rework", this | {"stages": change["can_rework_to"]}, data_key="r"),
        gate["can_queue"]
        and button(queue, "Queue", "approve", approving | {"queue": True}, data_key="q", data_confirm="yes"),
        pulls.to_decide(change) if gate["on_github"] else not gate["stale"] and approve,
        name="div.decide",
    )
