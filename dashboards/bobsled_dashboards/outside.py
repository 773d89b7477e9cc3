"""Two sections of Operations: grants with GitHub's protection, and the journal of effects."""

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled.sdk.github_words import protection_rows
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import ago, card, chip, empty, row, said, simulated, soft, table, to_change
from bobsled_dashboards.pulls import to_github

_ALLOWS = {
    "push": "Push branches, open and close pull requests, and comment on issues.",
    "merge": "Merge a pull request once a code owner has approved it and its checks have passed.",
    "release": "Tag a landed change and publish a release, when asked to.",
}
_OUTCOMES = {"It happened": "completed", "It did not happen": "absent", "It ran, and failed": "failed"}


@action
def give_grant(desk: Desk, repo: str, capability: str) -> None:
    def send(_: Values) -> None:
        desk.client.work("grant", repo=repo, capabilities=[capability])
        desk.notice = f"Granted: {capability}"

    lasts = "It lapses when the policy, the checks or the environment change, and anyone can revoke it."
    desk.ask(Form("Give a grant", "Grant", send, about=[tag("p", _ALLOWS[capability]), tag("p.soft", lasts)]))


@action
def revoke_grant(desk: Desk, repo: str, name: str) -> None:
    desk.client.call("revoke", repo=repo, names=[name])
    desk.notice = f"Revoked: {name}"


@action
def run_preflight(desk: Desk, repo: str) -> None:
    desk.preflights[repo] = desk.client.work("github_preflight", repo=repo)


def github(desk: Desk, repository: Json) -> Content:
    repo = repository["path"]
    given = {grant["name"]: grant for grant in desk.client.work("grants", repo=repo)["grants"]}
    rows = (_grant_row(repo, name, given.get(name)) for name in _ALLOWS | given)
    about = "Merging and releasing also need a live trial of each routed runner, and GitHub's own protection."
    return [card("Grants", table(("Grant", "State", "By", ""), rows), about=about), _preflight(desk, repo)]


def _grant_row(repo: str, name: str, grant: Json | None) -> tuple[Content, ...]:
    state = grant["state"] if grant else None
    give = button("button.btn.small", f"Grant {name}", "give_grant", {"repo": repo, "capability": name})
    revoke = button("button.btn.small.danger", f"Revoke {name}", "revoke_grant", {"repo": repo, "name": name})
    return (
        [name, soft(_ALLOWS.get(name))],
        [chip(state), soft(words.about_grant(grant))] if grant and state else chip("not given", "quiet"),
        grant and [grant["person"], soft(ago(grant["at"]), " ago")],
        row(name in _ALLOWS and state != "current" and give, state in ("current", "lapsed") and revoke),
    )


def _preflight(desk: Desk, repo: str) -> Html:
    run = button("button.btn.small", "Run preflight", "run_preflight", {"repo": repo})
    if (found := desk.preflights.get(repo)) is None:
        return card(
            "Preflight", empty("It reads what GitHub enforces on the target, and changes nothing."), actions=run
        )
    verdict = chip("sufficient", "good") if found["sufficient"] else chip("not sufficient", "bad")
    return card(
        "Preflight",
        found["simulated"] and soft(tag("div.item", f"Simulated: {found['simulated']}.")),
        [said(shortcoming, "div.item.bad") for shortcoming in found["shortcomings"]],
        [said(caution, "div.item") for caution in found["cautions"]],
        table(("Protection", "Found"), protection_rows(found)),
        about=f"{found['host']}/{found['repository']}, branch {found['branch']}, as {found['login']}",
        actions=[simulated(found), verdict, run],
    )


@action
def reconcile_effects(desk: Desk, repo: str, id: str | None = None) -> None:
    looked = desk.client.work("effects_reconcile", repo=repo, id=id)["effects"]
    if left := [effect["summary"] for effect in looked if effect["state"] == "uncertain"]:
        desk.problem = f"Still uncertain: {'; '.join(left)}. Look yourself, and say what happened."
    else:
        desk.notice = "Nothing is uncertain any more."


@action
def resolve_effect(desk: Desk, repo: str, id: str, summary: str) -> None:
    def send(values: Values) -> None:
        desk.client.call("effects_resolve", repo=repo, id=id, **values)
        desk.notice = f"Resolved: {summary}"

    fields = {"state": forms.choice("What happened", dict(_OUTCOMES)), "reason": forms.lines("How you know")}
    about = [tag("p", summary), tag("p.soft", "If it did not happen, resuming its change does it.")]
    desk.ask(Form("Say what happened", "Record", send, fields, about))


def effects(desk: Desk, repository: Json) -> Content:
    repo = repository["path"]
    listed = desk.client.call("effects_list", repo=repo, everything="all" in desk.route)
    ordered = sorted(listed["effects"], key=lambda it: (it["state"] == "uncertain", it["started_at"]), reverse=True)
    return card(
        "Effects",
        table(("Started", "What", "State", "Change", ""), (_effect_row(repo, effect) for effect in ordered)),
        about="What Bobsled did on GitHub and through runbooks. One that is uncertain is never repeated unasked.",
        actions=bool(listed["omitted"]) and link("a.btn.small", f"{listed['omitted']:,} earlier", desk.here(all=1)),
    )


def _effect_row(repo: str, effect: Json) -> tuple[Content, ...]:
    this, summary = {"repo": repo, "id": effect["id"]}, effect["summary"]
    by = f" ({effect['resolved_by']})" if effect["resolved_by"] else ""
    ways = (
        button("button.btn.small", "Look again", "reconcile_effects", dict(this)),
        button("button.btn.small", "Resolve", "resolve_effect", this | {"summary": summary}),
    )
    return (
        [ago(effect["started_at"]), " ago"],
        [to_github(effect["url"] or "", summary), soft(tag("span.mono", effect["id"][:12]), f" {effect['note']}{by}")],
        row(chip(effect["state"]), simulated(effect)),
        effect["change_id"] and to_change(effect["change_id"], effect["change_id"]),
        effect["state"] == "uncertain" and row(ways),
    )
