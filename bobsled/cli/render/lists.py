"""Many changes, and repositories."""

import json
import shlex
from pathlib import Path

from bobsled.cli.render.console import heading, line, quote, table, text, word
from bobsled.cli.render.next_steps import next_steps, print_steps, program
from bobsled.client.transport import Json
from bobsled.sdk.words import cost_of, duration


def _state(change: Json) -> object:
    if change["blocked"]:
        return text(f"blocked: {change['blocked']['reason']}", "red")
    if gate := change["gate"]:
        return text(f"{gate['name']} gate{' (stale)' * gate['stale']}", "yellow")
    return word("queued" if change["queued"] else change["state"])


def _title(change: Json) -> str:
    return f"{change['title']}{' [simulated]' * change['simulated']}"


def status(result: Json) -> None:
    if problem := result["ledger_problem"]:
        line(text(f"{problem} Run `bobsled ledger verify`.", "red"))
    if not (changes := result["changes"]):
        line("No changes yet.")
        print_steps(
            [(f'{program()} new "TITLE"', ""), (f"{program()} init", "first, in a repository that is not set up")]
        )
        return
    rows = (
        (
            c["id"],
            _state(c),
            word(c["risk"]),
            cost_of(c),
            duration(c["created_at"]),
            _title(c),
        )
        for c in changes
    )
    table(("change", "state", "risk", "cost", "age", "title"), rows, whole=5)
    if result["omitted"]:
        line(text(f"and {result['omitted']} older; --all lists them", "dim"))
    if waiting := next((change for change in changes if change["gate"] or change["blocked"]), None):
        print_steps([(f"{program()} show {waiting['id']}", "it waits for a person")])
    if any(change["gate"] and change["gate"]["stale"] for change in changes):
        line(text("\nStale: its target has moved. It is merged and checked again when you open or approve it.", "dim"))


def inbox(result: Json) -> None:
    if not result["changes"]:
        line("Nothing waits for you.")
    for change in result["changes"]:
        line(
            text(_title(change), "bold"),
            "  ",
            _state(change),
            f" · {change['risk']} risk · {duration(change['waiting_since'])}",
        )
        if change["blocked"]:
            quote(change["blocked"]["message"])
        else:
            line("  ", text(f"{program()} show {change['id']}", "cyan"))
        queue = " --queue" * bool(change["gate"] and change["gate"]["stale"] and change["gate"]["can_queue"])
        line("  ", text(next_steps(change)[0][0] + queue, "cyan"), "\n")


def checkout(result: Json) -> None:
    line(result["path"])


def privileged(result: Json) -> None:
    source = "the working copy, as it is not committed" if result["source"] == "working_copy" else "the target branch"
    heading(f"Privileged settings, from {source}")
    for key in sorted({*result["privileged"], *result["changed"]}):
        value = (
            json.dumps(result["privileged"][key], ensure_ascii=False) if key in result["privileged"] else "the default"
        )
        line(text("* " if key in result["changed"] else "  ", "yellow"), text(key, "bold"), f": {value}")
    line(text("* new or changed" if result["changed"] else "None is new or changed.", "dim"))


def repository(result: Json) -> None:
    if result.get("removed"):
        line(f"Removed {result['path']}.")
        return
    line(f"{result['path']} is registered and {'trusted' if result['trusted'] else 'not yet trusted'}.")
    if result.get("privileged"):
        privileged(result)
    ready = [('new "TITLE"', ""), ("doctor", "says what a change would still lack here")]
    place = "" if Path.cwd() == Path(result["path"]) else f" --repo {shlex.quote(result['path'])}"
    print_steps(
        [(f"{program()} {step}{place}", why) for step, why in (ready if result["trusted"] else [("repo trust", "")])]
    )


def repositories(result: Json) -> None:
    if not result["repositories"]:
        line(f"No repositories yet. Add one with `{program()} repo add PATH --trust`.")
        return
    rows = ((r["path"], r["default_branch"], "yes" if r["trusted"] else "no") for r in result["repositories"])
    table(("repository", "default branch", "trusted"), rows)
