"""How times, costs, pairs and outcomes are put into words, the same in the CLI and the dashboard."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from bobsled.client.transport import Json

Tone = Literal["good", "bad", "waiting", "quiet", "plain"]
_TONES: dict[Tone, str] = {
    "good": "completed passed succeeded approve enforced carried done ready independent measured governed current",
    "bad": "blocked failed timed_out setup_failed unavailable critical important high refused "
    "uncertain ungoverned unverified rejected",
    "waiting": "flaky paused waived question interrupted advisory changes_requested target_broken untested stale "
    "override lapsed adopted",
    "quiet": "cancelled skipped planned unmeasured revoked absent",
}


def tone_of(word: str) -> Tone:
    """What a state, an outcome or a severity means for the reader."""
    usual: Tone = "waiting" if word.startswith("awaiting") else "plain"
    return next((tone for tone, words in _TONES.items() if word in words.split()), usual)


def duration(start: str, end: str | None = None) -> str:
    """From `start` to `end`, or to now."""
    seconds = (
        (datetime.fromisoformat(end) if end else datetime.now(UTC)) - datetime.fromisoformat(start)
    ).total_seconds()
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{max(seconds, 0):.{int(end is not None and seconds < 10)}f}s"


def cost_of(item: Json) -> str:
    """A change's, an attempt's or a trial's."""
    if item["cost_usd"] is None:
        return "unknown"
    at_least = "" if item.get("cost_complete", True) else "≥ "
    return f"{at_least}${item['cost_usd']:.2f}{' (estimate)' * item['cost_estimated']}"


def pair(attempt: Json) -> str:
    """What was asked for and, if it differs, what answered."""
    served = ", ".join(attempt["resolved_models"]) or "unreported"
    differs = f" (served: {served})" if served != attempt["model"] and attempt["ended_at"] else ""
    return f"{attempt['runner']}/{attempt['model']}{differs}{' [simulated]' * attempt['simulated']}"


def deciders(gate: Json) -> str:
    seats = (
        f"owner of policy {s['policy']}" if s["policy"] else s["role"].replace("_", " ") for s in gate["waits_for"]
    )
    return f"the {' and the '.join(dict.fromkeys(seats))}"


def task_notes(task: Json) -> list[str]:
    proof = "it failed, and is" if task["state"] == "done" else "it must fail, and is then"
    notes = (
        task["depends_on"] and f"after {', '.join(task['depends_on'])}",
        task["shares_paths_with"] and f"after {', '.join(task['shares_paths_with'])}, whose paths it shares",
        task["regression_test"] and f"a regression test: {proof} locked",
        task["checks"] and f"checked by {', '.join(task['checks'])}",
        task["environment"] and f"in the environment {task['environment']}",
        task["runner"] and f"built by {task['runner']}",
        task["repairs"] and f"repairs: {task['repairs']}",
    )
    return list(filter(None, notes))


def ran_on(receipt: Json) -> str:
    """Nothing for the candidate, which is the usual."""
    return "" if receipt["subject"] == "candidate" else f" on {receipt['ran_on']}"


def command_of(invocation: Json) -> str:
    return shlex.join([*invocation["command"], *invocation["arguments"]])


def reach_of(invocation: Json) -> str:
    given = ", ".join(invocation.get("credentials", ())) or "no credentials"
    if invocation.get("execution") in ("native", "openhands"):
        return f"It runs with {given}, under {invocation['execution']}: nothing limits its files or hosts."
    return f"It runs with {given}, and reaches {', '.join(invocation.get('hosts', ())) or 'no host'}."


def override_of(commit: Json) -> str:
    return "needed" if commit["needs_override"] else "recorded" * (commit["standing"] not in ("governed", "adopted"))


def about_grant(grant: Json) -> str:
    call = grant["invocation"]
    notes = (
        call and f"{command_of(call)}, from {call['commit'][:12]}",
        grant["state"] == "lapsed" and f"the {' and '.join(grant['changed'])} changed",
        grant["simulated"] and "on a simulated GitHub",
    )
    return "; ".join(filter(None, notes))


def on_github(change: Json) -> list[str]:
    """Where its pull request stands, and what was unusual about its merge."""
    pull, landing = change["pull_request"] or {}, change["landing"] or {}
    queue = {
        "by_queue": "A merge queue put it on a later base, where `bobsled check` is required.",
        "before_queue": "A merge queue put it on a later base, on which Bobsled's checks did not run.",
    }
    notes = (
        change["github_problem"],
        change["state"] == "awaiting_pr_approval" and pull.get("waiting"),
        landing.get("merged_by") and f"{landing['merged_by']} merged it on GitHub.",
        queue.get(landing.get("verified", "")),
        *(f"Not met when it merged: {unmet}" for unmet in landing.get("unmet", ())),
    )
    return [note for note in notes if note]


