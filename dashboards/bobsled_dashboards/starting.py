"""Registering a repository, setting it up, trusting it, and starting a change."""

import base64
import json
import re

from bobsled.client.transport import Json
from bobsled.errors import BobsledError, InvalidInput
from bobsled_dashboards import forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, tag
from bobsled_dashboards.parts import chip, table

_PREDECESSORS_OFFERED = 100
_OPTION = re.compile(r"--(issue|intent|branch|author|after|quick)\b(?: (?:N|NAME|FILE)\b)?")
_CLIS = ["claude", "codex", "copilot"]


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


@action
def register(desk: Desk) -> None:
    def send(values: Values) -> None:
        path = forms.whole_path(values["path"])
        # Asked first, so that a config which does not load is reported where the person is looking.
        set_up(desk, desk.client.work("repo_add", repo=path.resolve())["path"])

    fields = {"path": forms.line("Folder", hint="The path of a Git repository on this machine")}
    desk.ask(Form("Register a repository", "Register", send, fields))


@action
def set_up(desk: Desk, repo: str) -> None:
    try:
        _ask_for_trust(desk, repo, desk.client.work("repo_privileged", repo=repo))
    except BobsledError as error:
        if error.code != "no_config":
            raise
        _ask_for_config(desk, repo)


@action
def trust_for(desk: Desk, id: str) -> None:
    set_up(desk, desk.client.call("peek", id=id)["repository"])


@action
def show_settings(desk: Desk, repo: str) -> None:
    shown = desk.client.work("repo_privileged", repo=repo)
    if shown["changed"] or not shown["trusted"]:
        _ask_for_trust(desk, repo, shown)
    else:
        about = _privileged(repo, shown, "are trusted to run programs or grant access. Edit them in its config.")
        desk.ask(Form("This repository's trusted settings", "Done", lambda _: None, about=about, wide=True))


@action
def remove(desk: Desk, repo: str) -> None:
    def send(_: Values) -> None:
        desk.client.call("repo_remove", repo=repo)
        desk.drafts.pop(repo, None)
        desk.notice = f"{repo} is no longer registered."

    about = tag("p", f"Bobsled forgets {repo} and its trust. Its files are not touched, and its history is kept.")
    desk.ask(Form("Remove this repository?", "Remove", send, about=about, dangerous=True))


def _ask_for_trust(desk: Desk, repo: str, shown: Json) -> None:
    def send(_: Values) -> None:
        desk.client.work("repo_trust", repo=repo, seen=shown["digest"])
        desk.feed.forget_probes()
        desk.notice = f"{repo} is trusted."

    about = _privileged(repo, shown, "run programs or grant access once you trust them.")
    desk.ask(Form("Trust this repository's settings", "Trust", send, about=about, wide=True))


def _privileged(repo: str, shown: Json, what_they_do: str) -> Content:
    source = "its working copy, which is not committed" if shown["source"] == "working_copy" else shown["target"]
    rows = (
        (
            [tag("div.whole", key), key in shown["changed"] and chip("new or changed", "waiting")],
            tag("code.breaks", json.dumps(shown["privileged"].get(key, "the default"), ensure_ascii=False)),
        )
        for key in sorted({*shown["privileged"], *shown["changed"]})
    )
    about = tag("p", f"These settings of {repo}, read from {source}, {what_they_do}")
    listed = tag("div.card", table(("Setting", "Value"), rows, "It has no privileged settings."))
    return tag("div.stack.tight", about, listed)


