"""Mission Control: what needs me, first; then everything else."""

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards import starting
from bobsled_dashboards.desk import Action, Desk
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import (
    ago,
    card,
    chip,
    choices,
    empty,
    health_of,
    ledger_warning,
    name_of,
    pager,
    row,
    said,
    simulated,
    soft,
    spread,
    state_of,
    table,
    title,
    to_change,
)  # fmt: skip
from bobsled_dashboards.remedies import cause_of

_NEEDS_SHOWN, _PAGE = 5, 25


def draw(desk: Desk) -> Content:
    ended, start = desk.route.get("list") == "ended", desk.number("from") or 0
    overview = desk.client.work("overview", ended=ended, offset=start, limit=_PAGE)
    trusted = [r for r in overview["repositories"] if r["trusted"] and not _has_lapsed(r)]
    lapsed = list(filter(_has_lapsed, overview["repositories"]))
    alarms = desk.client.call("alarms")["alarms"]
    actions = (
        desk.may_ask_to_notify and button("button.btn", "Turn on notifications", "ask_to_notify"),
        button("button.btn", "Register a repository", starting.register.__name__),
        bool(trusted) and button("button.btn.primary", "New change", starting.new_change.__name__, data_key="n"),
    )
    if overview["begun"]:
        main: Content = [_needs_me(desk, alarms, lapsed), _changes(overview, ended, start)]
    else:
        main = [
            bool(lapsed or alarms) and _needs_me(desk, alarms, lapsed),
            _first_steps(overview["repositories"], trusted),
        ]
    side = [_repositories(overview), _runners(desk, trusted), _news(overview)]
    return [
        title("Mission Control", None, overview["begun"] and actions),
        ledger_warning(overview["ledger_problem"]),
        tag("div.split", tag("div.stack", main), tag("div.stack", side)),
    ]


def _has_lapsed(repository: Json) -> bool:
    return bool(repository["obstacle"]) and repository["obstacle"]["code"] == "untrusted"


def _first_steps(repositories: list[Json], trusted: list[Json]) -> Html:
    latest = {"repo": repositories[-1]["path"]} if repositories else {}
    steps: tuple[tuple[str, str, Action, Json], ...] = (
        ("Register a repository", "A Git repository on this machine, with at least one commit.", starting.register, {}),
        (
            "Set it up and trust it",
            "Say which checks prove a change, and which agents do the work.",
            starting.set_up,
            latest,
        ),
        (
            "Start a change",
            "State an intent. You approve it, the spec, the plan and the verified result.",
            starting.new_change,
            {},
        ),
    )
    reached = bool(repositories) + bool(trusted)
    items = (
        tag(
            "div.item.step",
            tag("span.good", "✓") if number < reached else tag("span", number + 1),
            tag("div", tag("h3", label), tag("div.soft", about)),
            number == reached and button("button.btn.primary", label, act.__name__, dict(given)),
        )
        for number, (label, about, act, given) in enumerate(steps)
    )
    note = tag(
        "div.item.soft",
        "To look around first, with a simulated agent and no key, run ",
        tag("code", "bobsled demo"),
        ".",
    )
    return card("Three steps to your first governed change", items, note)


def _needs_me(desk: Desk, alarms: list[Json], lapsed: list[Json]) -> Html:
    waiting = desk.client.call("waiting", limit=_NEEDS_SHOWN)
    more = waiting["total"] > _NEEDS_SHOWN and link("a.small", f"All {waiting['total']:,}", {"view": "inbox"})
    needs = [*map(_alarm, alarms), *map(_need_for_trust, lapsed), *map(_need, waiting["changes"])]
    return card("Needs you", needs or empty("Nothing waits for you."), actions=more)


def _alarm(alarm: Json) -> Html:
    tab = "bands" if alarm["kind"] == "incident" else "deploys"
    route = {"view": "operations", "repo": alarm["repository_id"], "tab": tab, "incident": alarm.get("incident")}
    look = link("a.btn.small", "Look", route)
    return spread(
        [tag("h3", alarm["said"]), soft(name_of(alarm["path"]))], chip(alarm["kind"], "bad"), look, name="div.item"
    )


