"""The shapes that every surface is made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, Html, link, message, tag
from bobsled_dashboards.jobs import Job


def spoken(name: str) -> str:
    return name.replace("_", " ")


def chip(word: str, tone: str | None = None) -> Html:
    return tag(f"span.chip.{tone or words.tone_of(word)}", spoken(word))


def simulated(item: Json) -> Html | None:
    return chip("simulated", "simulated") if item["simulated"] else None


def soft(*content: Content) -> Html:
    return tag("div.soft.small", *content)


def row(*content: Content) -> Html:
    return tag("div.row", *content)


def spread(first: Content, *last: Content, name: str = "div") -> Html:
    return tag(f"{name}.spread", tag("div", first), row(*last))


def title(text: Content, about: Content = None, *actions: Content) -> Html:
    return spread([tag("h1", text), about and tag("div.soft.under", about)], *actions, name="header")


def card(heading: Content, *body: Content, about: Content = None, actions: Content = None) -> Html:
    return tag("section.card", spread([tag("h2", heading), about and soft(about)], actions, name="header"), *body)


def said(content: Content, name: str = "div") -> Html:
    return tag(f"{name}.said", message(content) if type(content) is str else content)


def banner(tone: str, content: Content, *actions: Content) -> Html:
    return tag(f"div.banner.{tone}", spread(said(content), *actions), role="alert" if tone == "bad" else "status")


def empty(content: Content) -> Html:
    return said(content, "div.empty")


def unless_running(job: Job, doing: str, start: Html) -> Html:
    return chip(doing) if job.running else start


def problem_of(job: Job) -> Html | None:
    return said(job.problem, "div.item.bad") if job.problem else None


def ledger_warning(problem: str | None) -> Html | None:
    told = f"{problem} Nothing is recorded until it is settled: run `bobsled ledger verify`."
    return banner("bad", told) if problem else None


def table(headers: Sequence[str], rows: Iterable[Sequence[Content]], when_empty: str = "None yet.") -> Html:
    body = [tag("tr", (tag("td", cell) for cell in cells)) for cells in rows]
    head = tag("thead", tag("tr", (tag("th", header, scope="col") for header in headers)))
    return tag("div.scrolls", tag("table", head, tag("tbody", body))) if body else empty(when_empty)


def choices(name: str, options: Iterable[tuple[Content, Mapping[str, object], bool]]) -> list[Html]:
    """Links of which one is current."""
    return [link(name, label, route, aria_current=current and "page") for label, route, current in options]


def pager(page: Json, at: Callable[[int], Mapping[str, object]], unit: str) -> Html | None:
    """For a `page` with a `start`, a `size` and a `total`."""
    start, size, total = page["start"], page["size"], page["total"]
    if total <= size:
        return None
    earlier = {"First": 0, "Previous": max(start - size, 0)} if start else {}
    later = {"Next": start + size, "Last": (total - 1) // size * size} if start + size < total else {}
    links = (link("a.btn.small", label, at(offset)) for label, offset in (earlier | later).items())
    return spread(soft(f"{start + 1:,} to {min(start + size, total):,} of {total:,} {unit}"), links, name="div.padded")


def moment(at: str) -> Html:
    local = datetime.fromisoformat(at).astimezone()
    return tag("time.whole", f"{local:%d %b %H:%M:%S}", datetime=at)


def ago(at: str) -> Html:
    return tag("time.whole", words.duration(at), datetime=at, title=f"{datetime.fromisoformat(at).astimezone():%c}")


def name_of(repository_path: str) -> str:
    return PurePath(repository_path).name


def state_of(change: Json) -> Html:
    if block := change["blocked"]:
        return chip("question") if block["reason"] == "question" else chip(f"blocked: {block['reason']}", "bad")
    if gate := change["gate"]:
        return chip(f"{gate['name']} gate", "waiting")
    if change["waits_for"] and change["state"] != "cancelled":
        return chip("waits for another")
    return chip("queued to land" if change["queued"] else change["state"])


def health_of(probe: Json) -> Html:
    """A runner that no route names is nothing to worry about."""
    health = words.health_of(probe)
    return tag(
        "span",
        chip(health, "good" if probe["ready"] else "bad" if probe["routed"] else "quiet"),
        title=probe["problem"],
    )


def labels_of(change: Json) -> list[Html | None]:
    return [state_of(change), chip(f"{change['risk']} risk", words.tone_of(change["risk"])), simulated(change)]


def author_of(change: Json, artifact: Json) -> str:
    attempt = next((a for a in change["attempts"] if a["id"] == artifact["attempt_id"]), None)
    return words.pair(attempt) if attempt else str(artifact["person"])


def controls_of(change: Json) -> Html:
    return row(tag("span.whole.small", spoken(name), " ", chip(label)) for name, label in change["controls"].items())


def remarks_of(change: Json) -> Html | None:
    items = [spread(tag("div.said", c["text"]), soft(c["person"]), name="div.item") for c in change["comments"]]
    return card("What people said", items) if items else None


def to_change(change_id: str, content: Content, name: str = "a", **route: object) -> Html:
    return link(name, content, {"view": "change", "change": change_id, **route})


def chosen_repository(desk: Desk) -> tuple[Json | None, Html | None]:
    """The repository that a surface is about, and links to the others."""
    repositories = desk.client.call("repo_list")["repositories"]
    chosen = next((r for r in repositories if r["id"] == desk.route.get("repo")), next(iter(repositories), None))
    options = ((name_of(r["path"]), {"view": desk.route["view"], "repo": r["id"]}, r is chosen) for r in repositories)
    return chosen, row(choices("a.pill", options)) if len(repositories) > 1 else None
