"""Attempts, receipts, reviews, approvals and patches."""

import sys
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import click

from bobsled.cli.render.console import heading, line, quote, show, table, text, word
from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled.sdk.words import cost_of, duration
from bobsled.text import inert, inert_log

_LOG_LINES = 30
_PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def attempts(change: Json) -> None:
    if change["attempts"]:
        # Said once where it is true of all, which keeps the rows within 80 columns.
        simulated = all(attempt["simulated"] for attempt in change["attempts"])
        shown = [attempt | {"simulated": False} for attempt in change["attempts"]] if simulated else change["attempts"]
        heading(f"Attempts{' [all simulated]' * simulated}")
        rows = (
            (a["role"], word(a["outcome"]), words.pair(a), duration(a["started_at"], a["ended_at"]), cost_of(a))
            for a in shown
        )
        table(("role", "outcome", "pair", "time", "cost"), rows, whole=2)
    _notes(change)


def _notes(change: Json) -> None:
    for note, details in words.notes(change):
        line(note)
        for detail in details:
            quote(detail)


def for_the_code_owner(change: Json) -> None:
    """What a diff and its receipts do not make plain."""
    for title, items in words.not_plain_from_the_diff(change):
        heading(title)
        quote("\n".join(items))
    if assessment := change["assessment"]:
        heading("Acceptance criteria (advisory)")
        for criterion in assessment["criteria"]:
            verdict = (
                text(f"shown by {criterion['receipt']}", "green") if criterion["met"] else text("not shown", "yellow")
            )
            line(verdict, ": ", " ".join(criterion["acceptance"].split()))
        if assessment["problem"]:
            quote(assessment["problem"])
    _notes(change)


def _receipts(receipts: list[Json], *, with_logs: bool) -> None:
    heading("Receipts")
    for receipt in receipts:
        notes = (
            f" on {receipt['ran_on']}" * (receipt["subject"] != "candidate"),
            f", exit {receipt['exit_code']}" * bool(receipt["exit_code"] and receipt["kind"] == "check"),
            f", {duration(receipt['started_at'], receipt['ended_at'])}",
            f", tree {receipt['tree'][:8]} on {receipt['base'][:8]}",
            " [simulated]" * receipt["simulated"],
            *(f" [emulated {name}]" for name in receipt["emulated"]),
            " [stale]" * receipt["stale"],
        )
        outcome = word("flaky" if receipt["flaky"] else receipt["outcome"])
        line(f"{receipt['kind']} {receipt['name']}: ", outcome, text("".join(notes), "dim" if receipt["stale"] else ""))
        if (
            receipt["kind"] == "policy"
            and (receipt["exit_code"] or receipt["name"] == "load")
            and Path(receipt["log"]).exists()
        ):
            quote(Path(receipt["log"]).read_text(encoding="utf-8"))
        elif receipt["log"] and (with_logs or receipt["outcome"] != "passed") and receipt["kind"] != "review":
            line(text(f"  {receipt['log']}{' (missing)' * (not Path(receipt['log']).exists())}", "dim"))


def _reviews(change: Json, reviews: list[Json]) -> None:
    for review in reviews:
        heading(
            f"{review['role']} by {review['reviewer']}: {review['verdict']} ({', '.join(words.review_labels(review))})"
        )
        quote(review["summary"])
        for finding in change["findings"]:
            if finding["review_id"] == review["id"]:
                fate = words.fate_of(finding)
                line(
                    f"{finding['id']} ",
                    word(finding["severity"]),
                    f" {words.place_of(finding)}",
                    f" [{fate}]" * bool(fate),
                )
                quote(finding["message"])
    if change["waivers"]:
        heading("Waivers")
        rows = (
            (f"{waiver['kind']} {waiver['name']}", waiver["person"], waiver["reason"]) for waiver in change["waivers"]
        )
        table(("what", "by", "reason"), rows)


def current(change: Json) -> None:
    """The evidence that stands now."""
    if receipts := [r for r in change["receipts"] if not r["stale"] and r["kind"] != "review"]:
        _receipts(receipts, with_logs=False)
    _reviews(change, words.standing_reviews(change))


def dossier(change: Json) -> None:
    line(text(change["title"], "bold"), f"  {change['id']} · ", word(change["state"]))
    line("Authors: ", "; ".join(change["authors"]) or "none yet")
    attempts(change)
    if change["receipts"]:
        _receipts(change["receipts"], with_logs=True)
    _reviews(change, change["reviews"])
    if change["approvals"]:
        heading("Approvals")
        for approval in change["approvals"]:
            labels = ["void"] if approval["stale"] else [label for label in ("queued", "signed") if approval[label]]
            line(
                f"{approval['gate']:<6} {approval['digest'][:12]}  {approval['at'][:19]} UTC  ",
                f"{approval['actor']}, as {approval['role'].replace('_', ' ')}",
                "".join(f" [{label}]" for label in labels),
            )
    heading("Controls")
    table(("", ""), ((name.replace("_", " "), word(label)) for name, label in change["controls"].items()))


def patch(result: Json) -> None:
    """In a pipe it is exact, so that `git apply` takes it."""
    if not result["diff"]:
        click.echo("There is no patch: nothing has been built, or it makes no difference to the target.", err=True)
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(result["diff"].encode(errors="surrogateescape"))
        return
    rows = inert(result["diff"]).splitlines()
    show([text(row, _PATCH_COLOURS.get(row[:1], ""))] for row in rows)


def checked(result: Json) -> None:
    line(f"Commit {result['commit'][:12]}: ", word("passed" if result["passed"] else "failed"))
    _receipts(result["receipts"], with_logs=True)
    if result["skipped"]:
        line(text(f"Not run: {', '.join(result['skipped'])}", "dim"))
    _ends_of_failed(result["receipts"])


def failing_logs(change: Json) -> None:
    """Why the checks that hold a change up failed, without a trip to `logs`."""
    standing = (r for r in change["receipts"] if r["kind"] == "check" and not r["stale"])
    _ends_of_failed(r for r in standing if r["subject"] == "candidate" and f"check:{r['name']}" in change["can_waive"])


def _ends_of_failed(receipts: Iterable[Json]) -> None:
    for name, receipt in {receipt["name"]: receipt for receipt in receipts}.items():
        if receipt["outcome"] != "passed" and receipt["log"] and Path(receipt["log"]).exists():
            with Path(receipt["log"]).open(encoding="utf-8", errors="replace") as log:
                end = "".join(map(inert_log, deque(log, _LOG_LINES)))
            heading(f"The end of {name}'s log")
            quote(end.strip("\n") or "(It is empty.)")
