"""Evals: the suites, a run's progress, cost against success, and the route that the results recommend."""

from functools import partial

from bobsled.client.transport import Client, Json
from bobsled.errors import BobsledError
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, Html, button, html, link, picture, tag
from bobsled_dashboards.parts import card, chip, empty, problem_of, row, said, simulated, soft, spoken, table

_NONE_YET = (
    "No suite yet. `bobsled eval mine` makes one from this repository's history, `bobsled eval run` runs it, and "
    "`bobsled eval import` brings results from elsewhere."
)
_UNDER_WAY = ("mining", "running", "paused")
_Routes = frozenset[tuple[str, ...]]


def draw(desk: Desk, repo: str) -> Content:
    found, counts = desk.client.call("eval_suites"), desk.client.call("eval_counts")
    suites, runs = {suite["name"]: suite for suite in found["suites"]}, {run["suite"]: run for run in found["runs"]}
    if not (names := sorted({*suites, *runs, *counts})):
        return card("Suites", empty(_NONE_YET))
    chosen = desk.route["suite"] if desk.route.get("suite") in counts else min(counts, default=None)

    def cells(name: str) -> tuple[Content, ...]:
        current = name == chosen and "page"
        label = link("a.pill", name, desk.here(suite=name), aria_current=current) if name in counts else name
        suite = suites.get(name)
        about = suite and f"{suite['tasks']:,} {spoken(suite['role'])} tasks"
        return label, about or (name not in runs and "imported"), f"{counts.get(name, 0):,}", _progress(runs.get(name))

    listing = card("Suites", table(("Suite", "Tasks", "Results", "Latest run"), map(cells, names)))
    if chosen is None:
        return listing
    routing = desk.client.work("routing", repo=repo)
    work = partial(_analysis, desk.client, chosen, repo, _present(routing))
    job = desk.jobs.kept_up(("analysis", repo, chosen), work, as_of=(counts[chosen], routing["policy"]))
    return [listing, job.result or card(f"Results of {chosen}", problem_of(job) or empty("Working them out…"))]


def _present(routing: Json) -> _Routes:
    """Each role with its steps. A promotion leaves `by_risk` entries alone, so they do not count."""
    return frozenset(
        (route["role"], *(f"{step['runner']}/{step['model']}" for step in (route, *route["escalate_to"])))
        for route in routing["routes"]
        if route["runner"] and "by_risk" not in route["source"]
    )


def _progress(run: Json | None) -> Content:
    if run is None:
        return None
    under_way = run["state"] in _UNDER_WAY
    bar = under_way and tag("progress", value=str(run["done"]), max=run["total"] or 1, aria_label="Progress")
    stop = under_way and button("button.btn.small", "Stop", stop_eval.__name__, {"suite": run["suite"]})
    spent = f", ${run['cost_usd']:,.2f}" if run["cost_usd"] else ""
    return [
        row(chip(run["state"]), bar, f"{run['done']:,} of {run['total']:,}{spent}", stop),
        run["message"] and said(run["message"], "div.soft.small"),
    ]


def _analysis(client: Client, suite: str, repo: str, present: _Routes) -> Html:
    # These bring NumPy, which no other page should wait for.
    from bobsled.analysis import charts, tables
    from bobsled.sdk.evals import Evals

    evals = Evals(client)
    scores = evals.scores(suite)
    compared, recommended = evals.compare(suite, scores=scores), None
    try:
        advice = _recommendation(recommended := evals.recommend(suite, repo=repo, scores=scores), repo, present)
    except BobsledError as error:
        advice = card("Recommendation", empty(error.message))
    priced = any(arm["mean_cost_usd"] is not None for arm in compared["pairs"])
    chart, pairs = charts.frontier(compared, recommended) if priced else charts.rates(compared), tables.pairs(compared)
    about = (said(compared["verdict"]), map(soft, compared["notes"]), tag("div", picture(chart.svg, chart.title)))
    body = (tag("div.padded.stack.tight", about), table(pairs.headers, pairs.rows))
    omitted = tables.left_out(recommended) if recommended and recommended["left_out"] else None
    results = card(f"Results of {suite}", body, actions=simulated(compared))
    return html(advice, results, omitted and card(omitted.title, table(omitted.headers, omitted.rows)))


def _promotion(found: Json, repo: str, present: _Routes) -> Content:
    """The button, or why it would lead nowhere."""
    if not found["recommended"]:
        return None
    role, steps = found["role"], found[found["recommended"]]["steps"]
    if found["unknown_runners"]:
        return soft(f"Cannot be promoted: no runner named {' or '.join(found['unknown_runners'])}.")
    if (role, *steps) in present:
        return soft(f"The {spoken(role)} role has this route already.")
    given = {"repo": repo, "suite": found["suite"], "role": role, "steps": steps}
    return button("button.btn.primary", "Promote", promote.__name__, given)


def _recommendation(found: Json, repo: str, present: _Routes) -> Html:
    config = found["config"] and tag("div.mono.said", found["config"])
    omitted = bool(found["left_out"]) and soft(f"Pairs left out, for the reasons below: {len(found['left_out'])}.")
    return card(
        "Recommendation",
        tag("div.padded.stack.tight", said(found["verdict"]), config, omitted, map(soft, found["notes"])),
        actions=[simulated(found), _promotion(found, repo, present)],
    )


@action
def stop_eval(desk: Desk, suite: str) -> None:
    desk.client.call("eval_stop", suite=suite)


@action
def promote(desk: Desk, **given: object) -> None:
    def send(values: Values) -> None:
        desk.go(view="inbox", change=desk.client.work("promote", **given, **values)["id"])

    try:
        send({})
    except BobsledError as error:
        if error.code != "unmeasured":
            raise
        reason = {"override": forms.lines("Reason", hint="It is recorded, and the route is labelled as an override.")}
        desk.ask(Form("The evidence falls short", "Promote anyway", send, reason, said(error.message), dangerous=True))
