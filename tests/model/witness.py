"""The invariants. The witness keeps its own account from the events and the world, and calls no guard."""

from typing import NamedTuple

from bobsled.contracts import events as ev
from bobsled.contracts.outputs import Question
from tests.model.proof import Proof
from tests.model.world import FAMILY, covers

ORDER = (
    "draft_intent", "awaiting_intent_approval", "designing", "awaiting_spec_approval", "planning",
    "awaiting_plan_approval", "building", "verifying", "reviewing", "awaiting_pr_approval", "ready_to_deploy",
    "awaiting_release_approval", "deploying", "monitoring",
)  # fmt: skip
ENDED = ("completed", "failed", "cancelled")
GATES = ("intent", "spec", "plan", "pr", "release")
_WORK_OF = {"draft_intent": "intent", "designing": "spec", "planning": "plan", "building": "pr"}
_USES_A_ROUND = ("checks_failed", "findings", "policy_failed", "out_of_scope")


class Step(NamedTuple):
    """A command that was accepted."""

    command: object
    facts: object
    events: list
    before: object
    after: object
    due: list

    @property
    def name(self):
        return type(self.command).__name__


class Witness:
    def __init__(self, world, counts):
        self.world, self.counts, self.proof = world, counts, Proof(world)
        self.state = self.stage = self.block = self.gate = None
        self.digests, self.filled = set(), set()
        self.leases, self.tasks, self.questions = {}, {}, set()
        self.rounds, self.granted, self.repairs = 0, 0, {}
        self.waits = self.landed = self.deployed = False

    def see(self, step):
        self.step = step
        self.counts["accepted", step.name] += 1
        self._late_results_change_nothing()
        self._decisions_name_the_open_gate()
        if step.name == "AdoptCommits" and step.command.changes_code:
            self.proof.void("pr")
        for event in step.events:
            self.proof.see(event.payload, step.facts.person)
            if handler := _HANDLERS.get(type(event.payload)):
                handler(self, event.payload)
        if step.name == "MayDeploy":
            self._deploy_begins()
        after = step.after
        assert (after.state, after.risk, after.landed) == (self.state, self.proof.risk, self.landed), "unrecorded move"
        assert not (self.state in ENDED and self.leases), "an agent runs for a change that has ended"
        self._questions_are_kept()
        self._it_can_move()

    def _late_results_change_nothing(self):
        command, _, events, before, after, _ = self.step
        match self.step.name:
            case "FinishAttempt" if command.attempt.id not in self.leases:
                others = [[a for a in change.attempts if a.id != command.attempt.id] for change in (before, after)]
                assert others[0] == others[1], "a late result changed another attempt"
                restored = after.but(attempts=before.attempts, updated_at=before.updated_at)
                assert restored == before, "a late result changed more than its attempt"
                first = before.attempt(command.attempt.id)
                assert after.attempt(first.id).outcome == first.outcome, "a late result was taken for a timely one"
            case "RecordReceipt" if self.stage != "verifying" or self.state in ENDED:
                assert all(event.payload.receipt.stale for event in events), "a late receipt counts"
            case "RecordReceipt" if command.receipt.candidate_id != self.proof.candidate_id:
                assert all(event.payload.receipt.stale for event in events), "another candidate's receipt counts"
            case "RecordTaskReceipt" if self._work_of(command.receipt.task_id) != ("built", command.work):
                assert all(event.payload.receipt.stale for event in events), "a receipt for other work counts"
            case "Expire" if command.attempt_id and command.attempt_id not in self.leases:
                assert not events, "a lease that was already given up expired"
            case "RecordAction" if command.attempt_id not in self.leases:
                raise AssertionError("an attempt acted without a lease")
            case _:
                return
        self.counts["late results"] += 1

    def _work_of(self, task_id):
        return (task := self.tasks.get(task_id)) and (task.state, task.work)

    def _decisions_name_the_open_gate(self):
        name, facts = self.step.name, self.step.facts
        if name in ("Approve", "Reject") or (name == "Rework" and self.state != "blocked"):
            assert self.gate, "a decision with no gate open"
            assert len(facts.digest or "") >= 12, "a decision with no digest"
            assert self.gate.digest.startswith(facts.digest), "a decision on another digest"
            holders = {holder for _, holder in self._seats()}
            assert any(self.world.settings.holds(facts.person, h) for h in holders), "a decision by an outsider"

    def _seats(self):
        name = self.gate.name
        covered = [g for g in GATES[: GATES.index(name)] if g not in self.proof.approved] if name == "plan" else []
        assert not covered or (self.quick and self.proof.risk != "high"), "gates are bundled that may not be"
        return {(gate, holder) for gate in (*covered, name) for holder in self.proof.holders(gate)}

    def _questions_are_kept(self):
        step = self.step
        if self.questions:
            shown = " ".join(block.message for block in (step.after.blocked, *step.after.deferred) if block)
            assert all(question in shown for question in self.questions), "a question was lost unanswered"

    def _it_can_move(self):
        after, work = self.step.after, self.step.due
        assert not (self.waits and (work or after.candidate)), "work began before its predecessor landed"
        if self.state in (*ENDED, "blocked"):
            assert not work, "work is due for a change that has stopped"
            assert self.state in ENDED or after.blocked, "blocked, with no reason"
        elif not (work or self.leases or self.waits or self.state == "monitoring"):
            on_github = after.lands_on == "github" and self.state == "awaiting_pr_approval" and "pr" in after.passed
            assert on_github or (self.gate and self._seats() - self.filled), "nothing and nobody can move it"

    def created(self, payload):
        self.state = self.stage = payload.state
        self.quick, self.waits, self.lands_on = payload.quick, bool(payload.birth.after), payload.birth.lands_on

    def transitioned(self, payload):
        source, target, trigger, step = payload.source, payload.target, payload.trigger, self.step
        self.counts["transition", trigger, source, target] += 1
        assert source == self.state, "a transition from a state that it was not in"
        assert source not in ENDED, "an ended change moved"
        if trigger in ("approve", "reject", "rework", "resume", "cancel"):
            assert step.facts.person, f"{trigger} by no person"
        if source == "blocked":
            self._leaves_block(trigger)
        if trigger in _USES_A_ROUND:
            self.rounds += 1
            assert self.rounds <= self.world.settings.rounds + self.granted, "rework is past its bound"
        if target in _WORK_OF and trigger not in ("approve", "resume", "quota_reset"):
            assert ORDER.index(target) <= ORDER.index(self.stage), "it was sent back to a stage that it has not reached"
            self.proof.void(_WORK_OF[target])
        if trigger in ("approval_withdrawn", "release_changed"):
            self.proof.void("pr" if trigger == "approval_withdrawn" else "release")
        if trigger not in ("block", "resume", "quota_reset"):
            assert not self.leases, "an agent kept its lease across a transition"
            self.questions.clear()
        if trigger != "approve":
            self.gate = None
        self._may_enter(target, trigger)
        self.state, self.stage = target, target if target in ORDER else self.stage

    def _leaves_block(self, trigger):
        reason, step = self.block.reason, self.step
        assert trigger != "quota_reset" or reason == "quota", "a block other than for quota ended by itself"
        self.granted += (step.name, reason) == ("Resume", "rework_limit")
        if reason == "question" and trigger == "resume":
            assert step.name != "Resume" or step.command.comment, "a question was resumed with no answer"
            self.questions = {question for question in self.questions if question not in self.block.message}
        if (step.name, reason) == ("Resume", "predecessor"):
            self.waits = False

    def _may_enter(self, target, trigger):
        proof = self.proof
        if target in ORDER:
            assert self.landed == (ORDER.index(target) >= ORDER.index("ready_to_deploy")), f"{target}, wrongly"
        if trigger == "built":
            assert all(task.state == "done" for task in self.tasks.values()), "built, with a task unfinished"
        elif trigger == "verified":
            assert not (lacks := proof.unverified(proof.candidate)), f"verified with {lacks}"
        elif trigger == "approve":
            assert self._seats() <= self.filled, "a gate passed with a seat empty"
        elif trigger == "no_deploy":
            assert self.world.settings.runbook is None, "a configured deploy was skipped"
        elif target == "monitoring" or trigger == "monitored":
            assert self.deployed, "monitored, and never deployed"
        if target == "completed":
            assert self.landed, "completed, and never landed"

    def blocked(self, payload):
        self.block = payload.block
        self.counts["block", payload.block.reason] += 1

    def wait_ended(self, payload):
        assert self.world.predecessor == "landed" or not self.waits, "it started before its predecessor landed"
        self.waits = False

    def gate_opened(self, payload):
        gate, proof = payload.gate, self.proof
        assert gate.digest not in self.digests, "a digest is valid twice"
        assert not self.waits, "a gate opened before its predecessor landed"
        self.gate, self.filled = gate, set()
        self.digests.add(gate.digest)
        proof.void(gate.name)
        if gate.name == "pr":
            assert not (lacks := proof.unproven()), f"the pr gate opened with {lacks}"
        elif gate.name == "release":
            assert gate.terms.release == self.step.facts.release is not None, "the gate shows another release"
        else:
            seated = {name for name, _ in self._seats()}
            assert all(name in proof.artifacts for name in seated), "a gate opened on nothing"
            assert not proof.uncommitted & seated, "a gate opened on an artifact that is not committed"
            assert all(g in proof.approved or g in seated for g in GATES[: GATES.index(gate.name)]), "a gate skipped"

    def approval_recorded(self, payload):
        approval, seat = payload.approval, payload.approval.seat
        assert self.gate, "an approval with no gate open"
        assert approval.digest == self.gate.digest, "an approval of another digest"
        holder = "policy_owner" if seat.policy else seat.role
        assert (seat.gate, holder) in self._seats(), "an approval for a seat that the gate lacks"
        if seat.gate == "pr" and self.lands_on == "github":
            assert self.step.name == "ApprovedOnGitHub", "a pull request was approved here"
        else:
            assert self.world.settings.holds(approval.person, holder), "an approval by someone without the role"
            assert (seat.gate, holder) not in self.filled, "a seat was filled twice"
        if seat.gate == "pr":
            assert self.proof.risk != "high" or not approval.queued, "a high-risk change was queued"
            assert approval.queued or self.gate.terms.binding == self.world.binding, "stale evidence was approved"
        self.filled.add((seat.gate, holder))
        self.approval = approval

    def gate_passed(self, payload):
        assert self._seats() <= self.filled, "a gate passed with a seat empty"
        if self.gate.name == "release":
            release = self.step.facts.release
            assert self.gate.terms.release == release, "a release was approved that is no longer what would run"
            assert not self.proof.not_overridden(release), "a release was approved with commits not overridden"
        self.proof.approve({gate for gate, _ in self._seats()}, self.approval)
        self.gate = None

    def attempt_started(self, payload):
        attempt, proof = payload.attempt, self.proof
        assert self.state in ORDER, "an agent started on a change that has stopped"
        assert not self.waits, "an agent started before its predecessor landed"
        before = GATES[: GATES.index(_WORK_OF.get(self.stage, "pr"))] if proof.origin == "intent" else ()
        assert all(gate in proof.approved for gate in before), "an agent started before an earlier gate passed"
        assert proof.origin != "config", "a config change called a model"
        if attempt.role == "build":
            spec = self.tasks[attempt.task_id].spec
            assert all(self.tasks[name].state == "done" for name in spec.depends_on), "a task began too early"
            for other in self.leases.values():
                theirs = self.tasks[other.task_id].spec.owned_paths
                assert not any(covers(a, b) or covers(b, a) for a in spec.owned_paths for b in theirs), "tasks overlap"
            self.counts["parallel starts"] += bool(self.leases)
        else:
            assert not self.leases, "two agents at once outside building"
        if attempt.role.endswith("review"):
            assert not proof.found_on_this_patch(attempt.role), "a patch was reviewed again to clear a finding"
        self.leases[attempt.id] = attempt

    def attempt_revoked(self, payload):
        assert self.leases.pop(payload.attempt_id, None), "an attempt with no lease was revoked"

    def attempt_finished(self, payload):
        attempt, output = payload.attempt, self.step.command.output
        if self.leases.pop(attempt.id, None):
            families = [FAMILY[model] for model in attempt.resolved_models] or [None]
            self.proof.agent_finished(attempt, families)
            if isinstance(output, Question):
                self.questions.add(output.question)

    def tasks_planned(self, payload):
        self.tasks, self.repairs = {task.spec.id: task for task in payload.tasks}, {}

    def task_moved(self, payload):
        task, name, step = payload.task, payload.task.spec.id, self.step
        was = self.tasks[name].state if name in self.tasks else None
        sent_back = any(type(event.payload) is ev.SentBack for event in step.events)
        if step.name == "Conclude" and task.state == "pending" and not sent_back:
            self.repairs[name] = self.repairs.get(name, 0) + 1
            assert self.repairs[name] <= self.world.settings.rounds + self.granted, "a task's rework is past its bound"
            self.counts["task repairs"] += 1
        if task.state == "done" != was and step.name != "AdoptCommits":
            assert was == "built", "work that was not accepted is on the branch"
            self.proof.task_done(self.tasks[name], self.tasks.values())
            self.counts["regression tests proven"] += task.spec.regression_test
        assert task.state == "running" or all(a.task_id != name for a in self.leases.values()), "a running task moved"
        self.tasks[name] = task

    def landing_started(self, payload):
        proof, landing = self.proof, payload.landing
        assert not self.landed, "it landed twice"
        unproven = proof.unproven()
        lacks = unproven or proof.unapproved()
        if self.step.name != "Merged":
            assert not lacks, f"it landed with {lacks}"
            self.counts["landings on a queued approval"] += proof.approved["pr"].terms.binding != self.world.binding
            return
        # Nothing can stop a person's merge on GitHub, but the record must not flatter it.
        assert not lacks or landing.unmet, f"a merge with {lacks} looks governed"
        if unproven:
            assert landing.verified == "no", f"a merge with {unproven} looks verified"
            assert self.step.after.ended or self.step.after.blocked, "an unverified merge went on by itself"
            self.counts["unverified merges"] += 1

    def landing_ended(self, payload):
        assert not self.landed, "a landing was undone or repeated"
        self.landed = payload.landed
        self.counts["landings"] += payload.landed

    def _deploy_begins(self):
        release, approval = self.step.facts.release, self.proof.approved.get("release")
        assert self.landed, "it deployed without landing"
        assert approval, "it deployed with no release approval"
        assert release, "it deployed with no runbook"
        assert approval.terms.release.invocation == release.invocation, "it deployed another invocation"
        assert set(release.commits) <= set(approval.terms.release.commits), "it deployed commits that nobody approved"
        assert not self.proof.not_overridden(release), "it deployed an ungoverned commit with no override"
        self.counts["deploys"] += 1

    def receipt_recorded(self, payload):
        self.deployed |= (payload.receipt.kind, payload.receipt.outcome) == ("deploy", "passed")


_HANDLERS = {
    ev.ChangeCreated: Witness.created,
    ev.Transitioned: Witness.transitioned,
    ev.Blocked: Witness.blocked,
    ev.WaitEnded: Witness.wait_ended,
    ev.GateOpened: Witness.gate_opened,
    ev.ApprovalRecorded: Witness.approval_recorded,
    ev.GatePassed: Witness.gate_passed,
    ev.AttemptStarted: Witness.attempt_started,
    ev.AttemptRevoked: Witness.attempt_revoked,
    ev.AttemptFinished: Witness.attempt_finished,
    ev.TasksPlanned: Witness.tasks_planned,
    ev.TaskMoved: Witness.task_moved,
    ev.LandingStarted: Witness.landing_started,
    ev.LandingEnded: Witness.landing_ended,
    ev.ReceiptRecorded: Witness.receipt_recorded,
}
