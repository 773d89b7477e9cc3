"""Records as users see them, in `--json` output and in the SQL tables alike."""

from typing import Any

from bobsled.contracts.change import Block, Change
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.identity import Attempt

Row = dict[str, Any]

_CHANGE_FIELDS = {
    "id", "title", "state", "stage", "risk", "declared_risk", "risk_paths", "origin", "quick", "branch", "head",
    "target", "repository", "repository_id", "run", "rounds_used", "fixes", "limits", "created_at", "updated_at",
    "after", "waits_for", "lands_on", "issue",
}  # fmt: skip
_PULL_FIELDS = {"number", "url", "open", "waiting", "queue", "simulated"}


def _block_row(block: Block) -> Row:
    return block.model_dump(mode="json", exclude={"accounts"}, exclude_none=True) | {"cause": block.cause}


def change_row(change: Change) -> Row:
    return change.model_dump(mode="json", include=_CHANGE_FIELDS) | {
        "blocked": change.blocked and _block_row(change.blocked),
        "waiting_since": (change.steps[-1].at if change.steps else change.created_at).isoformat(),
        "pull_request": outer.model_dump(include=_PULL_FIELDS)
        if (outer := change.outer) and change.lands_on == "github"
        else None,
        "github_problem": (change.outer.problem or None) if change.outer else None,
        "landing": change.landing.model_dump(mode="json", exclude={"done"})
        if change.landing and change.landed
        else None,
        "queued": "pr" in change.passed and not (change.landed or change.ended),
        "creator": str(change.creator),
        "cost_usd": change.cost_usd,
        "cost_complete": all(attempt.cost_usd is not None for attempt in change.attempts),
        "cost_estimated": any(attempt.cost_estimated for attempt in change.attempts),
        "simulated": change.simulated,
        "landed_commit": change.landing.commit if change.landing and change.landed else None,
    }


def attempt_row(attempt: Attempt) -> Row:
    hidden = {"site", "endpoint_family", "allowances"}
    return attempt.model_dump(mode="json", exclude=hidden) | {"routed_by": attempt.routing.by}


def attempt_rows(change: Change) -> list[Row]:
    return [attempt_row(attempt) for attempt in change.attempts]


def receipt_row(receipt: Receipt) -> Row:
    fields = receipt.model_dump(mode="json", exclude={"ledger"})
    return fields | {"tree": receipt.binding.content, "base": receipt.binding.base, "ran_on": receipt.ran_on}


def approval_rows(change: Change) -> list[Row]:
    return [
        approval.model_dump(mode="json", include={"id", "digest", "comment", "queued", "at", "stale"})
        | approval.seat.model_dump(mode="json")
        | {"actor": str(approval.person), "commit": approval.terms.commit, "signed": bool(approval.signature)}
        for approval in change.approvals
    ]


def finding_rows(change: Change) -> list[Row]:
    still_open = {finding.id for finding in change.open_findings}
    waived = {waiver.name for waiver in change.waivers if waiver.kind == "finding"}
    reviews = {review.id: review for review in change.reviews}
    return [
        finding.model_dump(mode="json")
        | {
            "reviewer": str(reviews[finding.review_id].reviewer),
            "simulated": reviews[finding.review_id].simulated,
            "open": finding.id in still_open,
            "waived": finding.id in waived,
            "stale": reviews[finding.review_id].stale and finding.id not in still_open,
        }
        for finding in change.findings
    ]
