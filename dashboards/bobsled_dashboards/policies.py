"""Policies and evals: each control with its owner and how far it holds, and the adapter suite's results."""

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled_dashboards import evals
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.inert import Content, Html, button, html, tag
from bobsled_dashboards.parts import (
    card,
    chip,
    choices,
    chosen_repository,
    empty,
    name_of,
    problem_of,
    soft,
    spoken,
    table,
    title,
    unless_running,
)
from bobsled_dashboards.routing import needs_a_repository, not_ready

_HEADING = "Policies and evals"


def draw(desk: Desk) -> Content:
    repository, others = chosen_repository(desk)
    if repository is None:
        return needs_a_repository(_HEADING)
    heading = title(_HEADING, f"What holds in {name_of(repository['path'])}, and who answers for it.", others)
    on_evals = desk.route.get("tab") == "evals"
    options = (("Policies", desk.here(tab=None, suite=None), not on_evals), ("Evals", desk.here(tab="evals"), on_evals))
    heading = html(heading, tag("nav.tabs", choices("a", options), aria_label="Policies or evals"))
    try:
        if on_evals:
            return [heading, evals.draw(desk, repository["path"])]
        found = desk.client.work("controls", repo=repository["path"])
    except BobsledError as error:
        return [heading, not_ready(error, repository)]
    own, built_in = ([c for c in found["controls"] if c["is_policy"] == wanted] for wanted in (True, False))
    return [
        heading,
        card("This repository's policies", _controls(own, "None. Each file in .bobsled/policies/ is one.")),
        card("Bobsled's controls", _controls(built_in, "")),
        _suite(desk, repository["path"], found["adapter_results"]),
    ]


def _controls(controls: list[Json], when_empty: str) -> Html:
    rows = (
        (tag("span.whole", spoken(c["name"])), chip(c["label"]), c["owner"], tag("div.said.soft.breaks", c["about"]))
        for c in controls
    )
    return table(("Control", "Holds as", "Owner", "What it says"), rows, when_empty)


@action
def run_adapter_suite(desk: Desk, repo: str) -> None:
    def run() -> None:
        for name in desk.client.work("adapter_names", repo=repo)["runners"]:
            desk.client.work("eval_adapter", name=name, repo=repo)

    desk.jobs.start(("adapter suite", repo), run)


def _suite(desk: Desk, repo: str, results: list[Json]) -> Html:
    job = desk.jobs["adapter suite", repo]
    start = unless_running(job, "running", button("button.btn.small", "Run it", "run_adapter_suite", {"repo": repo}))
    by_case = {(result["case"], result["runner"]): result for result in results}
    names = {result["runner"]: result["version"] for result in results}

    def cell(result: Json | None) -> Content:
        return result and [
            chip(result["outcome"]),
            result["outcome"] != "passed" and soft(tag("span.said", result["detail"])),
        ]

    rows = (
        (spoken(case), *(cell(by_case.get((case, name))) for name in names))
        for case in dict.fromkeys(c for c, _ in by_case)
    )
    headers = ("Case", *(f"{name} {version or ''}" for name, version in names.items()))
    body = (
        table(headers, rows)
        if results
        else empty("It has not been run. It tests your installed CLIs against a scripted model, at no cost.")
    )
    return card(
        "Adapter suite",
        problem_of(job),
        body,
        actions=[chip("simulated", "simulated"), start],
    )
