"""Two sections of Operations: the delivery metrics, and the stored metrics with their sources."""

from bobsled.client.transport import Json
from bobsled.sdk import metric_words as words
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, Html, button, link, picture, tag
from bobsled_dashboards.parts import (
    ago,
    banner,
    card,
    chip,
    choices,
    empty,
    problem_of,
    row,
    said,
    soft,
    table,
    unless_running,
)
from bobsled_dashboards.remedies import for_a_page

_PERIODS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days", "": "All time"}
_GROUPS = {"gate_wait": "Time waiting at each gate", "github_": "On GitHub"}
_ON_CONFLICT = {"Import nothing": "refuse", "Keep the stored one": "keep", "Replace it": "replace"}
_TILES = "display: grid; grid-template-columns: repeat(auto-fill, minmax(185px, 1fr)); gap: 16px"


def _shown(desk: Desk, repository: Json) -> tuple[Json, Html]:
    since = desk.route.get("since", "")
    periods = ((label, desk.here(since=key), key == since) for key, label in _PERIODS.items())
    return desk.client.call("metrics_show", repo=repository["path"], since=since or None), row(
        choices("a.pill", periods)
    )


def figures(desk: Desk, repository: Json) -> Content:
    shown, periods = _shown(desk, repository)
    failing = [source["name"] for source in shown["sources"] if source["problem"]]
    to_sources = link("a.btn", "See why", desk.here(tab="metrics"))
    real, simulated = shown["delivery"], shown["simulated"]
    nothing = "Unknown: no real change was decided, landed or deployed in this period."
    return [
        bool(failing) and banner("bad", f"Not being measured: {', '.join(failing)}.", to_sources),
        periods,
        card("Delivery", empty(nothing) if words.is_empty(real) else _groups(desk, real, simulated=False)),
        bool(simulated and not words.is_empty(simulated))
        and card(
            "Delivery of simulated changes",
            _groups(desk, simulated, simulated=True),
            about="Scripted agents or services took part, so these are kept out of the figures above.",
            actions=chip("simulated", "simulated"),
        ),
        _github(desk, repository["path"], shown["github"]),
    ]


def _groups(desk: Desk, figures: Json, *, simulated: bool) -> Content:
    groups: dict[str, list[Html]] = {}
    for name, figure in figures.items():
        heading = next((heading for part, heading in _GROUPS.items() if part in name), "")
        value = tag("div" + ".soft" * (figure["value"] is None), words.value_of(figure), style="font-size: 21px")
        points = desk.here(tab="metrics", metric=figure["metric"], simulated="1" * simulated)
        label = link("a", words.label_of(name), points) if figure["n"] else words.label_of(name)
        groups.setdefault(heading, []).append(tag("div", soft(label), value, soft(words.basis_of(figure))))
    return [
        tag("div.padded.stack.tight", heading and tag("h3", heading), tag("div", tiles, style=_TILES))
        for heading, tiles in groups.items()
    ]


def stored(desk: Desk, repository: Json) -> Content:
    shown, periods = _shown(desk, repository)
    listed = sorted(shown["metrics"], key=words.is_own)
    wanted = desk.route.get("metric"), bool(desk.route.get("simulated"))
    chosen = next((m for m in listed if (m["name"], m["simulated"]) == wanted), next(iter(listed), None))
    rows = (
        (
            row(
                link("a", m["name"], desk.here(metric=m["name"], simulated="1" * m["simulated"])),
                m["simulated"] and chip("simulated", "simulated"),
            ),
            f"{m['points']:,}",
            words.minute(m["first_at"]),
            words.minute(m["last_at"]),
            words.number(m["last_value"]),
        )
        for m in listed
    )
    none = "No points in this period. Import some, or name a source under `metrics` in the config."
    add = button("button.btn.small", "Import points", import_metrics.__name__, {"repo": repository["path"]})
    return [
        periods,
        chosen and _chart(desk, repository, chosen),
        _sources(desk, repository, shown),
        card("Metrics", table(("Metric", "Points", "First", "Last", "Last value"), rows, none), actions=add),
    ]


def _chart(desk: Desk, repository: Json, metric: Json) -> Html:
    from bobsled.sdk.metrics import Metrics  # pandas is slow to load, and most pages never need it.

    since = desk.route.get("since") or None
    chart = Metrics(desk.client).chart(metric["name"], repository["path"], since, simulated=metric["simulated"])
    return tag("div", picture(chart.svg, chart.title))


@action
def poll_metrics(desk: Desk, repo: str) -> None:
    desk.jobs.start(("poll", repo), lambda: desk.client.work("metrics_poll", repo=repo))


@action
def sync_github(desk: Desk, repo: str) -> None:
    desk.jobs.start(("sync", repo), lambda: desk.client.work("metrics_sync_github", repo=repo))


@action
def import_metrics(desk: Desk, repo: str) -> None:
    def send(values: Values) -> None:
        given = values | {"path": forms.whole_path(values["path"]), "name": values["name"].strip() or None}
        done = desk.client.call("metrics_import", repo=repo, **given)
        conflicts = f" Times with another value: {done['conflicts']:,}." * bool(done["conflicts"])
        desk.notice = f"Added {done['added']:,} of {done['rows']:,} points to {', '.join(done['metrics'])}.{conflicts}"
        # For all time, since the points may lie outside the period on show.
        desk.go(view="operations", repo=desk.route.get("repo", ""), tab="metrics", metric=done["metrics"][0])

    fields = {
        "path": forms.line("File", hint="The path of a CSV or JSON Lines file with a timestamp and a value"),
        "name": forms.line("Metric", hint="Left empty, it is the file's metric column, or else its name."),
        "on_conflict": forms.choice("Where a stored point has another value", _ON_CONFLICT),
    }
    desk.ask(Form("Import points", "Import", send, fields))


def _github(desk: Desk, repo: str, synced: Json | None) -> Html:
    job = desk.jobs["sync", repo]
    start = button("button.btn.small", "Sync now", sync_github.__name__, {"repo": repo})
    told = (
        words.synced(synced) if synced else "Not synced. It reads pull requests and Actions runs, and changes nothing."
    )
    found = (
        job.result
        and f" New or changed: {job.result['pull_requests']:,} pull requests and {job.result['runs']:,} runs."
    )
    return card(
        "GitHub",
        problem_of(job),
        said(for_a_page(told + (found or "")), "div.item.soft"),
        actions=[
            job.result and job.result["simulated"] and chip("simulated", "simulated"),
            unless_running(job, "syncing", start),
        ],
    )


def _sources(desk: Desk, repository: Json, shown: Json) -> Html | None:
    repo = repository["path"]
    job = desk.jobs["poll", repo]
    problem = shown["sources_problem"] or job.problem
    if not (shown["sources"] or problem):
        return None
    rows = (
        (
            source["name"],
            source["kind"],
            source["every_seconds"] and f"{source['every_seconds']:g} s",
            ago(source["polled_at"]) if source["polled_at"] else "never",
            words.number(source["value"]),
            [
                chip(source["state"], words.SOURCE_TONES[source["state"]]),
                source["problem"] and soft(said(source["problem"])),
            ],
        )
        for source in shown["sources"]
    )
    poll = button("button.btn.small", "Poll now", poll_metrics.__name__, {"repo": repo})
    return card(
        "Sources",
        problem and said(problem, "div.item.bad"),
        bool(shown["sources"]) and table(("Metric", "Kind", "Every", "Since last poll", "Value", "State"), rows),
        actions=unless_running(job, "polling", poll),
    )
