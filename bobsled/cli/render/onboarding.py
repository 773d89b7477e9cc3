"""What the onboarding commands found and wrote."""

import json

from bobsled.cli.render.console import heading, line, quote, table, text
from bobsled.cli.render.next_steps import print_steps, program
from bobsled.client.transport import Json

_DONE = {"missing": "created", "outdated": "updated", "obsolete": "removed"}
_LEFT_ALONE = {
    "yours": "it was there already",
    "edited": "you have edited it",
    "deleted": "you have deleted it",
    "outdated": "`init --upgrade` replaces it",
}
_FINDING_STYLES = {"ok": "green", "note": "yellow", "to do": "yellow", "problem": "red"}


def _files(result: Json) -> None:
    for file in result["files"]:
        if why := _LEFT_ALONE.get(file["state"]):
            line(text("left     ", "yellow"), file["path"], text(f"  ({why})", "dim"))
        elif file["state"] != "current":
            line(text(f"{file['state']:<9}", "green"), file["path"])


def _findings(findings: list[Json]) -> None:
    rows = (
        (text(found["state"], _FINDING_STYLES[found["state"]]), found["name"], found["message"]) for found in findings
    )
    table(("", "", ""), rows, whole=2)


def _next(result: Json) -> None:
    # That the new files are not committed is said by the next step.
    found = (each for each in result.get("findings", ()) if (each["name"], each["state"]) != ("commit", "note"))
    if unwell := [each for each in found if each["state"] != "ok"]:
        line()
        _findings([each | {"state": "to do"} if each["command"] else each for each in unwell])
    _steps(result)


def _steps(result: Json) -> None:
    commands = ((step["command"].partition(" "), step["purpose"]) for step in result["next"])
    print_steps([(f"{program() if word == 'bobsled' else word} {rest}", why) for (word, _, rest), why in commands])


def initialized(result: Json) -> None:
    for found in result["projects"]:
        place = "" if found["folder"] == "." else f" in {found['folder']}"
        tool = f" ({found['tool']})" * (found["tool"] != found["stack"])
        line(f"Found {found['stack']}{tool}{place}, from {found['source']}.")
    for file in result["unreadable"]:
        line(text("Skipped ", "yellow"), f"{file['path']}, which cannot be read: {file['problem']}")
    _files(result)
    if result["files"][0]["state"] == "created":
        line()
        quote(result["config"])
    _next(result)


def question(asked: Json) -> None:
    heading(asked["text"])
    if now := asked["present"]:
        line(text(f"Now: {now if isinstance(now, str) else json.dumps(now, ensure_ascii=False)}", "dim"))


def interviewed(result: Json) -> None:
    line(f"{len(result['answers'])} answered, {len(result['open'])} open.")
    if asked := result["question"]:
        question(asked)
        if asked["proposal"]:
            line(f"Proposal: {asked['proposal']}")
    _next(result)


def examined(result: Json) -> None:
    _findings(result["findings"])
    _steps(result)


def scaffolded(result: Json) -> None:
    _files(result)
    _steps(result)


def projected(result: Json) -> None:
    stale = [file for file in result["files"] if file["state"] != "current"]
    if not stale:
        line(f"All {len(result['files'])} files are up to date.")
    elif result["drifted"]:
        table(("", ""), ((text(file["state"], "yellow"), file["path"]) for file in stale))
        line(f"\nRun `{program()} project` to bring them up to date.")
    else:
        table(("", ""), ((text(_DONE[file["state"]], "green"), file["path"]) for file in stale))
        line("\nReview and commit them. They are ", text("advisory", "yellow"), ", for agents that people run by hand.")
        line(
            text(
                "Codex and Copilot use the hooks and rules once you trust the folder; in Codex, also see /hooks.", "dim"
            )
        )
