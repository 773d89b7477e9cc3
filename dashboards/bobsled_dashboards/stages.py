"""A change's stages: where it is among them, and for each, what was made, by whom, under what, and who accepts it."""

from collections.abc import Iterator
from typing import NamedTuple

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards.inert import Content, Html, tag
from bobsled_dashboards.parts import card, chip, row, soft, spoken, table, to_change
from bobsled_dashboards.releases import status


class Stage(NamedTuple):
    name: str
    states: tuple[str, ...]
    gate: str | None = None


STAGES = (
    Stage("Intent", ("draft_intent", "awaiting_intent_approval"), "intent"),
    Stage("Spec", ("designing", "awaiting_spec_approval"), "spec"),
    Stage("Plan", ("planning", "awaiting_plan_approval"), "plan"),
    Stage("Build", ("building",)),
    Stage("Verify", ("verifying",)),
    Stage("Review", ("reviewing",)),
    Stage("Land", ("awaiting_pr_approval",), "pr"),
    Stage("Release", ("ready_to_deploy", "awaiting_release_approval", "deploying", "monitoring"), "release"),
)
_TOOLS = {"read_only": "reads only", "isolated": "own edits and shell", "brokered": "the broker's tools"}
_TRIGGERS = {
    "submit": "Draft finished",
    "submit_quick": "Intent, spec and plan drafted as one",
    "approve": "Approved",
    "built": "Every task built",
    "verified": "Checks passed",
    "landed": "Approved and landed",
    "no_deploy": "Nothing to deploy",
    "merged": "Merged on GitHub",
    "closed": "Closed on GitHub",
    "release_changed": "What would be deployed changed",
    "released_with_later": "Deployed with a later change",
    "deployed": "Deployed",
    "deploy_failed": "The deploy failed",
    "monitored": "Monitoring ended",
    "policy_failed": "A policy was broken",
    "findings": "Review findings to mend",
    "out_of_scope": "Edits outside the plan",
    "conflict": "Merge conflict",
    "needs_paths": "The builder needs more paths",
    "refresh": "Sent to be verified again",
    "rework": "Sent back",
    "edit": "Edited",
    "reject": "Rejected",
    "block": "Blocked",
    "resume": "Resumed",
    "cancel": "Cancelled",
}
_SUBMITTED = {"reviewing": "Reviews passed", "ready_to_deploy": "Ready to release"}


def trigger_of(step: Json) -> str:
    if step["trigger"] == "submit" and step["source"] in _SUBMITTED:
        return _SUBMITTED[step["source"]]
    return _TRIGGERS.get(step["trigger"]) or spoken(step["trigger"]).capitalize()


def actor_of(step: Json) -> str:
    return str(step["actor"]).partition(" <")[0]


def place_of(change: Json) -> str:
    stage = next(stage for stage in STAGES if change["stage"] in stage.states)
    return f"at the {stage.gate} gate" if change["stage"].startswith("awaiting") else f"at the {stage.name} stage"


def _its_stages(change: Json) -> tuple[list[Stage], int]:
    """The stages that this change has, and the position of the present one."""
    visited = {change["stage"], *(step["target"] for step in change["transitions"])}
    skipped = {"Intent", "Spec", "Plan", "Build"} if change["origin"] != "intent" else set()
    own = [s for s in STAGES[:-1] if s.name not in skipped or visited.intersection(s.states)]
    own += [STAGES[-1]] * ("awaiting_release_approval" in visited)
    position = next((n for n, stage in enumerate(own) if change["stage"] in stage.states), len(own))
    return own, len(own) if change["state"] == "completed" else position


def timeline(change: Json) -> Html:
    stages, present = _its_stages(change)
    now = f"li.now.{words.tone_of(change['state'])}"
    steps = (
        tag(
            "li.done" if n < present else now if n == present else "li",
            stage.name,
            aria_current=n == present and "step",
        )
        for n, stage in enumerate(stages)
    )
    return tag("ol.timeline", steps, aria_label="Stages")


