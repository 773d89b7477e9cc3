"""Routing: each role's pair, its stand-ins and the budgets, with what is known of each."""

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled.sdk import words
from bobsled_dashboards import route_editing as editing
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import (
    banner,
    card,
    chip,
    chosen_repository,
    empty,
    health_of,
    name_of,
    row,
    said,
    simulated,
    soft,
    spoken,
    spread,
    table,
    title,
)  # fmt: skip
from bobsled_dashboards.remedies import for_a_page

_STAND_INS = {"fallbacks": "fallback", "escalate_to": "if checks fail"}


def needs_a_repository(heading: str) -> Content:
    first = link("a", "Register one in Mission Control", {"view": "mission"})
    return [
        title(heading),
        tag("div.card", empty(["This belongs to a repository, and there is none yet. ", first, "."])),
    ]


def not_ready(error: BobsledError, repository: Json) -> Html:
    if error.code not in ("untrusted", "no_config", "config"):
        raise error
    settle = button("button.btn.primary", "Set up and trust", "set_up", {"repo": repository["path"]})
    return banner("waiting", for_a_page(error.message), error.code != "config" and settle)


def draw(desk: Desk) -> Content:
    repository, others = chosen_repository(desk)
    if repository is None:
        return [needs_a_repository("Routing"), _runners(desk, None)]
    repo = repository["path"]
    heading = title("Routing", f"Who does each role in {name_of(repo)}, and what they may spend.", others)
    try:
        saved = desk.client.work("routing", repo=repo)
    except BobsledError as error:
        return [heading, not_ready(error, repository)]
    found, unsaved = _draft(desk, repo, saved)
    add = button("button.btn.small", "Edit another role", editing.pick_role.__name__, {"repo": repo})
    rows = (_route(repo, risks, route, saved) for risks, route in words.by_likeness(found["routes"]))
    budgets = _budgets(repo, found["budgets"], saved["budgets"])
    return [
        heading,
        unsaved or tag("div", hidden="hidden"),
        card("Routes", table(("Role", "Pair", "Stand-ins", "Measured here", ""), rows), actions=add),
        tag("div.side-by-side", card("Independence", editing.independence(found)), budgets),
        _runners(desk, repo),
    ]


def _draft(desk: Desk, repo: str, saved: Json) -> tuple[Json, Html | None]:
    """The routing to show, and what to say of any unsaved edits."""
    if not (draft := desk.drafts[repo]):
        return saved, None
    discard = button("button.btn", "Discard", editing.discard_routing.__name__, {"repo": repo})
    try:
        found = editing.with_draft(desk, repo)
    except BobsledError as error:
        told = "Your unsaved edits no longer fit the config, which is shown without them. Edit again, or discard them."
        return saved, banner("bad", f"{told}\nWith them: {error.message}", discard)
    if draft["policy"] != found["policy"]:
        given = {"repo": repo, "policy": found["policy"]}
        keep = button("button.btn.primary", "Keep my edits", editing.carry_routing_over.__name__, given)
        told = "The config changed while you were editing. What your unsaved edits would now replace is marked below."
        return found, banner("waiting", told, discard, keep)
    save = button("button.btn.primary", "Save", editing.save_routing.__name__, {"repo": repo})
    told = "You have unsaved edits. Saving makes a config change, which you then approve."
    return found, banner("plain", told, discard, save)


def _edited(old: str, new: str) -> Html | None:
    return row(chip("unsaved", "waiting"), tag("span.small.breaks", f"{old} → {new}")) if old != new else None


def _named(pairs: list[Json]) -> str:
    return ", ".join(f"{pair['runner']}/{pair['model']}" for pair in pairs if pair["runner"]) or "none"


def _pair(pair: Json) -> Html:
    unusable = pair["problem"] and tag("span", chip("not usable", "bad"), title=pair["problem"])
    return row(tag("span.breaks", f"{pair['runner']}/{pair['model']}"), simulated(pair), unusable)


def _route(repo: str, risks: str, route: Json, saved: Json) -> tuple[Content, ...]:
    role = [tag("span.whole", spoken(route["role"])), risks != "any" and soft(f"{risks} risk")]
    given: Json = {
        "repo": repo,
        "role": route["role"],
        "risk": route["risk"] if ".by_risk." in route.get("source", "") else None,
    }
    change = button(
        "button.btn.small", "Edit", editing.edit_route.__name__, given, aria_label=f"Edit {spoken(route['role'])}"
    )
    if route["runner"] is None:
        return role, chip("no route", "bad"), None, None, change
    about = soft(f"{route['family'] or 'unknown'} family · {spoken(route['profile'])} · {route['source']}")
    stand_ins = [row(soft(why), _pair(p)) for key, why in _STAND_INS.items() for p in route[key]]
    # A row stands for several risks, which may have differed before the edit.
    before = [
        r for r in saved["routes"] if r["role"] == route["role"] and (risks == "any" or r["risk"] in risks.split(", "))
    ] or [{"runner": None}]
    new_pair = dict.fromkeys(_edited(_named([old]), _named([route])) for old in before)
    new_stand_ins = dict.fromkeys(
        _edited(f"{why}: {_named(old.get(key, []))}", f"{why}: {_named(route[key])}")
        for key, why in _STAND_INS.items()
        for old in before
    )
    return (
        role,
        [_pair(route), about, new_pair],
        [stand_ins or tag("span.soft", "none"), new_stand_ins],
        editing.measured(route["role"], route, saved["results"]),
        change,
    )


def _budgets(repo: str, budgets: Json, saved: Json) -> Html:
    def amount(key: str) -> Content:
        new = f"{budgets[key]:,.10g}"
        return _edited(f"{saved[key]:,.10g}", new) or new

    rows = ((label, *(amount(f"{scope}_{unit}") for scope in editing.SCOPES)) for unit, label in editing.UNITS.items())
    change = button(
        "button.btn.small", "Edit", editing.edit_budgets.__name__, {"repo": repo}, aria_label="Edit budgets"
    )
    limits = row(amount("max_rework_rounds"), " rework rounds; ", amount("max_parallel"), " attempts at once.")
    more = tag("div.padded", soft(limits))
    return card("Budgets", table(("", *(f"Each {scope}" for scope in editing.SCOPES)), rows), more, actions=change)


@action
def probe_again(desk: Desk) -> None:
    desk.feed.forget_probes()


def _runners(desk: Desk, repo: str | None) -> Html:
    probes, again = desk.feed.probes(repo), button("button.btn.small", "Probe again", probe_again.__name__)
    if not isinstance(probes, list):
        return card("Runners", empty(probes or "Probing…"), actions=again)

    def item(probe: Json) -> Html:
        facts = (
            probe["version"],
            words.sign_in_of(probe),
            ", ".join(map(spoken, probe["profiles"])),
            f"trial: {words.last_trial_of(probe)}",
        )
        why = (
            f"Until {probe['paused']['until'][:19]} UTC. {probe['paused']['cause']}"
            if probe["paused"]
            else probe["problem"]
        )
        untested = probe["version"] and probe["tested"] is False and chip("untested version", "waiting")
        about = [tag("h3", probe["name"]), soft(" · ".join(filter(None, facts))), why and said(why, "div.small")]
        about += [
            said(f"{model} is paused until {pause['until'][:19]} UTC. {pause['cause']}", "div.small")
            for model, pause in probe["paused_models"].items()
        ]
        return spread(about, simulated(probe), untested, health_of(probe), name="div.item")

    return card("Runners", map(item, sorted(probes, key=lambda probe: not probe["ready"])), actions=again)
