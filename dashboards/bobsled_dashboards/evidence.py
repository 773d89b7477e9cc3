"""Receipts, reviews side by side, and what else a code owner should know."""

import shlex
from collections import Counter
from urllib.parse import urlencode

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards.code import finding
from bobsled_dashboards.inert import Content, Html, tag
from bobsled_dashboards.parts import (
    banner,
    card,
    chip,
    moment,
    row,
    said,
    simulated,
    soft,
    spoken,
    spread,
    table,
    to_change,
)

DOSSIER = "/dossier"


def receipts(change: Json, listed: list[Json], *, linked: bool = True) -> Html:
    runs: Counter[tuple[str, ...]] = Counter()

    def cells(receipt: Json) -> tuple[Content, ...]:
        same = tuple(receipt[key] for key in ("kind", "name", "subject", "task_id", "tree", "base"))
        runs[same] += 1
        notes = (
            runs[same] > 1 and chip(f"run {runs[same]}", "plain"),
            receipt["subject"] != "candidate" and chip(f"on {receipt['ran_on']}", "plain"),
            receipt["stale"] and chip("stale"),
            simulated(receipt),
            *(chip(f"emulated {name}", "simulated") for name in receipt["emulated"]),
        )
        has_log = linked and receipt["log"] and receipt["kind"] != "review"
        return (
            [
                f"{receipt['kind']} {spoken(receipt['name'])}",
                soft(tag("span.mono.breaks", shlex.join(receipt["argv"]))),
            ],
            row(chip("flaky" if receipt["flaky"] else receipt["outcome"]), *notes),
            tag("span.mono.whole", f"{receipt['tree'][:8]} on {receipt['base'][:8]}"),
            words.duration(receipt["started_at"], receipt["ended_at"]),
            has_log and to_change(change["id"], "Log", tab="output", log=receipt["id"]),
        )

    return card("Receipts", table(("What", "Outcome", "Content on base", "Time", ""), map(cells, listed)))


def reviews(change: Json, listed: list[Json], *, linked: bool = True) -> Content:
    verdicts = {review["verdict"] for review in listed if not review["stale"]}
    disagree = len(verdicts) > 1 and banner("waiting", "The reviewers disagree. Both are shown in full.")
    return listed and [disagree, tag("div.side-by-side", (_review(change, review, linked) for review in listed))]


def _review(change: Json, review: Json, linked: bool) -> Html:
    def place(item: Json) -> Html | None:
        if not linked:
            return tag("span.mono", words.place_of(item))
        where = {"tab": "diff", "path": item["path"], "line": item["line"]}
        return to_change(change["id"], words.place_of(item), "a.mono", **where) if item["path"] else None

    # When every attempt is simulated, the label under the change's title has said it.
    goes_unsaid = {"simulated"} if all(attempt["simulated"] for attempt in change["attempts"]) else set()
    named = (label for label in words.review_labels(review) if label not in goes_unsaid)
    labels = (chip(label, "simulated" if label == "simulated" else None) for label in named)
    summary = tag("div.padded.stack.tight", row(soft(review["reviewer"]), labels), said(review["summary"]))
    findings = (tag("div.item", finding(f, place(f))) for f in change["findings"] if f["review_id"] == review["id"])
    return card(spoken(review["role"]).capitalize(), summary, findings, actions=chip(review["verdict"]))


def to_know(change: Json) -> Html | None:
    """What neither the diff nor the receipts make plain."""
    items = [
        *((title, listed) for title, listed in words.not_plain_from_the_diff(change)),
        *((f"{w['person']} waived {w['kind']} {w['name']}", [w["reason"]]) for w in change["waivers"]),
        *words.notes(change),
    ]
    shown = [tag("div.item", heading, (soft(tag("span.said", line)) for line in listed)) for heading, listed in items]
    return card("Also know", shown) if shown else None


def acceptance(change: Json) -> Html | None:
    if not (assessment := change["assessment"]):
        return None
    rows = (
        spread(
            c["acceptance"],
            chip(f"shown by {c['receipt']}", "good") if c["met"] else chip("not shown", "waiting"),
            name="div.item",
        )
        for c in assessment["criteria"]
    )
    problem = assessment["problem"] and tag("div.item.soft.said", assessment["problem"])
    return card("Acceptance criteria", rows, problem, actions=chip("advisory"))


def standing(change: Json) -> list[Content]:
    """The evidence that the pr gate's digest covers."""
    current = [receipt for receipt in change["receipts"] if not receipt["stale"] and receipt["kind"] != "review"]
    return [
        to_know(change),
        current and receipts(change, current),
        reviews(change, words.standing_reviews(change)),
        acceptance(change),
    ]


def gate_of(approval: Json) -> Html:
    labels = (("void", "quiet", "stale"), ("queued", None, "queued"), ("signed", "good", "signed"))
    return row(approval["gate"], (chip(word, tone) for word, tone, key in labels if approval[key]))


def approver_of(approval: Json) -> Content:
    seat = f"owner of policy {approval['policy']}" if approval["policy"] else spoken(approval["role"])
    return [approval["actor"], soft(seat)]


def download(change: Json) -> Html:
    address = f"{DOSSIER}?{urlencode({'change': change['id']})}"
    about = soft("Everything here, with the artifacts and the diff, as one file to keep or send.")
    return spread(about, tag("a.btn.small", "Download the dossier", href=address, download=f"{change['id']}.html"))


def approvals(change: Json) -> Html:
    rows = (
        (
            gate_of(a),
            approver_of(a),
            tag("span.mono", a["digest"][:12], title=a["digest"]),
            moment(a["at"]),
        )
        for a in change["approvals"]
    )
    return card("Approvals", table(("Gate", "By", "Digest", "When"), rows))
