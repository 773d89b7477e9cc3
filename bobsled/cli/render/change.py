"""One change: where it stands, and what its gate asks."""

from pathlib import Path

from bobsled.cli.render import deploys, evidence, tasks
from bobsled.cli.render.console import heading, line, quote, text, word
from bobsled.cli.render.next_steps import next_steps, print_steps, program
from bobsled.client.transport import Client, Json
from bobsled.sdk import words
from bobsled.sdk.words import cost_of
from bobsled.text import inert_line

_MOST_FILES = 20


def header(change: Json) -> None:
    labels = ["simulated"] * change["simulated"] + ["not isolated: gates are advisory"] * (
        change["controls"]["gates"] != "enforced"
    )
    line(text(change["title"], "bold"), text("".join(f"  [{label}]" for label in labels), "magenta"))
    cost = f" · cost {cost_of(change)}" if change["attempts"] else ""
    state = word("queued to land" if change["queued"] and not change["blocked"] else change["state"])
    line(change["id"], " · ", state, " · ", word(change["risk"]), " risk", cost)
    if limits := [f"{n.replace('_', ' ')} {label}" for n, label in change["controls"].items() if n.endswith("_limit")]:
        line(text(" · ".join(limits), "dim"))
    if change["waits_for"] and not change["blocked"]:
        line(f"It starts once {change['waits_for']} has landed.")
    if change["risk_paths"]:
        line("High risk because of: ", ", ".join(change["risk_paths"]))
    _ending(change)
    if landed := change["landed_commit"]:
        line(f"Landed on {change['target']} as {landed[:12]}.")
        if change["state"] == "cancelled":
            line(f"It was not released by Bobsled. To take it back out: {words.revert_of(change)}")
    if (pull := change["pull_request"]) and pull["url"]:
        line("Pull request: ", pull["url"], text("  [simulated]" * pull["simulated"], "magenta"))
    for note in words.on_github(change):
        line(note)
    deploys.after_landing(change)
    if block := change["blocked"]:
        heading(f"Blocked in {change['stage']}: {block['reason']}{words.of_task(change)}")
        quote(block["message"])


def _ending(change: Json) -> None:
    if change["state"] != "cancelled" or not change["transitions"]:
        return
    last = change["transitions"][-1]
    line(f"{'Rejected' if last['trigger'] == 'reject' else 'Cancelled'} by {last['actor']}.")
    if last["trigger"] == "reject" and change["comments"]:
        quote(change["comments"][-1]["text"])


def _files(paths: list[str]) -> None:
    heading(f"Files changed: {len(paths):,}")
    for path in paths[:_MOST_FILES]:
        line("  ", inert_line(path))
    if len(paths) > _MOST_FILES:
        line(text(f"  and {len(paths) - _MOST_FILES:,} more", "dim"))


def _gate(change: Json) -> None:
    if not (gate := change["gate"]):
        return
    for artifact in change["artifacts"]:
        if artifact["name"] in gate["covers"] and not artifact["stale"]:
            _artifact(change, artifact)
    if gate["name"] in ("pr", "release"):
        evidence.current(change)
        evidence.for_the_code_owner(change)
    if gate["release"]:
        deploys.release_gate(gate["release"])
    heading(f"Gate: {' + '.join(gate['covers'])}, for {words.deciders(gate)}")
    line("digest ", gate["digest"])
    if gate["reopened_because"]:
        line(f"Reopened after: {gate['reopened_because']}")


def _artifact(change: Json, artifact: Json) -> None:
    attempt = next((a for a in change["attempts"] if a["id"] == artifact["attempt_id"]), None)
    heading(f"{artifact['name']}.md, by {words.pair(attempt) if attempt else artifact['person']}")
    path = Path(artifact["file"])
    body = (
        path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else "(The retained copy is missing.)"
    )
    quote(body)
    for concern in artifact["concerns"]:
        line(text("Concern: ", "yellow"), " ".join(concern["message"].split()))
    if artifact["name"] == "plan":
        tasks.overview(change)


def brief(change: Json) -> None:
    header(change)
    reading = [(f"{program()} show {change['id']}", f"read the {gate['name']}")] if (gate := change["gate"]) else []
    print_steps(reading or next_steps(change))


def full(change: Json) -> None:
    header(change)
    if change["gate"]:
        if change["gate"]["name"] == "pr":
            _files(change["changed_paths"])
        _gate(change)
    else:
        if len(change["tasks"]) > 1:
            tasks.overview(change)
        evidence.attempts(change)
        evidence.current(change)
        if change["blocked"]:
            evidence.failing_logs(change)
    print_steps(next_steps(change))


def for_decision(client: Client, change: Json) -> None:
    """All that a person needs in order to answer at the open gate."""
    line()
    header(change)
    if change["gate"]["name"] == "pr":
        heading("The patch")
        evidence.patch(client.call("diff", id=change["id"]))
    _gate(change)
