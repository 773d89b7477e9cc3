"""One change as one page that needs nothing else: no script, no link and no request."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from bobsled import __version__
from bobsled.client.transport import Client, Json
from bobsled.sdk import words
from bobsled.text import inert_log
from bobsled_dashboards import evidence, stages
from bobsled_dashboards.code import Lines, counts_of, fresh_findings
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.feed import Feed
from bobsled_dashboards.inert import Content, Html, html, markdown, tag
from bobsled_dashboards.parts import (
    author_of,
    banner,
    card,
    chip,
    controls_of,
    empty,
    labels_of,
    name_of,
    remarks_of,
    row,
    said,
    soft,
    spoken,
    spread,
    table,
)

_MOST_DIFF_LINES = 15_000
_LOG_LINES = 60
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_PAGE_STYLE = """
:root { color-scheme: light dark; }
body { margin: 0 auto; padding: 28px 20px; max-width: 1040px; }
summary { color: inherit; }
.log { max-height: none; }
@media print { :root { color-scheme: light; } tr, .item { break-inside: avoid; } }
"""


def dossier(client: Client, change: Json) -> str:
    style = Html((Path(__file__).parent / "sheet.css").read_text(encoding="utf-8") + _PAGE_STYLE)
    head = tag("head", _HEAD, tag("title", f"{change['title']} · {change['id']}"), tag("style", style))
    body = tag("body", tag("main.surface.stack", _sections(client, change)))
    return str(html(Html("<!doctype html>\n"), tag("html", head, body, lang="en")))


def _when(at: str) -> Html:
    """It is read in other places and other years."""
    return tag("time.whole", f"{datetime.fromisoformat(at).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC", datetime=at)


def _digest(value: str | None) -> Content:
    return value and tag("span.mono.breaks", value)


def _sections(client: Client, change: Json) -> Iterator[Content]:
    about = soft(f"{change['id']} · {name_of(change['repository'])} · {change['target']}")
    yield tag("header", tag("h1", change["title"]), tag("div.under", row(labels_of(change), about)))
    yield change["blocked"] and banner("bad", change["blocked"]["message"])
    yield (on_github := words.on_github(change)) and banner("waiting", map(said, on_github))
    yield _summary(change)
    yield _approvals(change)
    yield evidence.to_know(change)
    yield _artifacts(client, change)
    yield evidence.reviews(change, change["reviews"][::-1], linked=False)
    yield evidence.acceptance(change)
    yield evidence.receipts(change, change["receipts"], linked=False)
    yield _logs(client, change)
    yield _diff(client, change)
    yield _history(change)
    yield soft(
        f"Exported from the ledger by Bobsled {__version__} on ",
        _when(datetime.now(UTC).isoformat()),
        ". This page is for reading, and anyone could edit it. The proof is the committed records, which ",
        tag("code", "bobsled audit"),
        " checks in any clone.",
    )


def _summary(change: Json) -> Html:
    facts: dict[str, Content] = {
        "Started": [_when(change["created_at"]), f" by {change['creator']}"],
        "Written by": "; ".join(change["authors"]) or "nobody yet",
        "Candidate": _digest(change["candidate"]) or "none",
        "Landed as": _digest(change["landed_commit"]) or "not landed",
        "Cost": words.cost_of(change),
        "Controls": controls_of(change),
    }
    rows = (tag("tr", tag("th", name, scope="row"), tag("td", value)) for name, value in facts.items())
    return card("Summary", tag("table", tag("tbody", rows)))


def _approvals(change: Json) -> Html:
    rows = (
        (
            evidence.gate_of(a),
            [evidence.approver_of(a), a["comment"] and said(a["comment"])],
            _digest(a["digest"]),
            _when(a["at"]),
        )
        for a in change["approvals"]
    )
    unsigned = any(not approval["signed"] for approval in change["approvals"])
    about = "An approval that is not signed records a name, and does not prove who gave it." if unsigned else None
    return card("Approvals", table(("Gate", "By", "The gate's digest", "When"), rows), about=about)


def _artifacts(client: Client, change: Json) -> Iterator[Html]:
    for name, artifact in {artifact["name"]: artifact for artifact in change["artifacts"]}.items():
        text = client.call("artifact", id=change["id"], artifact=name, digest=artifact["digest"])["text"]
        about = [f"By {author_of(change, artifact)} · ", _digest(artifact["digest"])]
        yield card(f"{name}.md", markdown(text), about=about, actions=artifact["stale"] and chip("superseded", "quiet"))


def _logs(client: Client, change: Json) -> Content:
    def log(receipt: Json) -> Html:
        page = client.call("log_page", id=change["id"], source=receipt["id"])
        lines = [tag("div", inert_log(entry["text"])) for entry in page["entries"][-_LOG_LINES:]]
        cut = page["start"] or len(page["entries"]) > _LOG_LINES
        title = tag("summary", f"{receipt['id']}, {receipt['kind']} {receipt['name']} ", chip(receipt["outcome"]))
        about = soft("The end of the log " if cut else "The whole log ", _digest(receipt["output_digest"]))
        nothing = empty("The retained log is missing." if page["missing"] else "No output.")
        return tag("details.item", title, about, tag("div.log", lines) if lines else nothing)

    logged = [receipt for receipt in change["receipts"] if receipt["output_digest"] and receipt["kind"] != "review"]
    return logged and card("What the checks printed", map(log, logged))


def _diff(client: Client, change: Json) -> Html:
    first = client.call("diff_page", id=change["id"])
    starts = range(first["size"], min(first["total"], _MOST_DIFF_LINES), first["size"])
    files: dict[str, list[Json]] = {}
    counts: dict[str, Json] = {}
    for page in (first, *(client.call("diff_page", id=change["id"], start=start) for start in starts)):
        counts |= {file["path"]: file for file in page["index"]}
        for file in page["shown"]:
            files.setdefault(file["path"], []).extend(file["rows"])
    lines = Lines(Desk(Feed(client), {}, lambda form: None), fresh_findings(change))
    shown = [
        [spread(tag("span.mono", path), counts_of(counts.get(path)), name="div.file"), lines.of_file(path, rows)]
        for path, rows in files.items()
    ]
    cut = f"Only the first {_MOST_DIFF_LINES:,} of {first['total']:,} lines are here. `bobsled diff` has them all."
    notice = first["total"] > _MOST_DIFF_LINES and banner("waiting", cut)
    return card("The diff", notice, shown or empty("No difference."), actions=counts_of(first))


def _history(change: Json) -> Content:
    attempts = (
        (
            spoken(a["role"]),
            words.pair(a),
            a["family"] or "unknown",
            chip(a["outcome"]),
            _when(a["started_at"]),
            words.cost_of(a),
        )
        for a in change["attempts"]
    )
    steps = ((_when(s["at"]), stages.trigger_of(s), spoken(s["target"]), s["actor"]) for s in change["transitions"])
    return [
        card("Attempts", table(("Role", "Pair", "Family", "Outcome", "Started", "Cost"), attempts)),
        remarks_of(change),
        card("Transitions", table(("When", "Trigger", "To", "By"), steps)),
    ]
