"""Grants, releases and effects."""

from bobsled.cli.render.console import line, table, text, word
from bobsled.client.transport import Json
from bobsled.sdk import words


def grants(result: Json) -> None:
    if not result["grants"]:
        line("Nothing is granted. `bobsled grant push` lets Bobsled push branches and open pull requests.")
        return
    rows = ((g["name"], word(g["state"]), words.about_grant(g), g["person"]) for g in result["grants"])
    table(("grant", "state", "notes", "by"), rows)


def revoked(result: Json) -> None:
    line(f"Revoked: {', '.join(result['revoked'])}.")


def release(result: Json) -> None:
    line(f"Released {result['commit'][:12]} as {result['tag']}{' (simulated)' * result['simulated']}: {result['url']}")
    for name, sha256 in result["assets"].items():
        line(f"  {sha256}  {name}")


def effects(result: Json) -> None:
    if not result["effects"]:
        line("None.")
        return
    rows = (
        (
            e["id"][:12],
            word(e["state"]),
            e["summary"] + " [simulated]" * e["simulated"],
            e["change_id"] or "",
            e["note"],
        )
        for e in result["effects"]
    )
    table(("effect", "state", "what", "change", "note"), rows)
    if result["omitted"]:
        line(text(f"{result['omitted']} earlier ones are left out; --all lists them.", "dim"))
