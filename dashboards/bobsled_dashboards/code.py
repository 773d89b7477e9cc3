"""Diffs, artifacts' lines and logs, with findings and comments at their lines."""

from collections.abc import Iterator
from dataclasses import dataclass

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled.text import inert_log
from bobsled_dashboards import comments
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, Html, button, highlighted, link, markdown, tag
from bobsled_dashboards.parts import banner, card, chip, choices, empty, pager, row, said, soft, spread

_KINDS = {"+": "added", "-": "removed", "@": "aside", " ": "kept", "": "source"}
_LINES_A_PAGE = 300
_LONGEST_LINE = 5000


def finding(item: Json, place: Content = None) -> Html:
    fate = words.fate_of(item)
    head = row(chip(item["severity"]), fate and chip(fate), place, soft(f"{item['id']} · {item['reviewer']}"))
    return tag("div.stack.tight", head, said(item["message"]))


def fresh_findings(change: Json) -> list[Json]:
    return [item for item in change["findings"] if not item["stale"]]


@dataclass(frozen=True)
class Lines:
    """With a gate (its change's `id`, its name as `gate`, its `digest`), each line's number is a button to comment."""

    desk: Desk
    findings: list[Json]
    at: Json | None = None
    beside_reviews: bool = False
    """The page shows the reviews too, so findings with no place in the diff need no list here."""

    def of_file(self, path: str, rows: list[Json]) -> Iterator[Html]:
        code = highlighted(path, ["" if r["kind"] == "@" else r["text"] for r in rows])
        wanted = self.desk.number("line") if self.desk.route.get("path") == path else None
        numbers = {r["new"] for r in rows}
        findings = [item for item in self.findings if item["path"] == path]
        yield from (
            tag("div.remark.banner", finding(f, soft(words.place_of(f)))) for f in findings if f["line"] not in numbers
        )
        first = True
        for line, text in zip(rows, code, strict=True):
            old, new = (tag("span", line[side]) for side in ("old", "new"))
            if self.at and line["kind"] != "@":
                number = self._number(path, line, takes_tab=first)
                old, new, first = (number, new, False) if line["kind"] == "-" else (old, number, False)
            sign, shown = ("", line["text"]) if line["kind"] == "@" else (line["kind"], text)
            is_wanted = wanted is not None and line["new"] == wanted
            yield tag(
                f"div.line.{_KINDS[line['kind']]}",
                old,
                new,
                tag("span", sign),
                tag("span", shown),
                data_wanted=is_wanted and "line",
            )
            yield from (
                tag("div.remark.banner", finding(f)) for f in findings if line["new"] and f["line"] == line["new"]
            )
            yield from self._comments(path, line)

    def _number(self, path: str, line: Json, *, takes_tab: bool) -> Html:
        number, removed = line["new"] or line["old"], line["kind"] == "-"
        given = {"path": path, "line": number, "quote": line["text"][: comments.QUOTED], "removed": removed}
        label = f"Comment on {'removed ' * removed}line {number}"
        order = None if takes_tab else "-1"
        return button("button", number, "comment", (self.at or {}) | given, aria_label=label, tabindex=order)

    def _comments(self, path: str, line: Json) -> Iterator[Html]:
        if not self.at:
            return
        here = (path, line["new"] or line["old"], line["kind"] == "-")
        for note in self.desk.comments[self.at["id"], self.at["gate"]]:
            if (note["path"], note["line"], note["removed"]) == here and not note["outdated"]:
                drop = comments.remove_button(self.at["id"], self.at["gate"], note)
                severity = note.get("severity")
                what = (
                    f"Your {severity} finding, sent with your review"
                    if severity
                    else "Your comment, sent with the rework"
                )
                yield tag("div.remark", banner("plain", [soft(what), note["text"]], drop))

    def of_page(self, page: Json) -> Content:
        """One page of a diff, by file."""
        counts = {file["path"]: file for file in page["index"]}
        files = (
            [
                spread(tag("span.mono", file["path"]), counts_of(counts.get(file["path"])), name="div.file"),
                self.of_file(file["path"], file["rows"]),
            ]
            for file in page["shown"]
        )
        paging = pager(page, lambda start: self.desk.here(**{"from": start, "path": None, "line": None}), "lines")
        body = [self._index(page), paging, files, paging] if page["total"] else empty("No difference.")
        return [self._elsewhere(page), body]

    def _elsewhere(self, page: Json) -> Html | None:
        shown = {file["path"] for file in page["shown"]}
        rest = [item for item in self.findings if item["path"] not in shown]
        if self.beside_reviews or not rest:
            return None
        heading = "Findings outside the diff" if page["total"] <= page["size"] else "Findings outside this page"
        listed = (tag("div.banner", finding(item, soft(words.place_of(item)))) for item in rest)
        return tag("div.padded.stack.tight", tag("h3", heading), listed)

    def _index(self, page: Json) -> Html | None:
        if page["total"] <= page["size"]:
            return None
        shown = {file["path"] for file in page["shown"]}
        files = ((f["path"], self.desk.here(path=f["path"], line=None), f["path"] in shown) for f in page["index"])
        rest = page["files"] - len(page["index"])
        return tag("div.padded", row(choices("a.pill.mono", files), rest > 0 and soft(f"and {rest:,} more files")))

    def of_text(self, path: str, text: str, *, as_lines: bool) -> Content:
        """An artifact, rendered or line by line."""
        lines = text.removesuffix("\n").split("\n")
        if not as_lines:
            return markdown(text)
        start = min(self.desk.number("from") or 0, len(lines) - 1)
        shown = enumerate(lines[start : start + _LINES_A_PAGE], start + 1)
        rows = [{"kind": "", "old": None, "new": number, "text": line} for number, line in shown]
        page = {"start": start, "size": _LINES_A_PAGE, "total": len(lines)}
        return [self.of_file(path, rows), pager(page, lambda offset: self.desk.here(**{"from": offset}), "lines")]


