"""The checks and statuses on a commit, judged against those that are required."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from bobsled.broker.github.client import GitHub
from bobsled.broker.github.errors import Rejected
from bobsled.broker.github.text import clipped
from bobsled.broker.github.transport import Json
from bobsled.contracts.github import Checks, CheckState, ExpectedCheck, ReportedCheck

_SUMMARY_LIMIT = 8000
_SATISFYING = ("success", "neutral", "skipped")
_ANNOTATIONS = 20


def _state(conclusion: str | None) -> CheckState:
    return "pending" if conclusion in (None, "pending") else "passed" if conclusion in _SATISFYING else "failed"


def _of_run(github: GitHub, run: Json) -> ReportedCheck:
    state, output = _state(run["conclusion"] if run["status"] == "completed" else None), run["output"]
    said = [output["title"], output["summary"], output["text"]]
    if state == "failed" and output["annotations_count"]:
        # GitHub Actions leaves the summary empty, and says what failed only here.
        notes = github.api.get(github.path("check-runs", run["id"], "annotations"), per_page=_ANNOTATIONS)
        said += [f"{note['path']}:{note['start_line']}: {note['message']}" for note in notes]
    return ReportedCheck(
        name=run["name"],
        app_id=(run["app"] or {}).get("id"),
        state=state,
        conclusion=run["conclusion"] or run["status"],
        summary=clipped("\n".join(filter(None, said)), _SUMMARY_LIMIT),
        url=run["html_url"] or "",
    )


def _app_of(github: GitHub, login: str) -> int | None:
    """A status names no app, only the app's bot."""
    if not login.endswith("[bot]"):
        return None
    try:
        return int(github.api.get(f"apps/{quote(login.removesuffix('[bot]'))}")["id"])
    except Rejected as error:
        if error.status not in (403, 404):
            raise
        return None


def _reported(github: GitHub, commit: str) -> list[ReportedCheck]:
    runs = github.api.pages(github.path("commits", commit, "check-runs"), "check_runs", filter="latest")
    latest = {(run["name"], (run["app"] or {}).get("id")): run for run in sorted(runs, key=lambda run: run["id"])}
    listed = sorted(github.api.pages(github.path("commits", commit, "statuses")), key=lambda status: status["id"])
    statuses = {status["context"].lower(): status for status in listed}.values()
    creators = {status["id"]: (status["creator"] or {}).get("login", "") for status in statuses}
    apps = {login: _app_of(github, login) for login in set(creators.values())}
    return [_of_run(github, run) for run in latest.values()] + [
        ReportedCheck(
            name=status["context"],
            app_id=apps[creators[status["id"]]],
            state=_state(status["state"]),
            conclusion=status["state"],
            summary=status["description"] or "",
            url=status["target_url"] or "",
        )
        for status in statuses
    ]


def judge(commit: str, required: Iterable[ExpectedCheck], reported: Sequence[ReportedCheck]) -> Checks:
    deciding: list[ReportedCheck] = []
    for wanted in required:
        named = [check for check in reported if check.name == wanted.name]
        if not (counted := [check for check in named if wanted.app_id in (None, check.app_id)]):
            why = f"Reported, but not by app {wanted.app_id}." if named else "Not reported yet."
            counted = [ReportedCheck(**dict(wanted), state="pending", conclusion="missing", summary=why)]
        deciding += [check for check in counted if check not in deciding]
    deciding = deciding or list(reported)
    return Checks(commit=commit, deciding=tuple(deciding), others=tuple(c for c in reported if c not in deciding))


def checks(github: GitHub, commit: str, required: Iterable[ExpectedCheck]) -> Checks:
    return judge(commit, required, _reported(github, commit))
