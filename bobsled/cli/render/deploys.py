"""The release gate, what follows it, and what is deployed."""

from bobsled.cli.render.console import heading, line, table, text
from bobsled.cli.render.incidents import eval_offer, status
from bobsled.cli.render.next_steps import print_steps, program
from bobsled.client.transport import Json
from bobsled.sdk import incident_words, words
from bobsled.sdk.metric_words import minute


def _invocation(call: Json) -> None:
    line(f"Runbook {call['runbook']} on {call['target']}, from {call['commit'][:12]}: ", words.command_of(call))
    line(words.reach_of(call))
    line(text(f"Its digest is {call['digest'][:12]}.", "dim"))


def release_gate(terms: Json) -> None:
    heading("What approving runs")
    _invocation(terms["invocation"])
    heading(f"Commits since {terms['deployed'][:12]}, which is deployed" if terms["deployed"] else "Commits to deploy")
    rows = ((c["commit"][:12], status(c["standing"]), words.override_of(c), c["title"]) for c in terms["commits"])
    table(("commit", "standing", "override", "title"), rows)
    for commit in terms["commits"]:
        if commit["rolled_back"]:
            line(text(f"{commit['commit'][:12]} was rolled back, and would go out again.", "yellow"))


def after_landing(change: Json) -> None:
    """Lines for a change's header."""
    if cause := change["incident"]:
        line(f"Proposed for incident {cause['id']} on {cause['band']}, which is ", status(cause["state"]), ".")
        eval_offer(cause)
    if change["released_with"]:
        line(change["released_with"])
    if change["state"] == "failed":
        line(
            "The deploy failed, and may have got part of the way. ",
            text(f"{program()} rollback", "cyan"),
            " shows the way back.",
        )
    if (release := change["release"]) and release["monitor_until"]:
        until = minute(release["monitor_until"])
        line(f"Deployed to {release['invocation']['target']}. The bands are watched until {until}.")
    if record := change["maintenance"]:
        line(f"Monitored on {incident_words.window_of(record)}: ", status(record["outcome"]), ". ", record["summary"])
    for incident in change["incidents"]:
        line(
            f"Incident {incident['id']} on {incident['band']} followed its deploy, and is ",
            status(incident["state"]),
            ".",
        )


def rollback_terms(terms: Json) -> None:
    back_to = terms["deploys"] and terms["deploys"][:12]
    line(f"From {terms['replaces'][:12]} back to {back_to or 'what was there before'}.")
    _invocation(terms["invocation"])
    to = f" --to {back_to}" if back_to else ""
    print_steps([(f"{program()} rollback{to} --digest {terms['digest'][:12]}", "nothing has run yet")])


def run(row: Json) -> None:
    line(row["summary"], ": ", status(row["state"]), ". ", row["note"])
    if row["log"]:
        line(text(f"Its output is in {row['log']}", "dim"))
    if row["state"] == "uncertain":
        print_steps([(f"{program()} effects reconcile", "it is not run again until that is settled")])


def deploys(result: Json) -> None:
    if not result["runs"]:
        line("No runbook has run.")
        return
    for target in result["targets"]:
        live = (
            f"{target['commit'][:12]}, from {target['change_id']}"
            if target["commit"]
            else "nothing that Bobsled deployed"
        )
        doubt = text(" A later run failed or is uncertain, so this may not be so." * target["in_doubt"], "yellow")
        line(text(target["name"], "bold"), f": {live}.", doubt)
    rows = (
        (f"{words.duration(r['started_at'])} ago", status(r["state"]), r["summary"], r["authority"])
        for r in result["runs"]
    )
    table(("when", "state", "what", "authorized by"), rows)
