"""A change as `show` prints it."""

from bobsled.contracts import views
from bobsled.contracts.change import Change
from bobsled.contracts.names import GateName
from bobsled.contracts.releases import Release
from bobsled.engine.production.incident_views import after_landing
from bobsled.engine.store import Store
from bobsled.ledger.columns import receipt_with_log
from bobsled.workflow.gates import role_for
from bobsled.workflow.guards import commits_to_override, open_seats
from bobsled.workflow.holds import waivable_in
from bobsled.workflow.labels import controls
from bobsled.workflow.reviews import awaits_a_persons_review
from bobsled.workflow.rework import rework_stages
from bobsled.workflow.standing import check_statuses, rule_statuses
from bobsled.workflow.table import GATE_OF
from bobsled.workflow.tasks import overlap, waves


def change_view(store: Store, change: Change, *, stale: bool = False) -> views.Row:
    """`stale` says that the target has moved since the open gate's evidence was made."""
    files, candidate = store.ledger.files, change.current_candidate
    return views.change_row(change) | {
        "revision": change.updated_at.isoformat(),
        "gate": gate_view(change, stale=stale),
        "holders": {gate: _holders(store, change, gate) for gate in GATE_OF.values()},
        "comments": [
            item.model_dump(include={"stage", "kind", "text"}) | {"person": str(item.person)}
            for item in change.feedback
            if item.person
        ],
        "candidate": candidate and candidate.commit,
        "changed_paths": candidate.paths if candidate else (),
        "can_review": awaits_a_persons_review(change),
        "can_waive": [f"{kind}:{name}" for kind, name in waivable_in(change)],
        "can_rework_to": rework_stages(change),
        "artifacts": [
            artifact.model_dump(mode="json", exclude={"ledger", "tasks", "person"})
            | {"person": artifact.person and str(artifact.person), "file": str(files.path(artifact.digest))}
            for artifact in change.artifacts
        ],
        "tasks": task_rows(change),
        "attempts": views.attempt_rows(change),
        "checks": check_statuses(change),
        "rules": rule_statuses(change),
        "dependencies": candidate.dependencies if candidate else (),
        "binary_paths": candidate.binary_paths if candidate else (),
        "assessment": next(
            (a.model_dump() for a in change.assessments if candidate and a.patch == candidate.patch), None
        ),
        "receipts": [receipt_with_log(store.ledger.files, receipt) for receipt in change.receipts],
        "reviews": [
            review.model_dump(mode="json", exclude={"ledger", "inputs", "candidate_id"})
            | {"reviewer": str(review.reviewer), "by_person": review.reviewer.person is not None}
            for review in change.reviews
        ],
        "findings": views.finding_rows(change),
        "approvals": views.approval_rows(change),
        "waivers": [w.model_dump(mode="json", exclude={"ledger"}) | {"person": str(w.person)} for w in change.waivers],
        "authors": [str(author) for author in change.authors],
        "transitions": [step.model_dump(mode="json") for step in change.steps],
        "controls": controls(change),
        **after_landing(store, change),
    }


def task_rows(change: Change) -> list[views.Row]:
    """`wave` numbers the tasks that can run at once. `shares_paths_with` are earlier ones that it must wait for."""
    wave_of = {task.spec.id: number for number, wave in enumerate(waves(change.tasks), 1) for task in wave}
    return [
        task.spec.model_dump(mode="json")
        | {
            "state": task.state,
            "repairs": len(task.repairs),
            "wave": wave_of[task.spec.id],
            "shares_paths_with": [
                other.spec.id
                for other in change.tasks
                if wave_of[other.spec.id] == wave_of[task.spec.id] - 1
                and other.spec.id not in task.spec.depends_on
                and overlap(task.spec, other.spec)
            ],
        }
        for task in change.tasks
    ]


def _holders(store: Store, change: Change, gate: GateName) -> views.Row:
    role, trust = role_for(gate, change), store.repositories[change.repository_id].trust
    return {"role": role, "people": trust.roles.get(role, ()) if trust else ()}


def _release_view(change: Change, release: Release) -> views.Row:
    unwaived = set(commits_to_override(change))
    commits = [commit.model_dump() | {"needs_override": commit.commit in unwaived} for commit in release.commits]
    return release.model_dump(mode="json") | {"commits": commits}


def gate_view(change: Change, *, stale: bool) -> views.Row | None:
    if (gate := change.gate) is None:
        return None
    on_github = gate.name == "pr" and change.lands_on == "github"
    openings = sum(step.target == change.state for step in change.steps)
    return gate.model_dump(mode="json", include={"name", "role", "digest", "opened_at"}) | {
        "commit": gate.terms.commit,
        "covers": list(dict.fromkeys(seat.gate for seat in gate.seats)),
        "waits_for": [seat.model_dump() for seat in open_seats(change)],
        "stale": stale,
        "can_queue": gate.name == "pr" and change.risk != "high" and change.lands_on == "local",
        "on_github": on_github,
        "can_decide": not on_github or bool(change.outer and change.outer.shows(change.head)),
        "release": gate.terms.release and _release_view(change, gate.terms.release),
        "reopened_because": change.refreshed if gate.name == "pr" and openings > 1 else None,
    }
