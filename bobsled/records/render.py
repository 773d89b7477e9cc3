"""A change's records, as files. They are a pure function of its state, so writing them twice is harmless."""

import re
from collections.abc import Callable, Iterator

from bobsled.contracts.base import canonical_json
from bobsled.contracts.change import ARTIFACTS, Change
from bobsled.contracts.evidence import Review
from bobsled.contracts.gates import Artifact
from bobsled.contracts.names import RECORDS_DIR, ArtifactName
from bobsled.workflow.gates import lasting

FORMAT_VERSION = 1
_CHANGE_FIELDS = {"id", "title", "origin", "target", "branch", "creator", "declared_risk", "risk", "authors", "fixes"}


def folder_of(change_id: str) -> str:
    return f"{RECORDS_DIR}/{change_id}"


def artifact_paths(change_id: str) -> dict[str, ArtifactName]:
    """The only records that a person may edit."""
    return {f"{folder_of(change_id)}/{name}.md": name for name in ARTIFACTS}


def render(change: Change, read: Callable[[str], bytes]) -> dict[str, bytes]:
    return {f"{folder_of(change.id)}/{name}": data for name, data in _files(change, read)}


def _json(kind: str, record: object) -> bytes:
    return canonical_json({"format": FORMAT_VERSION, "kind": kind, "record": record}).encode()


def _files(change: Change, read: Callable[[str], bytes]) -> Iterator[tuple[str, bytes]]:
    summary = change.model_dump(mode="json", include=_CHANGE_FIELDS) | {"simulated": change.simulated}
    yield "change.json", _json("change", summary)
    for name in ARTIFACTS:
        if artifact := change.latest(name):
            yield f"{name}.md", read(artifact.digest)
            yield f"{name}.provenance.json", _json("provenance", _provenance(change, artifact))
    for approval in change.approvals:
        yield f"approvals/{approval.id}-{approval.seat.gate}.json", _json("approval", lasting(approval))
    for receipt in change.receipts:
        label = re.sub(r"[^A-Za-z0-9_-]", "-", receipt.name)
        yield f"evidence/{receipt.id}-{receipt.kind}-{label}.json", _json("receipt", lasting(receipt))
    for review in change.reviews:
        yield f"evidence/{review.id}-{review.role}.json", _json("review", lasting(review))
    for finding in change.findings:
        yield f"evidence/{finding.id}-finding.json", _json("finding", finding)
    for waiver in change.waivers:
        yield f"evidence/{waiver.id}-waiver.json", _json("waiver", lasting(waiver))
    for number, assessment in enumerate(change.assessments, 1):
        yield f"evidence/assessment-{number}.json", _json("assessment", assessment)
    for attempt in change.attempts:
        if attempt.ended_at:
            record = attempt.model_dump(
                mode="json", exclude={"site": True, "session_id": True, "failure": True, "routing": {"passed_over"}}
            )
            yield f"evidence/attempt-{attempt.id}.json", _json("attempt", record)
    if change.reviews:
        sections = (_review_section(change, review) for review in reversed(change.reviews))
        yield "review.md", "\n".join(("# Reviews\n\nNewest first.\n", *sections)).encode()


def _provenance(change: Change, artifact: Artifact) -> dict[str, object]:
    made_by = {"runner", "model", "resolved_models", "simulated", "policy", "policy_source", "prompt", "transcript"}
    attempt = change.attempt(artifact.attempt_id) if artifact.attempt_id else None
    pair = attempt.model_dump(mode="json", include=made_by) if attempt else None
    return artifact.model_dump(mode="json", exclude={"stale", "commit"}) | {"made_by": pair}


def _quoted(text: str) -> str:
    """A reviewer's words in a code block, where they cannot pose as part of the record."""
    return "".join(f"    {line}\n" for line in text.splitlines())


def _review_section(change: Change, review: Review) -> str:
    labels = (
        "a person's review" if review.reviewer.person else "",
        "independent" if review.independent else "not independent",
        "" if review.counts else "does not count",
        "simulated" if review.simulated else "",
        "superseded" if review.stale else "",
    )
    waived = {waiver.name: f" (waived by {waiver.person})" for waiver in change.waivers if waiver.kind == "finding"}
    findings = (
        f"{finding}{waived.get(finding.id, '')}{f' (resolved by {finding.resolved_by})' if finding.resolved_by else ''}"
        for finding in change.findings
        if finding.review_id == review.id
    )
    said = "\n\n".join((f"Reviewer: {review.reviewer}\nPatch: {review.patch}", review.summary, *findings))
    return f"## {review.id} {review.role}: {review.verdict} ({', '.join(filter(None, labels))})\n\n{_quoted(said)}"
