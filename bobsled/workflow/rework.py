"""Going back: rework, edits, and evidence that has gone stale."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import ARTIFACTS, Change, Feedback
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.gates import Artifact, Draft
from bobsled.contracts.identity import Author
from bobsled.contracts.names import ArtifactName, GateName, State
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow import guards, table
from bobsled.workflow.decision import Decision
from bobsled.workflow.scope import owned_paths, risky_paths
from bobsled.workflow.standing import missing_reviews
from bobsled.workflow.tasks import in_hand, reopened, replanned

_GATES: tuple[GateName, ...] = (*ARTIFACTS, "pr")
_SHOWN = 5
_STAGE_WORDS: dict[State, str] = {**table.DRAFTS, "building": "build"}


def void_approvals(d: Decision, first: GateName) -> None:
    """Void one gate's approvals and all later ones."""
    later = _GATES[_GATES.index(first) :]
    if gates := tuple(dict.fromkeys(a.seat.gate for a in d.change.approvals if not a.stale and a.seat.gate in later)):
        d.emit(ev.ApprovalsVoided(gates=gates))


def void_evidence(d: Decision, cause: str) -> None:
    if d.change.current_candidate:
        d.emit(ev.EvidenceVoided(cause=cause))


def _void_artifacts(d: Decision, names: tuple[ArtifactName, ...]) -> None:
    if current := tuple(name for name in names if d.change.artifact(name)):
        d.emit(ev.ArtifactsVoided(names=current))


def go_back(d: Decision, trigger: str, stage: State, *feedback: Feedback, uses_round: bool = False) -> None:
    """Start a new run of the change at an earlier stage, voiding all that came of it."""
    if table.is_past(stage, d.change.stage):
        raise d.wrong_state(trigger)
    stuck = d.change.blocked.task_id if d.change.blocked else None
    d.move(trigger, stage)
    d.emit(ev.SentBack(uses_round=uses_round))
    void_approvals(d, table.DRAFTS.get(stage, "pr"))
    void_evidence(d, trigger.replace("_", " "))
    for item in feedback:
        d.emit(ev.FeedbackGiven(feedback=item))
    if stage == "building":
        for task in reopened(d.change.tasks, owned_paths(d.change), stuck):
            d.emit(ev.TaskMoved(task=task), task_id=task.spec.id)


def repair(d: Decision, trigger: str, summary: str, *feedback: Feedback) -> None:
    """Send the builder back with the evidence, or block when the rounds are used."""
    if (objection := guards.rounds_left(d.change, d.facts)) is None:
        go_back(d, trigger, "building", *feedback, uses_round=True)
    else:
        block_on_rounds(d, f"{summary} {objection}")


def block_on_rounds(d: Decision, cause: str, task_id: str | None = None) -> None:
    # `rework` would cut the other tasks' builders off.
    name, steer = d.change.id, "resume" if task_id else "rework"
    d.block(
        "rework_limit",
        f"{cause} Grant one more with `bobsled resume {name}`, "
        f"steer it with `bobsled {steer} {name} --comment TEXT`, or end it with `bobsled cancel {name}`.",
        task_id=task_id,
    )


def refuse_scope(d: Decision, problems: tuple[str, ...]) -> None:
    more = f"; and {len(problems) - _SHOWN} more" if len(problems) > _SHOWN else ""
    feedback = Feedback(stage="building", kind="scope", text="\n".join(problems))
    repair(d, "out_of_scope", f"The work was refused: {'; '.join(problems[:_SHOWN])}{more}.", feedback)


def failure_feedback(receipt: Receipt) -> Feedback:
    how = {"timed_out": "ran out of time", "setup_failed": "did not run, because set-up failed"}
    ending = how.get(receipt.outcome, f"exited with status {receipt.exit_code}")
    text = f"The check {receipt.name} (`{' '.join(receipt.argv)}`) {ending}."
    return Feedback(stage="building", kind="check", text=text, log=receipt.output_digest)


def raise_risk(d: Decision, paths: tuple[str, ...]) -> bool:
    """Raise the risk if these paths imply it. Returns whether it rose."""
    risky = risky_paths(paths, d.facts.config) if d.change.risk != "high" else ()
    if risky:
        d.emit(ev.RiskRaised(risk="high", paths=risky))
    return bool(risky)


def record_artifact(d: Decision, draft: Draft, attempt_id: str | None, *, stale: bool = False) -> None:
    earlier = ARTIFACTS[: ARTIFACTS.index(draft.name)]
    artifact = Artifact(
        **dict(draft),
        attempt_id=attempt_id,
        person=None if attempt_id else d.facts.person,
        inputs={name: digest for name, digest in d.change.inputs.items() if name in earlier},
        at=d.facts.at,
        ledger=d.facts.ledger,
        stale=stale,
    )
    d.emit(ev.ArtifactRecorded(artifact=artifact), attempt_id=attempt_id)
    if draft.name == "plan" and not stale:
        raise_risk(d, owned_paths(d.change))


