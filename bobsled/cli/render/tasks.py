"""A plan's tasks, as a graph."""

from itertools import groupby

from bobsled.cli.render.console import heading, line, table, text, word
from bobsled.client.transport import Json
from bobsled.sdk import words


def graph(change: Json) -> None:
    line(text(change["title"], "bold"))
    if not change["tasks"]:
        line("It has no plan yet." if change["origin"] == "intent" else "It came with its own diff, so it has no plan.")
    in_order = sorted(change["tasks"], key=lambda task: task["wave"])
    for number, wave in groupby(in_order, key=lambda task: task["wave"]):
        tasks = list(wave)
        heading(f"Step {number}{f': {len(tasks)} tasks can run at once' * (len(tasks) > 1)}")
        for task in tasks:
            line("  ", text(task["id"], "cyan"), "  ", word(task["state"]), "  ", " ".join(task["title"].split()))
            for note in (f"may change {', '.join(task['owned_paths'])}", *words.task_notes(task)):
                line("    ", text(note, "dim"))


def overview(change: Json) -> None:
    # From the ledger, not the plan's text: these are the paths that will be enforced.
    rows = (
        (t["id"], word(t["state"]), ", ".join(t["owned_paths"]), "; ".join(words.task_notes(t)))
        for t in change["tasks"]
    )
    table(("task", "state", "may change", "notes"), rows)