def at_a_glance(change: Json) -> Html:
    stages, present = _its_stages(change)
    rows = (tuple(_cells(change, stage, reached=n <= present, left=n < present)) for n, stage in enumerate(stages))
    headers = (
        "Stage and artifact",
        "Runner and model",
        "Policies and tools",
        "Evidence",
        "Who may accept",
        "Next, triggered by",
    )
    return card("Stages", table(headers, rows))


def _cells(change: Json, stage: Stage, *, reached: bool, left: bool) -> Iterator[Content]:
    artifact = next((a for a in change["artifacts"] if a["name"] == stage.gate and not a["stale"]), None)
    attempts = [
        a for a in change["attempts"] if a["stage"] in stage.states or (artifact and a["id"] == artifact["attempt_id"])
    ]
    latest = list({attempt["role"]: attempt for attempt in attempts}.values()) if reached or artifact else []
    yield [
        tag("h3" if reached else "span.soft", stage.name),
        soft(_product(change, stage, artifact) if reached or artifact else None),
    ]
    yield tag(
        "div.breaks",
        artifact["person"] if artifact and artifact["person"] else [tag("div", words.pair(a)) for a in latest],
    )
    under = (f"{_TOOLS[a['profile']]}, {a['execution']}" for a in latest)
    policies = {name for attempt in latest for name in attempt["policies"]} | set(
        change["rules"] if stage.name == "Verify" else ()
    )
    yield [
        [tag("div", text) for text in dict.fromkeys(under)],
        policies and soft(f"policies: {', '.join(sorted(policies))}"),
    ]
    yield row(_evidence(change, stage, latest))
    holders = change["holders"].get(stage.gate)
    yield (
        [spoken(holders["role"]), soft(", ".join(holders["people"]) or "the operator")]
        if holders
        else tag("span.soft", "Bobsled's guards")
    )
    # A quick change passes the spec's states by.
    passed_by = "submit_quick" if stage.name == "Spec" else None
    steps = [s for s in change["transitions"] if s["source"] in stage.states or s["trigger"] == passed_by]
    yield left and steps and [trigger_of(steps[-1]), soft(actor_of(steps[-1]))]


def _product(change: Json, stage: Stage, artifact: Json | None) -> Content:
    if artifact:
        return to_change(change["id"], f"{artifact['name']}.md", tab="artifacts", artifact=artifact["name"])
    links = {"Build": ("the diff", "diff"), "Verify": ("receipts", "evidence"), "Review": ("review.md", "evidence")}
    if stage.name in links:
        return to_change(change["id"], links[stage.name][0], tab=links[stage.name][1])
    if stage.name == "Release":
        return change["release"] and f"runbook {change['release']['invocation']['runbook']}"
    return stage.name == "Land" and change["landed_commit"] and tag("span.mono", change["landed_commit"][:10])


def _evidence(change: Json, stage: Stage, attempts: list[Json]) -> Iterator[Content]:
    if stage.name == "Verify":
        yield [
            chip(f"{name}: {standing}", words.tone_of(standing))
            for name, standing in (*change["rules"].items(), *change["checks"].items())
        ]
    if stage.name == "Review":
        yield [chip(review["verdict"]) for review in change["reviews"] if not review["stale"]]
    if stage.name == "Release":
        deploys = (receipt["outcome"] for receipt in change["receipts"] if receipt["kind"] == "deploy")
        yield [chip(f"deploy: {outcome}", words.tone_of(outcome)) for outcome in deploys]
        yield change["maintenance"] and status(change["maintenance"]["outcome"])
    if approval := next((a for a in change["approvals"] if a["gate"] == stage.gate and not a["stale"]), None):
        yield tag("span", chip("approved", "good"), title=approval["digest"])
    yield [to_change(change["id"], "transcript", "a.small", tab="output", log=attempt["id"]) for attempt in attempts]
