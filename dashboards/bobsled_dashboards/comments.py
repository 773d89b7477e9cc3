"""Unsent comments on lines, which follow their lines when a gate's content changes."""

from bobsled.client.transport import Json
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Html, button, tag
from bobsled_dashboards.parts import card, soft, spread

QUOTED = 300
"""How many characters of its line a comment keeps."""
REVIEW = "review"
"""Stands for the gate while a person reviews a blocked change. Each comment is then a finding, with a `severity`."""


def as_finding(note: Json) -> Json:
    """A finding names a line of the candidate, so one on any other line quotes it instead."""
    placed = not (note["removed"] or note["outdated"])
    message = note["text"] if placed else f"> {note['quote']}\n{note['text']}"
    return {
        "severity": note["severity"],
        "path": note["path"],
        "line": note["line"] if placed else None,
        "message": message,
    }


def as_sent(note: Json) -> Json:
    return {key: note[key] for key in ("path", "line", "quote", "removed", "text")}


def remove_button(change_id: str, gate: str, note: Json) -> Html:
    given = {"id": change_id, "gate": gate, "dropped": as_sent(note)}
    return button("button.btn.small", "Remove", "drop_comment", given)


def reattach(desk: Desk, change: Json, gate: Json) -> None:
    """A comment stays if its line is the same, moves if only one line now reads so, and is otherwise outdated."""
    notes = [note for note in desk.comments[change["id"], gate["name"]] if note["digest"] != gate["digest"]]
    if not notes:
        return
    if gate["name"] in ("pr", "release", REVIEW):
        wanted = [(note["path"], note["quote"], note["removed"]) for note in notes]
        found = desk.client.call("diff_page", id=change["id"], find=wanted)["found"]
    else:
        found = [_artifact_lines(desk, change, note) for note in notes]
    for note, lines in zip(notes, found, strict=True):
        same = [line["line"] for line in lines if line["text"][:QUOTED] == note["quote"]]
        line = same[0] if len(same) == 1 else note["line"]
        note.update(digest=gate["digest"], line=line, outdated=line not in same)


def _artifact_lines(desk: Desk, change: Json, note: Json) -> list[Json]:
    if note["removed"]:
        return []
    text = desk.client.call("artifact", id=change["id"], artifact=note["path"].removesuffix(".md"))["text"]
    return [{"line": number, "text": line} for number, line in enumerate(text.split("\n"), 1)]


def outdated(desk: Desk, change: Json, gate: Json) -> Html | None:
    items = [
        spread(
            [
                soft(f"{note['path']}:{note['line']}"),
                tag("div.mono.soft.said", note["quote"]),
                tag("div.said", note["text"]),
            ],
            remove_button(change["id"], gate["name"], note),
            name="div.item",
        )
        for note in desk.comments[change["id"], gate["name"]]
        if note["outdated"]
    ]
    about = "Their lines have changed. They are still sent, quoting the line as it was."
    return card("Your outdated comments", items, about=about) if items else None
