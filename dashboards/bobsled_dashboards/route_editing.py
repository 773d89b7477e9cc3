"""Editing routes and budgets. Edits gather in a draft, which the control plane judges as it is typed."""

from bobsled.client.transport import Json
from bobsled.errors import BobsledError, InvalidInput
from bobsled.sdk import words
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, tag
from bobsled_dashboards.parts import banner, chip, row, simulated, soft, spoken

SCOPES = ("attempt", "change", "day")
UNITS = {"usd": "US dollars", "tokens": "Tokens", "minutes": "Minutes"}


def _merged(base: Json, more: Json) -> Json:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and key in base else value
        for key, value in more.items()
    }


def _drafted(desk: Desk, repo: str, more: Json | None) -> Json:
    return _merged(desk.drafts[repo].get("settings", {}), more or {})


def with_draft(desk: Desk, repo: str, more: Json | None = None) -> Json:
    return desk.client.work("routing", repo=repo, settings=_drafted(desk, repo, more))


def _on_screen(desk: Desk, repo: str) -> Json:
    """A draft that no longer fits is set aside, so that a further edit can mend it."""
    try:
        return with_draft(desk, repo)
    except BobsledError:
        return desk.client.work("routing", repo=repo)


def _keep(desk: Desk, repo: str, more: Json, policy: str) -> None:
    """A draft holds its `settings`, and the digest of the `policy` that its first edit was made to."""
    with_draft(desk, repo, more)
    desk.drafts[repo] = {"policy": policy} | desk.drafts[repo] | {"settings": _drafted(desk, repo, more)}


def independence(found: Json) -> Content:
    def item(risks: str, review: Json) -> Content:
        tone, verdict = words.forecast_of(review)
        return tag(
            "div.item",
            soft(f"{spoken(review['role']).capitalize()}, at {risks} risk"),
            tag(f"div.{tone}", verdict[0].upper() + verdict[1:]),
        )

    return [item(risks, review) for risks, review in words.by_likeness(found["independence"])]


def measured(role: str, pair: Json, results: list[Json]) -> Content:
    def described(result: Json) -> Content:
        passed = f", {result['passed']} of {result['verified']} passed the checks" * bool(result["verified"])
        average = f"{result['seconds']:.0f} s each, cost {words.cost_of(result)}"
        return [
            f"{result['succeeded']} of {result['attempts']} answered{passed}",
            row(soft(average), simulated(result)),
        ]

    own = [r for r in results if (r["role"], r["runner"], r["model"]) == (role, pair["runner"], pair["model"])]
    return [row(chip(pair["evidence"])), pair["evidence_note"] and soft(pair["evidence_note"]), map(described, own)]


def _pairs(text: str) -> list[Json] | None:
    listed = [item.strip().partition("/") for item in text.replace(";", ",").split(",") if item.strip()]
    if unclear := [runner for runner, _, model in listed if not model]:
        raise InvalidInput("invalid_input", f"{unclear[0]} names no model. Write each pair as runner/model.")
    return [{"runner": runner.strip(), "model": model.strip()} for runner, _, model in listed] or None


@action
def pick_role(desk: Desk, repo: str) -> None:
    roles = {spoken(role): role for role in ("default", *_on_screen(desk, repo)["roles"])}
    risks = {"Any": "", "Low": "low", "Routine": "routine", "High": "high"}
    fields = {"role": forms.choice("Role", roles), "risk": forms.choice("At risk", risks)}
    desk.ask(Form("Which route?", "Edit", lambda values: edit_route(desk, repo, **values), fields))