def revert_of(change: Json) -> str:
    landing = change["landing"]
    if change["lands_on"] == "local":
        return f"git revert -m 1 {landing['commit'][:12]}"
    return f"revert {change['pull_request']['url']}"


def of_task(change: Json) -> str:
    """Which of several tasks a block is about."""
    task_id = change["blocked"].get("task_id")
    return f" (task {task_id})" if task_id and len(change["tasks"]) > 1 else ""


def review_labels(review: Json) -> list[str]:
    labels = (
        "a person's review" * review["by_person"],
        "independent" if review["independent"] else "not independent",
        "does not count" * (not review["counts"]),
        "simulated" * review["simulated"],
        "stale" * review["stale"],
    )
    return list(filter(None, labels))


def standing_reviews(change: Json) -> list[Json]:
    """The current reviews, and older ones with a finding that is still open."""
    with_findings = {finding["review_id"] for finding in change["findings"] if not finding["stale"]}
    return [review for review in change["reviews"] if not review["stale"] or review["id"] in with_findings]


def fate_of(finding: Json) -> str:
    return "waived" if finding["waived"] else "open" if finding["open"] else "resolved" * bool(finding["resolved_by"])


def place_of(finding: Json) -> str:
    return ":".join(" ".join(str(part).split()) for part in (finding["path"], finding["line"]) if part)


def sign_in_of(probe: Json) -> str:
    states = {"key": ("key set", "key missing"), "login": ("signed in", "not signed in")}.get(probe["auth"])
    if states is None:
        return ""
    return f"{probe['auth']}: unknown" if probe["signed_in"] is None else states[not probe["signed_in"]]


def health_of(probe: Json) -> str:
    if probe["paused"] or probe["ready"]:
        return "paused" if probe["paused"] else "ready"
    return (
        "not installed"
        if probe["program"] is None
        else sign_in_of(probe)
        if probe["signed_in"] is False
        else "unavailable"
    )


def last_trial_of(probe: Json) -> str:
    if (trial := probe["trial"]) is None:
        return "none"
    return f"{'passed' if trial['passed'] else 'failed'}, {'simulated' if trial['simulated'] else 'live'}"


def forecast_of(review: Json) -> tuple[Tone, str]:
    if not review["can_be_met"]:
        return "bad", f"cannot be met, so it will wait for a person: {'; '.join(review['problems'])}"
    if review["required"]:
        return "good", "can be met"
    return "plain", f"not required, and {'independent' if review['independent'] else 'not independent'}"


def by_likeness(entries: list[Json]) -> list[tuple[str, Json]]:
    """One entry for the risks at which a role is treated alike."""
    groups: dict[str, tuple[list[str], Json]] = {}
    for entry in entries:
        groups.setdefault(repr(entry | {"risk": None}), ([], entry))[0].append(entry["risk"])
    order = list(dict.fromkeys(entry["role"] for entry in entries))
    merged = (("any" if len(risks) == 3 else ", ".join(risks), entry) for risks, entry in groups.values())
    return sorted(merged, key=lambda item: order.index(item[1]["role"]))


def notes(change: Json) -> Iterator[tuple[str, list[str]]]:
    """What was out of the ordinary in how work was routed and what it was refused, each with any details."""
    for attempt in change["attempts"]:
        if attempt["routed_by"] in ("fallback", "escalation"):
            yield (
                f"{attempt['role']} went to {pair(attempt)} by {attempt['routed_by']}.",
                attempt["routing"]["passed_over"],
            )
        if denied := attempt["actions_denied"]:
            yield f"The broker denied {denied} of the {attempt['actions']} calls of {attempt['role']}.", []
    runs = [(a["role"], a) for a in change["attempts"]] + [("checks", r) for r in change["receipts"] if not r["stale"]]
    for stage, host in dict.fromkeys((stage, host) for stage, run in runs for host in run["refused_hosts"]):
        yield f'{host} was refused. To allow it, add to the environment: stage_hosts: {{{stage}: ["{host}"]}}', []


def not_plain_from_the_diff(change: Json) -> Iterator[tuple[str, list[str]]]:
    lists = {
        "Packages added or moved": change["dependencies"],
        "Binary files, which no reviewer was shown": change["binary_paths"],
        "Merge conflicts that the builder resolved": sorted({p for a in change["attempts"] for p in a["conflicts"]}),
    }
    return ((title, items) for title, items in lists.items() if items)
