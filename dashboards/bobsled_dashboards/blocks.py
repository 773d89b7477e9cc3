"""A blocked change: why, and the ways on."""

from collections.abc import Iterator

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards import comments, evidence, pulls
from bobsled_dashboards.code import Lines, diff_page, fresh_findings
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, Html, button, tag
from bobsled_dashboards.parts import card, row, said, to_change
from bobsled_dashboards.remedies import cause_of
from bobsled_dashboards.stages import place_of

_RESUMING = {"question": "Answer", "landed_unverified": "Go on, with this on record"}
_WAIVERS_SHOWN = 6


def draw(desk: Desk, change: Json) -> Iterator[Content]:
    yield why(change)
    yield pulls.standing(change)
    yield evidence.standing(change)
    if not change["candidate"]:
        return
    at, about = None, None
    if change["can_review"]:
        review = {"name": comments.REVIEW, "digest": change["candidate"]}
        comments.reattach(desk, change, review)
        yield comments.outdated(desk, change, review)
        at = {"id": change["id"], "gate": review["name"], "digest": review["digest"]}
        about = "Click a line's number to add a finding to your review."
    lines = Lines(desk, fresh_findings(change), at, beside_reviews=True)
    yield card("The diff", lines.of_page(diff_page(desk, change["id"])), about=about)


def why(change: Json) -> Html:
    block = change["blocked"]
    heading = "The agent asks" if block["reason"] == "question" else f"Blocked {place_of(change)}"
    output = bool(change["attempts"] or change["receipts"]) and to_change(change["id"], "Its output", tab="output")
    body = (tag("h2", heading, words.of_task(change)), said(cause_of(block)), row(ways_on(change), output))
    return tag(
        "div.banner" if block["reason"] in ("question", "quota") else "div.banner.bad", tag("div.stack.tight", body)
    )


def ways_on(change: Json) -> list[Html]:
    """The buttons for a blocked change, the likeliest first."""
    block, this = change["blocked"], {"id": change["id"]}
    ways: list[tuple[str, str, Json]] = [(_RESUMING.get(block["reason"], "Resume"), "resume", {"block": block})]
    if block["reason"] == "untrusted":
        ways.insert(0, ("Review and trust", "trust_for", {}))
    if change["can_review"]:
        ways.insert(
            block["reason"] not in ("independence", "review"),
            ("Review it yourself", "review", {"commit": change["candidate"]}),
        )
    for name, status in change["checks"].items():
        if status == "target_broken":
            ways.append((f"This change fixes {name}", "resume", {"block": block, "fixes": name}))
    waivers = [(f"Waive {what.replace(':', ' ')}", "waive", {"what": what}) for what in change["can_waive"]]
    ways += waivers[:_WAIVERS_SHOWN]
    if change["can_rework_to"] and block["reason"] != "question":
        ways.append(("Rework", "rework", {"digest": None, "stages": change["can_rework_to"]}))
    shown = pulls.ways_on(change)
    shown += [
        button(
            "button.btn" if position else "button.btn.primary", label, act, this | given, data_key=not position and "a"
        )
        for position, (label, act, given) in enumerate(ways, len(shown))
    ]
    if more := [button("button.btn", label, act, this | given) for label, act, given in waivers[_WAIVERS_SHOWN:]]:
        shown.append(tag("details", tag("summary", f"{len(more)} more to waive"), row(more)))
    return shown
