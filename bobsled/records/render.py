"""A change's records, as files. They are a pure function of its state, so writing them twice is harmless."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bobsled.contracts.base import canonical_json, digest_bytes
from bobsled.contracts.change import ARTIFACTS, Change
from bobsled.contracts.evidence import Review
from bobsled.contracts.gates import Artifact
from bobsled.contracts.incidents import Maintenance
from bobsled.contracts.names import RECORDS_DIR, ArtifactName
from bobsled.workflow.gates import lasting

FORMAT_VERSION = 1
INDEX, LANDING, REVIEWS = "change.json", "landing.json", "review.md"
RECORDS_BRANCHES = "bobsled-records/"
_CHANGE_FIELDS = {
    "id", "title", "origin", "target", "branch", "base", "brought", "creator", "created_at", "declared_risk", "risk",
    "authors", "fixes", "lands_on", "quick", "passed", "candidate", "incident",
}  # fmt: skip


class File(NamedTuple):
    name: str
    data: bytes
    stale: bool = False


def folder_of(change_id: str) -> str:
    return f"{RECORDS_DIR}/{change_id}"


def artifact_paths(change_id: str) -> dict[str, ArtifactName]:
    """The only records that a person may edit."""
    return {f"{folder_of(change_id)}/{name}.md": name for name in ARTIFACTS}


def render(change: Change, read: Callable[[str], bytes]) -> dict[str, bytes]:
    files = list(_files(change, read))
    # A record's bytes are hashed into gates and must last, so the index says which ones have been superseded.
    listed = [{"name": file.name, "digest": digest_bytes(file.data), "stale": file.stale} for file in files]
    index = change.model_dump(mode="json", include=_CHANGE_FIELDS) | {"simulated": change.simulated, "files": listed}
    files.append(File(INDEX, record_file("change", index)))
    return {f"{folder_of(change.id)}/{file.name}": file.data for file in files}


def record_file(kind: str, record: object) -> bytes:
    return canonical_json({"format": FORMAT_VERSION, "kind": kind, "record": record}).encode()


def _files(change: Change, read: Callable[[str], bytes]) -> Iterator[File]:
    for name in ARTIFACTS:
        if artifact := change.latest(name):
            provenance = record_file("provenance", _provenance(change, artifact))
            yield File(f"{name}.md", read(artifact.digest), artifact.stale)
            yield File(f"{name}.provenance.json", provenance, artifact.stale)
    for approval in change.approvals:
        data = record_file("approval", lasting(approval))
        yield File(f"approvals/{approval.id}-{approval.seat.gate}.json", data, approval.stale)
    for receipt in change.receipts:
        label, data = re.sub(r"[^A-Za-z0-9_-]", "-", receipt.name), record_file("receipt", lasting(receipt))
        yield File(f"evidence/{receipt.id}-{receipt.kind}-{label}.json", data, receipt.stale)
    for review in change.reviews:
        yield File(f"evidence/{review.id}-{review.role}.json", record_file("review", lasting(review)), review.stale)
    for finding in change.findings:
        yield File(f"evidence/{finding.id}-finding.json", record_file("finding", finding))
    for waiver in change.waivers:
        yield File(f"evidence/{waiver.id}-waiver.json", record_file("waiver", lasting(waiver)))
    for number, assessment in enumerate(change.assessments, 1):
        yield File(f"evidence/assessment-{number}.json", record_file("assessment", assessment))
    for attempt in change.attempts:
        if attempt.ended_at:
            record = attempt.model_dump(
                mode="json", exclude={"site": True, "session_id": True, "failure": True, "routing": {"passed_over"}}
            )
            yield File(f"evidence/attempt-{attempt.id}.json", record_file("attempt", record))
    if change.reviews:
        sections = (_review_section(change, review) for review in reversed(change.reviews))
        yield File(REVIEWS, "\n".join(("# Reviews\n\nNewest first.\n", *sections)).encode())
    # A local landing is the merge commit that holds these files, and needs no record of its own.
    if change.landed and change.lands_on == "github":
        yield File(LANDING, record_file("landing", change.landing))
    if change.maintenance:
        yield File("maintenance.json", record_file("maintenance", change.maintenance))
        yield File("maintenance.md", _maintenance(change.maintenance).encode())


def _maintenance(record: Maintenance) -> str:
    window = (
        f"{record.commit} on {record.target}, from {record.started_at.isoformat()} to {record.ended_at.isoformat()}"
    )
    bands = (f"{b.band} ({b.metric}): {b.status}; {b.points} points, {b.signals} signals" for b in record.bands)
    said = "\n".join((window, record.summary, *bands, *(f"Incident {name}" for name in record.incidents)))
    return f"# Maintenance record: {record.outcome}\n\n{_quoted(said)}"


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