@action
def edit_route(desk: Desk, repo: str, role: str, risk: str | None) -> None:
    found = _on_screen(desk, repo)
    written = found["written"]["routes"]
    whole = written.get(role) or written.get("default") or {}
    present = whole.get("by_risk", {}).get(risk, whole)

    def settings(values: Values) -> Json:
        if not values["model"].strip():
            raise InvalidInput("invalid_input", "Give a model.")
        lineup = {"runner": values["runner"], "model": values["model"].strip()}
        lineup |= {key: _pairs(values[key]) for key in ("fallbacks", "escalate_to") if key in values}
        # A role that followed the default keeps all else that the default gave it.
        return {
            "routes": {role: _merged({} if role in written else whole, {"by_risk": {risk: lineup}} if risk else lineup)}
        }

    def preview(values: Values) -> Content:
        outcome = with_draft(desk, repo, settings(values))
        routes = [
            r
            for r in outcome["routes"]
            if r["runner"] and role in ("default", r["role"]) and risk in (None, "", r["risk"])
        ]
        problems = dict.fromkeys(
            p["problem"] for r in routes for p in (r, *r["fallbacks"], *r["escalate_to"]) if p["problem"]
        )
        typed = (role, values["runner"], values["model"].strip())
        own = next((r for r in routes if (r["role"], r["runner"], r["model"]) == typed), None)
        results = own and tag("div.item", soft("Measured here"), measured(role, own, outcome["results"]))
        return tag(
            "div.stack.tight",
            (banner("waiting", problem) for problem in problems),
            tag("div.card", results, independence(outcome)),
        )

    def send(values: Values) -> None:
        _keep(desk, repo, settings(values), found["policy"])

    def listed(key: str) -> str:
        return ", ".join(f"{pair['runner']}/{pair['model']}" for pair in present.get(key, ()))

    names = found["runner_names"]
    fields = {
        "runner": forms.choice("Runner", names, present.get("runner") if present.get("runner") in names else None),
        "model": forms.line("Model", present.get("model", "")),
        "fallbacks": forms.line(
            "Fallbacks", listed("fallbacks"), "When it is unavailable: runner/model, separated by commas"
        ),
    }
    if role in ("build", "default"):
        fields["escalate_to"] = forms.line("Escalate to", listed("escalate_to"), "When its work fails the checks")
    about = tag("h3", spoken(role).capitalize(), risk and f", at {risk} risk")
    desk.ask(Form("Edit a route", "Apply", send, fields, about, preview))


@action
def edit_budgets(desk: Desk, repo: str) -> None:
    found = _on_screen(desk, repo)
    labels = {f"{scope}_{unit}": f"{label} for each {scope}" for unit, label in UNITS.items() for scope in SCOPES}
    labels |= {"max_rework_rounds": "Rework rounds", "max_parallel": "Attempts at once"}
    shown = {key: f"{found['budgets'][key]:.15g}" for key in labels}

    def send(values: Values) -> None:
        if changed := {key: _number(text.strip()) for key, text in values.items() if text.strip() != shown[key]}:
            _keep(desk, repo, {"budgets": changed}, found["policy"])

    desk.ask(Form("Edit budgets", "Apply", send, {key: forms.line(label, shown[key]) for key, label in labels.items()}))


def _number(text: str) -> object:
    """Empty means the default. Whatever is no plain number is left for the control plane to judge."""
    if text.isascii() and text.replace(".", "", 1).isdigit():
        return float(text) if "." in text else int(text)
    return text or None


@action
def discard_routing(desk: Desk, repo: str) -> None:
    desk.drafts.pop(repo, None)


@action
def carry_routing_over(desk: Desk, repo: str, policy: str) -> None:
    """The person has seen what the draft does to this newer policy."""
    if desk.drafts[repo]:
        desk.drafts[repo]["policy"] = policy


@action
def save_routing(desk: Desk, repo: str) -> None:
    # A second click finds it saved.
    if not (draft := desk.drafts[repo]):
        return

    def send(values: Values) -> None:
        change = desk.client.work("save_routing", repo=repo, **draft, **values)
        discard_routing(desk, repo)
        desk.go(view="inbox", change=change["id"])

    if unmeasured := with_draft(desk, repo)["unmeasured"]:
        about = [
            tag(
                "p",
                "No eval backs these pairs. Promote one from Evals, or say why it should replace the present one.",
            )
        ]
        about += [tag("div.mono", entry) for entry in unmeasured]
        desk.ask(Form("Give a reason", "Save", send, {"reason": forms.lines("Reason")}, tag("div.stack.tight", about)))
    else:
        send({})