def record_new_artifact(d: Decision, draft: Draft, attempt_id: str | None) -> None:
    record_artifact(d, draft, attempt_id)
    if draft.name == "plan":
        d.emit(ev.TasksPlanned(tasks=replanned(d.change.tasks, draft.tasks)))


def is_bundled(change: Change) -> bool:
    """A quick change's three artifacts stand or fall together until they are approved."""
    return change.quick and "intent" not in change.passed


def rework_stages(change: Change) -> list[State]:
    """The stages that a person may send it back to."""
    if change.origin == "config" or change.landing or change.ended:
        return []
    stages = table.WORK_STAGES if change.origin == "intent" else ("building",)
    return [stage for stage in stages if not table.is_past(stage, change.stage)]


def stage_named(word: str) -> State:
    """By what is made there, or by its state."""
    if stage := next((stage for stage, name in _STAGE_WORDS.items() if word.strip().lower() in (name, stage)), None):
        return stage
    raise InvalidInput("invalid_input", f"There is no stage {word!r}. Use one of: {', '.join(_STAGE_WORDS.values())}.")


@dataclass(frozen=True)
class Rework:
    comment: str
    stage: State | None = None

    def apply(self, d: Decision) -> None:
        change = d.change
        d.require(guards.not_landed)
        if change.state != "blocked":
            d.require(*table.DECISION)
        stage = self._stage(change)
        bundled = is_bundled(change)
        go_back(d, "rework", stage, Feedback(stage=stage, kind="comment", text=self.comment, person=d.person))
        if name := table.DRAFTS.get(stage):
            intent = change.artifact("intent")
            keeps_intent = bundled and intent is not None and intent.person is not None
            _void_artifacts(d, ARTIFACTS[ARTIFACTS.index(name) + keeps_intent :])

    def _stage(self, change: Change) -> State:
        if change.origin == "config":
            raise Refusal(
                "wrong_state",
                f"No agent works on a config change. Commit your edit to {change.branch}, or reject the change.",
            )
        reached = rework_stages(change)
        if self.stage and self.stage not in reached:
            wanted, usable = _STAGE_WORDS.get(self.stage, self.stage), " or ".join(_STAGE_WORDS[s] for s in reached)
            raise Refusal("wrong_state", f"{change.id} cannot go back to {wanted}. Use --to {usable}.")
        return "draft_intent" if is_bundled(change) else self.stage or reached[-1]


@dataclass(frozen=True)
class EditArtifact:
    draft: Draft
    on_branch: bool = False
    """It was committed by hand, so it is kept even when it is too early to count."""

    def apply(self, d: Decision) -> None:
        change, name = d.change, self.draft.name
        d.require(guards.not_landed)
        if (current := change.artifact(name)) and current.digest == self.draft.digest:
            return
        bundled = is_bundled(change) and change.artifact("plan") is not None
        stage = "draft_intent" if bundled else table.DRAFTED_IN[name]
        if change.origin != "intent" or table.is_past(stage, change.stage):
            if not self.on_branch:
                raise Refusal("wrong_state", f"{change.id} has no {name} to edit: it is {change.state}.")
            record_artifact(d, self.draft, None, stale=True)
            return
        go_back(d, "edit", stage)
        if not bundled:
            _void_artifacts(d, ARTIFACTS[ARTIFACTS.index(name) + 1 :])
        record_new_artifact(d, self.draft, None)


@dataclass(frozen=True)
class Refresh:
    """The candidate must be made and checked again. A queued approval stands for now."""

    cause: str
    checks_only: bool = False

    def apply(self, d: Decision) -> None:
        # Blocked on a review, checking again would end in a model call, which is for `resume` to ask for.
        wants_review = self.checks_only and d.change.stage == "reviewing" and missing_reviews(d.change)
        if d.change.stage not in table.ON_EVIDENCE or wants_review:
            raise d.wrong_state("verify")
        d.move("refresh")
        void_evidence(d, self.cause)
        if not all(a.queued for a in d.change.approvals if a.seat.gate == "pr" and not a.stale):
            void_approvals(d, "pr")


@dataclass(frozen=True)
class AdoptCommits:
    """People committed to the change's branch."""

    head: str
    changes_code: bool
    code_authors: tuple[Author, ...]
    edits: tuple[Draft, ...]

    def apply(self, d: Decision) -> None:
        d.emit(ev.BranchMoved(head=self.head))
        for author in self.code_authors:
            d.add_author(author)
        for draft in self.edits:
            EditArtifact(draft, on_branch=True).apply(d)
        block = d.change.blocked
        stuck = (task for task in in_hand(d.change.tasks) if block and block.task_id in (None, task.spec.id))
        task = next(stuck, None) if block and (block.reason, d.change.stage) == ("rework_limit", "building") else None
        # A regression test is proven by its checks alone.
        if self.changes_code and task and not task.spec.regression_test:
            # The person has done by hand what the builder could not.
            d.move("resume", "building")
            d.move_task(task.spec.id, state="done", work=None, problems=())
        elif (self.changes_code or d.change.lands_on == "github") and d.change.stage in table.ON_EVIDENCE:
            Refresh("a person committed to the branch").apply(d)
            void_approvals(d, "pr")
