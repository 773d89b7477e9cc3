"""Publishing a GitHub release of a change that has landed."""

from bobsled.client.transport import Json
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, button, tag
from bobsled_dashboards.pulls import to_github


def offer(change: Json) -> Content:
    landed = change["lands_on"] == "github" and change["state"] in ("deploying", "monitoring", "completed")
    given = {"id": change["id"], "repo": change["repository"], "commit": change["landed_commit"]}
    return landed and button("button.btn", "Publish a release", publish.__name__, given)


@action
def publish(desk: Desk, id: str, repo: str, commit: str) -> None:
    def send(values: Values) -> None:
        assets = [forms.whole_path(line) for line in values["assets"].splitlines() if line.strip()]
        done = desk.client.work("release", id=id, tag=values["tag"].strip(), notes=values["notes"], assets=assets)
        desk.notice = [
            "Published ",
            to_github(done["url"] or "", done["tag"]),
            " (simulated)" * bool(done["simulated"]),
        ]

    fields = {
        "tag": forms.line("Tag"),
        "notes": forms.lines("Notes", hint="Left empty, they are the change's title."),
        "assets": forms.lines("Files to attach", hint="Optional. One whole path on each line.", rows=2),
    }
    about = tag("p", f"This tags {commit[:12]} of {repo} on GitHub, and publishes it. It needs the release grant.")
    desk.ask(Form("Publish a release", "Publish", send, fields, about))
