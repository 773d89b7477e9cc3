"""What `bobsled project` wrote, or would write."""

from bobsled.cli.render.console import line, table, text
from bobsled.cli.render.next_steps import program
from bobsled.client.transport import Json

_DONE = {"missing": "created", "outdated": "updated", "obsolete": "removed"}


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