def _ask_for_config(desk: Desk, repo: str) -> None:
    previewed = ""

    def settings(values: Values) -> Json:
        """What is left empty stays as proposed."""
        setup, check, model, key = (values[name].strip() for name in ("setup", "check", "model", "key"))
        runner = values["runner"]
        given = {
            "setup": setup and [setup],
            "checks": check and {"test": check},
            "routes": model and {"default": {"runner": runner, "model": model}},
            "runners": key and {runner: {"credential_env": key}},
        }
        return {name: value for name, value in given.items() if value}

    def preview(values: Values) -> Content:
        nonlocal previewed
        previewed = ""
        made = desk.client.work("first_config", repo=repo, settings=settings(values))
        previewed = made["text"]
        about = f"Confirming commits this as .bobsled/config.yaml on {made['target']}, approves it and trusts it."
        about += f" It also adds {' and '.join(made['files'])}." * bool(made["files"])
        if made["missing"]:
            about = f"None was found, so give a {' and a '.join(made['missing'])}."
        return tag("div.stack.tight", tag("p.soft", about), tag("div.card.padded.mono.said", made["text"]))

    def send(values: Values) -> None:
        change = desk.client.work("first_config", repo=repo, settings=settings(values), confirmed=previewed)
        desk.feed.forget_probes()
        if change["state"] == "completed":
            desk.notice = f"{repo} is set up."
        else:
            desk.go(view="change", change=change["id"])

    fields = {
        "check": forms.line("Check", hint="The command that proves a change, such as npm test"),
        "setup": forms.line("Set-up", hint="Run first, with network, such as npm ci"),
        "runner": forms.choice("Runner", _CLIS),
        "model": forms.line("Model", hint="With that runner, the default for every role"),
        "key": forms.line(
            "Variable that holds an API key", hint="Its name, not its value. Leave it empty to use your subscription."
        ),
    }
    about = tag("p", f"{repo} has no config yet. Below is what its files suggest; fill in only what should differ.")
    desk.ask(Form("Set up this repository", "Confirm", send, fields, about, preview))


@action
def new_change(desk: Desk) -> None:
    def send(values: Values) -> None:
        if values["file"] and values["intent"].strip():
            raise InvalidInput("invalid_input", "There is both a file and text for the intent. Keep one.")
        intent = values["file"] or values["intent"].strip().encode()
        given = {key: values[key] for key in ("repo", "title", "risk", "quick")}
        given |= {key: values[key].strip() or None for key in ("after", "branch", "author")}
        given["issue"] = _issue_number(values["issue"])
        try:
            change = desk.client.work("new", intent=encoded(intent) or None, **given)
        except InvalidInput as error:
            raise InvalidInput(error.code, _OPTION.sub(labelled, error.message)) from None
        desk.go(view="change", change=change["id"])

    def labelled(option: re.Match[str]) -> str:
        return f"“{fields[option[1]].label.partition(':')[0]}”"

    trusted = [r for r in desk.client.call("repo_list")["repositories"] if r["trusted"]]
    # An id is safe to show in a menu, as a folder's name may not be. Its suffix matters only to tell two apart.
    names = [repository["id"].rpartition("-")[0] for repository in trusted]
    repositories = {
        name if names.count(name) == 1 else r["id"]: r["path"] for name, r in zip(names, trusted, strict=True)
    }
    live = desk.client.call("overview", limit=_PREDECESSORS_OFFERED)["changes"]
    predecessors = {"Now": ""} | {f"After {c['id']}": c["id"] for c in live if not c["landed_commit"]}
    fields = {
        "title": forms.line("Title"),
        "repo": forms.choice("Repository", repositories),
        "issue": forms.line("GitHub issue", hint="Optional. It becomes the intent."),
        "intent": forms.lines("Intent", hint="Optional. Left empty, an agent drafts it from the title."),
        "file": forms.file("Import the intent from a file"),
        "branch": forms.line("Existing branch", hint="Optional. Its work is verified and reviewed."),
        "author": forms.line("Who wrote that branch", hint="person, or runner/model"),
        "risk": forms.choice("Risk", ["low", "routine", "high"], "routine"),
        "after": forms.choice("Begin", predecessors),
        "quick": forms.tick("Quick: approve intent, spec and plan as one"),
    }
    desk.ask(Form("New change", "Start", send, fields, paired=("repo", "branch", "risk")))


def _issue_number(text: str) -> int | None:
    if not (found := re.fullmatch(r"(?:#?([1-9][0-9]{0,9}))?", text.strip())):
        raise InvalidInput("invalid_input", "Give the issue by its number in this repository, such as 12.")
    return int(found[1]) if found[1] else None
