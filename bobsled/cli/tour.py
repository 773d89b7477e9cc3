"""`bobsled demo`: the sample change, gate by gate."""

import os
import shlex

import click

from bobsled.cli.options import at_terminal, emit, wants_json
from bobsled.cli.progress import follow
from bobsled.cli.render.change import for_decision, full
from bobsled.cli.render.next_steps import next_steps, use_data_folder
from bobsled.client.protocol import data_home
from bobsled.client.transport import Client
from bobsled.demo.sample import TITLE, add_more_changes, make_sample

_ABOUT = {
    "intent": "The intent says what is wanted. Nothing else starts until you approve it.",
    "spec": "The spec says how it must behave. Your approval is bound to this text's digest.",
    "plan": "The plan says which files may change. Work outside them is refused.",
    "pr": "The first build failed its check and was repaired. Approving lands exactly what was verified.",
}


def _say(text: str) -> None:
    click.echo(text, err=True)


def tour() -> Client:
    client = Client(data_home("bobsled-demo"))
    if not os.environ.get("BOBSLED_HOME"):
        use_data_folder(client.home)
    sample = make_sample(client.home)
    _say(f"The agent in this demo is simulated: a script, with no model and no key. The sample is in {sample.path}")
    if sample.no_sandbox:
        _say(f"The sample's config asks for `native`, so isolation and gates are advisory. {sample.no_sandbox}")
    client.work("repo_add", repo=sample.path, trust=True)
    change = follow(client, client.work("new", repo=sample.path, title=TITLE)["id"])
    while at_terminal() and (gate := change["gate"]):
        for_decision(client, change)
        if not click.confirm(f"{_ABOUT[gate['name']]}\nApprove the {gate['name']} gate?", default=None):
            break
        client.work("approve", id=change["id"], digest=gate["digest"])
        change = follow(client, change["id"])
    if wants_json():
        emit(change | {"next": next_steps(change)[0][0]}, "change.full")
        return client
    full(change)
    if change["state"] == "completed":
        _say(f"Its records are committed beside it: git -C {shlex.quote(str(sample.path))} show --stat --first-parent")
    if at_terminal():
        _say("\nAdding more simulated changes for the dashboard.")
        add_more_changes(client, sample)
    return client
