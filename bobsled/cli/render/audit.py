"""An audit: what does not hold, what was set aside, and what the rest proves."""

from collections import Counter

from bobsled.cli.render.console import heading, line, quote, table, text
from bobsled.client.transport import Json

_MOST_LISTED = 20
_STYLES = {"governed": "green", "adopted": "yellow", "unverified": "red", "ungoverned": "red"}


def _one_line(value: object) -> str:
    """Records are anyone's to write, so none of their text may start a line of its own."""
    return " ".join(str(value).split())


def _head(commit: str, status: str, *rest: object) -> None:
    line(commit[:12], "  ", text(f"{status:<10}", _STYLES[status]), "  ", "  ".join(map(_one_line, filter(None, rest))))


def _adoption(adoption: Json | None) -> None:
    for problem in adoption["problems"] if adoption else ():
        line("  ", text("adoption: ", "red"), _one_line(problem))
    if adoption and not adoption["problems"]:
        line(f"  Adopted by {_one_line(adoption['person'])} on {adoption['at'][:10]} ({adoption['proof']}):")
        quote(adoption["reason"])


def _changes(changes: list[Json]) -> None:
    shown = changes if len(changes) <= _MOST_LISTED else [c for c in changes if c["breaks"] or c["notes"]]
    heading("Changes")
    for change in shown:
        _head(change["commit"], change["status"], change["id"], change["title"], "[simulated]" * change["simulated"])
        for found in change["breaks"]:
            line("  ", text(f"{found['link']}: ", _STYLES[change["status"]]), _one_line(found["message"]))
        for note in change["notes"]:
            line("  ", text(f"note: {_one_line(note)}", "dim"))
        _adoption(change["adoption"])
    if rest := len(changes) - len(shown):
        line(text(f"{rest:,} governed changes are not shown. --json lists them.", "dim"))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def report(result: Json) -> None:
    changes, bypasses = result["changes"], result["bypasses"]
    line(
        text(f"Audit of {result['range']}", "bold"),
        f" at {result['commit'][:12]}",
        ", before landing" * result["pending"],
    )
    if changes:
        _changes(changes)
    if bypasses:
        heading("Commits that are part of no change" if result["pending"] else "Commits that bypassed Bobsled")
    for bypass in bypasses:
        _head(bypass["commit"], bypass["status"], bypass["at"][:10], bypass["author"], bypass["subject"])
        if edited := bypass["edits_records_of"]:
            line(
                "  ",
                text("records: ", _STYLES[bypass["status"]]),
                f"It alters those of {_one_line(', '.join(edited))}.",
            )
        _adoption(bypass["adoption"])
    if result["waivers"]:
        heading("Waivers")
        rows = ((w["change_id"], f"{w['kind']} {w['name']}", w["person"], w["reason"]) for w in result["waivers"])
        table(("change", "what", "by", "reason"), (list(map(_one_line, row)) for row in rows))
    if result["unapproved"]:
        heading("Merged without an approval")
        line("The target named no other code owner who could have given one.")
        merges = ((m["change_id"], m["commit"][:12], f"@{m['merged_by']}") for m in result["unapproved"])
        table(("change", "commit", "merged by"), (list(map(_one_line, row)) for row in merges))
    _conclusion(result)


def _conclusion(result: Json) -> None:
    changes, counts = result["changes"], Counter(row["status"] for row in (*result["changes"], *result["bypasses"]))
    simulated = sum(change["simulated"] for change in changes)
    parts = (
        f"{_counted(counts['governed'], 'change')} governed"
        + f" ({len(result['unapproved']):,} merged without an approval)" * bool(result["unapproved"]),
        f"{_counted(counts['unverified'], 'change')} unverified" * bool(counts["unverified"]),
        f"{_counted(counts['ungoverned'], 'commit')} ungoverned" * bool(counts["ungoverned"]),
        f"{counts['adopted']:,} adopted" * bool(counts["adopted"]),
        f"{_counted(result['before_setup'], 'commit')} from before Bobsled" * bool(result["before_setup"]),
    )
    verdict = text("Passed", "bold green") if result["ok"] else text("Failed", "bold red")
    line(
        "\n", verdict, f": {', '.join(filter(None, parts))}.", f" {simulated:,} had simulated agents." * bool(simulated)
    )
    if changes:
        line(result["statement"])
    if result["pending"]:
        line("The pr approval is still to come, and was not checked." if result["ok"] else
             "To put a branch through the gates, run `bobsled new TITLE --branch NAME`.")  # fmt: skip
    elif not result["ok"]:
        line("Once a code owner has looked into one, `bobsled repo adopt COMMIT --reason TEXT` acknowledges it.")


def adopted(result: Json) -> None:
    changes = f" ({', '.join(result['changes'])})" * bool(result["changes"])
    line(f"Adopted {', '.join(commit[:12] for commit in result['commits'])}{changes}, as {result['person']}.")
    line(f"Other clones see it once you run: git push origin {result['branch']}")


def exported(result: Json) -> None:
    line(f"Wrote {result['path']}")
