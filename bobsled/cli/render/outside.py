"""Grants, releases, deploys and effects."""

from bobsled.cli.render.console import heading, line, table, text, word
from bobsled.cli.render.next_steps import print_steps, program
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


def invocation(call: Json) -> None:
    line(f"Runbook {call['runbook']} on {call['target']}, from {call['commit'][:12]}: ", words.command_of(call))
    line(text(f"Its digest is {call['digest'][:12]}.", "dim"))


def release_gate(terms: Json) -> None:
    heading("What approving runs")
    invocation(terms["invocation"])
    heading(f"Commits since {terms['deployed'][:12]}, which is deployed" if terms["deployed"] else "Commits to deploy")
    rows = ((c["commit"][:12], word(c["standing"]), words.override_of(c), c["title"]) for c in terms["commits"])
    table(("commit", "standing", "override", "title"), rows)


def rollback_terms(terms: Json) -> None:
    line(f"From {terms['replaces'][:12]} back to {(terms['deploys'] or 'what was there before')[:21]}.")
    invocation(terms["invocation"])
    to = f" --to {terms['deploys'][:12]}" if terms["deploys"] else ""
    print_steps([(f"{program()} rollback{to} --digest {terms['digest'][:12]}", "nothing has run yet")])


def effect(row: Json) -> None:
    line(row["summary"], ": ", word(row["state"]), ". ", row["note"])
    if row["log"]:
        line(text(f"Its output is in {row['log']}", "dim"))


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


def deploys(result: Json) -> None:
    if not result["runs"]:
        line("No runbook has run.")
        return
    for target in result["targets"]:
        line(
            text(target["name"], "bold"),
            f": {target['commit'][:12] if target['commit'] else 'nothing that Bobsled deployed'}",
        )
    rows = (
        (f"{words.duration(r['started_at'])} ago", word(r["state"]), r["summary"], r["authority"])
        for r in result["runs"]
    )
    table(("when", "state", "what", "authorized by"), rows)