def counts_of(file: Json | None) -> Content:
    return file and [
        tag("span.good.small", f"+{file['added']:,}"),
        tag("span.bad.small", f"\N{MINUS SIGN}{file['removed']:,}"),
    ]


def diff_page(desk: Desk, change_id: str, since: str | None = None) -> Json:
    where = {"start": desk.number("from") or 0, "path": desk.route.get("path"), "line": desk.number("line")}
    return desk.client.call("diff_page", id=change_id, since=since, **where)


def output(desk: Desk, change: Json) -> Html:
    """One attempt's events or one check's log, beside the list of them all."""
    page = desk.client.call("log_page", id=change["id"], source=desk.route.get("log"), start=desk.number("from"))
    if page["source"] is None:
        return card("Output", empty("Nothing has run yet."))
    desk.polling = page["live"]
    sources = (
        link(
            "a.item.small",
            s["title"].replace("_", " "),
            desk.here(log=s["source"], **{"from": None}),
            aria_current=s["source"] == page["source"] and "page",
        )
        for s in reversed(page["sources"])
    )
    nothing = "The retained log is missing. Run `bobsled ledger verify`." if page["missing"] else "No output."
    body = tag(
        "div.log",
        map(_entry, page["entries"]),
        data_follow="from" not in desk.route and "end",
        tabindex="0",
        role="log",
    )
    heading = next(source["title"] for source in page["sources"] if source["source"] == page["source"])
    paging = pager(page, lambda start: desk.here(log=page["source"], **{"from": start}), "bytes")
    shown = card(
        heading.replace("_", " "),
        body if page["entries"] else empty(nothing),
        paging,
        actions=page["live"] and chip("live", "good"),
    )
    return tag("div.split.list-first", tag("nav.card", sources, aria_label="Logs"), shown)


def _entry(entry: Json) -> Html:
    text = inert_log(entry["text"])
    text = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}… (`bobsled logs` has the whole line)"
    if entry["type"] == "output":
        return tag("div", text)
    return tag(
        "div.event", tag("span.bad" if entry["type"] == "error" else "span.soft", entry["type"]), tag("span", text)
    )
