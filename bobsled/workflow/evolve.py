"""The fold: a change's state is its events, applied in order."""

from bobsled.contracts import events as ev
from bobsled.contracts.change import Change, Feedback, Step
from bobsled.contracts.effects import Outer
from bobsled.contracts.identity import Attempt
from bobsled.contracts.names import ENDED, State
from bobsled.workflow.tasks import evolve_tasks


def evolve(change: Change | None, event: ev.Event) -> Change:
    if isinstance(created := event.payload, ev.ChangeCreated):
        return Change(
            **dict(created.birth),
            state=created.state,
            stage=created.state,
            risk=created.birth.declared_risk,
            quick=created.quick,
            head=created.head,
            outer=Outer(issue=created.birth.issue)
            if created.birth.issue or created.birth.lands_on == "github"
            else None,
            waits_for=created.birth.after,
            created_at=event.at,
            updated_at=event.at,
        )
    if change is None:
        raise ValueError(f"event {event.id} belongs to change {event.change_id}, which was never created")
    for part in (_lifecycle, _gates, _work, _evidence):
        if fields := part(change, event):
            break
    fields |= _offer(change, event.payload)
    return change.but(**fields, tasks=evolve_tasks(change.tasks, event.payload), updated_at=event.at)


def _offer(change: Change, payload: ev.Payload) -> dict[str, object]:
    if isinstance(payload, ev.OuterMoved):
        return {"outer": payload.outer}
    if isinstance(payload, ev.GateOpened) and (payload.gate.name, change.lands_on) == ("pr", "github"):
        return {"offered": True}
    moved = isinstance(payload, ev.BranchMoved) and payload.head != change.head
    # What went to the records branch meanwhile has to be committed on the change's own.
    released = change.offered and (moved or isinstance(payload, ev.SentBack | ev.HeadReleased))
    return {"offered": False, "records": None} if released else {}


def _lifecycle(change: Change, event: ev.Event) -> dict[str, object]:
    match event.payload:
        case ev.Transitioned(source=source, target=target, trigger=trigger):
            step = Step(
                source=source,
                target=target,
                trigger=trigger,
                actor=event.actor,
                at=event.at,
                attempts=len(change.attempts),
            )
            stage = change.stage if target == "blocked" or target in ENDED else target
            return {"state": target, "stage": stage, "gate": None, "blocked": None, "steps": (*change.steps, step)}
        case ev.Blocked(block=block):
            return {"blocked": block, "deferred": tuple(other for other in change.deferred if other != block)}
        case ev.BlockDeferred(block=block):
            return {"deferred": (*change.deferred, block)}
        case ev.WaitEnded():
            return {"waits_for": None}
        case ev.SentBack(uses_round=uses_round):
            return {"run": change.run + 1, "rounds_used": change.rounds_used + uses_round, "deferred": ()}
        case ev.LimitRaised(rounds=rounds, limits=limits):
            return {"rounds_granted": change.rounds_granted + rounds, "limits": change.limits | limits}
        case ev.RiskRaised(risk=risk, paths=paths):
            return {"risk": risk, "risk_paths": paths, "quick": change.quick and risk != "high"}
        case ev.FixClaimed(checks=checks):
            return {"fixes": (*change.fixes, *checks)}
        case ev.FeedbackGiven(feedback=feedback):
            return {"feedback": (*change.feedback, feedback)}
        case ev.BranchMoved(head=head, records=None):
            return {"head": head}
        case ev.BranchMoved(head=head, records=records):
            committed = tuple(a if a.commit else a.but(commit=head) for a in change.artifacts)
            return {"head": head, "records": records, "artifacts": committed}
        case ev.LandingStarted(landing=landing):
            return {"landing": landing}
        case ev.LandingEnded(landed=landed):
            return {"landing": change.landing.but(done=True) if landed and change.landing else None}
    return {}


