"""A section of Operations: whether a change could land here, as `bobsled doctor` finds it."""

from bobsled.client.transport import Json
from bobsled_dashboards import commands
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.inert import Content, button, tag
from bobsled_dashboards.parts import card, chip, empty, problem_of, said, soft, spoken, table, unless_running

_TONES = {"problem": "bad", "note": "waiting", "ok": "good"}


@action
def run_doctor(desk: Desk, repo: str) -> None:
    desk.jobs.start(("doctor", repo), lambda: commands.run(desk.client.home, "doctor", repo=repo))


def draw(desk: Desk, repository: Json) -> Content:
    repo = repository["path"]
    if desk.arriving:
        run_doctor(desk, repo)
    job = desk.jobs["doctor", repo]
    again = unless_running(job, "looking", button("button.btn.small", "Look again", "run_doctor", {"repo": repo}))
    if (report := job.result) is None:
        return card("Doctor", problem_of(job) or empty("Looking at the repository and this machine…"), actions=again)
    rows = (
        (
            tag("span.whole", spoken(finding["name"])),
            chip(finding["state"], _TONES[finding["state"]]),
            [said(finding["message"], "div.breaks"), finding["command"] and soft(said(f"Run `{finding['command']}`"))],
        )
        for finding in sorted(report["findings"], key=lambda finding: list(_TONES).index(finding["state"]))
    )
    return card(
        "Doctor",
        table(("What", "State", "Found"), rows),
        about="Of the working copy and this machine. It writes nothing, and runs nothing that the config names.",
        actions=[chip("ready") if report["ready"] else chip("not ready", "bad"), again],
    )