def _need_for_trust(repository: Json) -> Html:
    about = [
        tag("h3", f"The settings of {name_of(repository['path'])} have changed"),
        soft("Its changes cannot go on until you trust them again."),
    ]
    read = button("button.btn.small", "Read and trust", starting.set_up.__name__, {"repo": repository["path"]})
    return spread(about, chip("needs trust", "waiting"), read, name="div.item")


def _need(change: Json) -> Html:
    block = change["blocked"]
    about = block and said(cause_of(block), "div.clipped.small")
    where = soft(name_of(change["repository"]), " · waiting ", ago(change["waiting_since"]))
    risk = change["risk"] == "high" and chip("high risk", "bad")
    first = spread([tag("h3", change["title"]), where], state_of(change), risk, simulated(change))
    return link("a.item", tag("div.stack.tight", first, about), {"view": "inbox", "change": change["id"]})


def _changes(overview: Json, ended: bool, start: int) -> Html:
    lists = (
        (f"{label} {overview[key]:,}", {"list": key}, ended == (key == "ended"))
        for key, label in (("live", "Active"), ("ended", "Ended"))
    )
    rows = (
        (
            [tag("div.breaks", to_change(c["id"], c["title"])), soft(name_of(c["repository"]), " ", simulated(c))],
            state_of(c),
            chip(c["risk"]),
            tag("span.soft" if c["cost_usd"] is None else "span", words.cost_of(c)),
            ago(c["created_at"]),
        )
        for c in overview["changes"]
    )
    page = {"start": start, "size": _PAGE, "total": overview["ended" if ended else "live"]}
    return card(
        "Changes",
        table(("Change", "Stage", "Risk", "Cost", "Age"), rows, "None has ended." if ended else "No change is active."),
        pager(page, lambda offset: {"list": "ended" if ended else "live", "from": offset}, "changes"),
        actions=choices("a.pill", lists),
    )


def _repositories(overview: Json) -> Html:
    def item(repository: Json) -> Html:
        this, name, obstacle = {"repo": repository["path"]}, name_of(repository["path"]), repository["obstacle"]
        state, label, act = soft(f"{repository['live']} active"), "Settings", starting.show_settings
        if not repository["trusted"]:
            state, label, act = row(chip("not trusted", "waiting")), "Set up", starting.set_up
        elif _has_lapsed(repository):
            state, label, act = row(state, chip("needs trust", "waiting")), "Trust", starting.set_up
        elif obstacle:
            state = row(state, tag("span", chip("config not usable", "bad"), title=obstacle["message"]))
        doctor = link("a", name, {"view": "operations", "repo": repository["id"], "tab": "doctor"})
        return spread(
            [tag("span", doctor, title=repository["path"]), state],
            button("button.btn.small", label, act.__name__, this),
            button("button.btn.small", "Remove", starting.remove.__name__, this, aria_label=f"Remove {name}"),
            name="div.item",
        )

    return card("Repositories", list(map(item, overview["repositories"])) or empty("None is registered."))


def _runners(desk: Desk, trusted: list[Json]) -> Html:
    probes = desk.feed.probes(trusted[0]["path"] if trusted else None)
    if not isinstance(probes, list):
        return card("Runners", empty(probes or "Probing…"))
    items = (
        spread([p["name"], " ", simulated(p)], health_of(p), name="div.item")
        for p in sorted(probes, key=lambda probe: not probe["ready"])
    )
    whose = f" in {name_of(trusted[0]['path'])}" * (len(trusted) > 1) if trusted else ""
    return card(f"Runners{whose}", items, actions=link("a.small", "Details", {"view": "routing"}))


def _news(overview: Json) -> Html:
    def item(news: Json) -> Html:
        subject = news["change_id"] and [to_change(news["change_id"], news["title"]), " "]
        return spread(tag("div.small", subject, news["said"]), soft(ago(news["at"])), name="div.item")

    return card("Recent events", list(map(item, overview["news"][:8])) or empty("Nothing has happened yet."))