def _gates(change: Change, event: ev.Event) -> dict[str, object]:
    match event.payload:
        case ev.ArtifactRecorded(artifact=artifact):
            older = (a.but(stale=True) if a.name == artifact.name else a for a in change.artifacts)
            return {"artifacts": (*older, artifact)}
        case ev.ArtifactsVoided(names=names):
            return {"artifacts": tuple(a.but(stale=True) if a.name in names else a for a in change.artifacts)}
        case ev.GateOpened(gate=gate):
            # A half-approved gate that opens again starts over.
            kept = tuple(a if a.seat.gate in change.passed else a.but(stale=True) for a in change.approvals)
            return {"gate": gate, "approvals": kept}
        case ev.ApprovalRecorded(approval=approval):
            return {"approvals": (*change.approvals, approval)}
        case ev.GateSeen(sighting=sighting):
            return {"looks": (*change.looks, sighting)}
        case ev.GatePassed(gates=gates):
            return {"passed": (*change.passed, *gates), "gate": None}
        case ev.ApprovalsVoided(gates=gates):
            return {
                "passed": tuple(name for name in change.passed if name not in gates),
                "approvals": tuple(a.but(stale=True) if a.seat.gate in gates else a for a in change.approvals),
            }
    return {}


def _work(change: Change, event: ev.Event) -> dict[str, object]:
    def replacing(attempt: Attempt) -> tuple[Attempt, ...]:
        return tuple(attempt if other.id == attempt.id else other for other in change.attempts)

    def addressed(stage: State | None, task_id: str | None = None) -> tuple[Feedback, ...]:
        return tuple(item.but(addressed=True) if item.is_for(stage, task_id) else item for item in change.feedback)

    match event.payload:
        case ev.AttemptStarted(attempt=attempt):
            return {"attempts": (*change.attempts, attempt)}
        case ev.AttemptRevoked(attempt_id=attempt_id):
            return {"attempts": replacing(change.attempt(attempt_id).but(outcome="cancelled"))}
        case ev.AttemptFinished(attempt=attempt):
            # A builder has met its feedback only once its work is accepted.
            met = attempt.outcome == "succeeded" and attempt.role not in ("build", "verify")
            return {"attempts": replacing(attempt), "feedback": addressed(attempt.stage if met else None)}
        case ev.TaskMoved(task=task) if task.state == "built":
            return {"feedback": addressed("building", task.spec.id)}
        case ev.TaskMoved(task=task):
            # A task's own receipts are no evidence for the change, and count only while its work waits on them.
            own = [r.subject in ("task", "unfixed") and r.task_id == task.spec.id for r in change.receipts]
            return {"receipts": tuple(r.but(stale=True) if o else r for r, o in zip(change.receipts, own, strict=True))}
        case ev.ActionRecorded(objection=objection) if event.attempt_id:
            acting = change.attempt(event.attempt_id)
            counted = acting.but(actions=acting.actions + 1, actions_denied=acting.actions_denied + bool(objection))
            return {"attempts": replacing(counted)}
        case ev.AuthorAdded(author=author):
            return {"authors": (*change.authors, author)}
    return {}


def _evidence(change: Change, event: ev.Event) -> dict[str, object]:
    match event.payload:
        case ev.CandidatePrepared(candidate=candidate):
            return {"candidate": candidate}
        case ev.EvidenceVoided(cause=cause):
            return {
                "refreshed": cause,
                "candidate": change.candidate.but(stale=True) if change.candidate else None,
                "receipts": tuple(receipt.but(stale=True) for receipt in change.receipts),
                "reviews": tuple(review.but(stale=True) for review in change.reviews),
            }
        case ev.ReceiptRecorded(receipt=receipt):
            return {"receipts": (*change.receipts, receipt)}
        case ev.ReviewRecorded(review=review, findings=findings, resolves=resolves):
            older = (f.but(resolved_by=review.id) if f.id in resolves else f for f in change.findings)
            return {"reviews": (*change.reviews, review), "findings": (*older, *findings)}
        case ev.ReviewCarried(review_id=review_id, candidate_id=candidate_id):
            carried = (
                r.but(stale=False, candidate_id=candidate_id) if r.id == review_id else r for r in change.reviews
            )
            return {"reviews": tuple(carried)}
        case ev.AssessmentRecorded(assessment=assessment):
            return {"assessments": (*change.assessments, assessment)}
        case ev.MaintenanceRecorded(maintenance=maintenance):
            return {"maintenance": maintenance}
        case ev.WaiverRecorded(waiver=waiver):
            return {"waivers": (*change.waivers, waiver)}
    return {}
