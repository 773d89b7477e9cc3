"""A simulated engine. `tick` does what is due as the real one does; the other moves come whenever they like."""

from bobsled.contracts.attempts import Action
from bobsled.contracts.change import Landing
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Pause
from bobsled.workflow.agents import Assess, RecordAction
from bobsled.workflow.building import Amend, Integrate
from bobsled.workflow.due import DRAFTER, RunAgent, RunChecks, step_of
from bobsled.workflow.gates import Submit
from bobsled.workflow.holds import Block, Expire, Follow, QuotaReset, WaitForQuota
from bobsled.workflow.landing import EndLanding, MoveBranch, StartLanding
from bobsled.workflow.releases import EndDeploy, EndMonitoring, MayDeploy, ReleasedWith, ReopenRelease
from bobsled.workflow.rework import Refresh
from bobsled.workflow.table import ON_EVIDENCE
from bobsled.workflow.tasks import widened
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt, ReportConflict, Ruling
from tests.model.agents import AgentRun, CheckRun, receipt, start_agent
from tests.model.life import START
from tests.model.world import FORBIDDEN, POLICY
from tests.workflow.stepping import MAINTENANCE

_PAUSE = Pause(account="codex", runner="codex", until=START, reported=True, cause="The quota is used.")


def tick(life):
    """Returns whether there was anything to do."""
    change = life.change
    if life.runs and life.random.random() < 0.5:
        return report(life)
    if change.ended or change.blocked:
        return report(life)
    if change.landing and not change.landed:
        return change.lands_on == "local" and end_landing(life, in_turn=True)
    if change.waits_for:
        return follow(life)
    if life.stale and not (life.runs or change.landing) and change.stage in ON_EVIDENCE:
        return life.submit(Refresh("the target moved"), in_turn=True)
    if _release_is_out_of_date(life):
        return life.submit(ReopenRelease(), in_turn=True)
    if life.stale and life.runs:
        return report(life)
    taken = [run.work for run in life.runs if isinstance(run, CheckRun)]
    if works := [work for work in life.due if work not in taken]:
        _do(life, works[0] if isinstance(works[0], str) else life.random.choice(works))
        return True
    return report(life) or (change.state == "monitoring" and end_monitoring(life, in_turn=True))


def _do(life, work):
    if isinstance(work, str):
        CHORES[work](life, in_turn=True)
    elif isinstance(work, RunChecks):
        life.runs.append(CheckRun(life, work))
    elif not isinstance(work, RunAgent):
        deploy(life, in_turn=True)
    elif life.unlucky(0.15):
        (assess if work.role == "verify" else wait_for_quota)(life)
    else:
        start_agent(life, work.role, work.task_id, in_turn=True)


def report(life):
    if not life.runs:
        return False
    life.random.choice(life.runs).report(life)
    return True


def submit(life, *, in_turn=False):
    change = life.change
    if (in_turn or life.random.random() < 0.5) and not (change.ended or change.landing):
        life.submit(MoveBranch(change.head if change.offered else life.world.name(), "records"))
    life.submit(Submit(), in_turn=in_turn)


def integrate(life, *, in_turn=False):
    change = life.change
    if not (tasks := [task for task in change.tasks if not in_turn or step_of(change, task) == "integrate"]):
        return
    task, conflicts = life.random.choice(tasks), ("a/x",) if life.unlucky(0.3) else ()
    if life.submit(Integrate(task.spec.id, conflicts), in_turn=in_turn) and not conflicts:
        life.world.commit_to_branch(life.world.works.get(task.work, {}))
        life.submit(MoveBranch(life.world.name()))


def amend(life, *, in_turn=False):
    change = life.change
    if (plan := change.latest("plan")) and change.attempts:
        tasks = plan.tasks
        for task in change.tasks:
            tasks = widened(tasks, task.spec.id, task.needs)
        draft = {"name": "plan", "digest": life.world.name(), "concerns": plan.concerns, "tasks": tasks}
        life.submit(Amend(Draft(**draft), change.attempts[-1].id), in_turn=in_turn)


def prepare(life, *, in_turn=False):
    change, world = life.change, life.world
    if life.unlucky(0.2):
        life.submit(ReportConflict(("a/x",)), in_turn=in_turn)
        return
    touched = world.touched_since(change.candidate.binding.base) if change.candidate else frozenset()
    ruling = Ruling(POLICY, "failed" if FORBIDDEN in world.diff else "passed", "log")
    rulings = () if change.origin == "config" else (ruling,)
    life.submit(ProposeCandidate(change.head, world.patch, tuple(world.diff), touched, rulings), in_turn=in_turn)


def conclude(life, *, in_turn=False):
    change, candidate = life.change, life.change.current_candidate
    if change.origin == "config" and candidate and in_turn:
        outcome = "failed" if life.unlucky() else "passed"
        loaded = receipt(life, "policy", "load", "candidate", outcome, candidate.binding, candidate_id=candidate.id)
        life.submit(RecordReceipt(loaded), in_turn=True)
        if outcome == "failed":
            life.submit(Block("config", "The policy does not load."), in_turn=True)
            return
    life.submit(Conclude(), in_turn=in_turn)


def land(life, *, in_turn=False):
    return life.submit(StartLanding(Landing(commit=life.world.name(), base=life.world.base)), in_turn=in_turn)


def end_landing(life, *, in_turn=False):
    """The ref moves only if the target is still what the landing was made on."""
    landing = life.change.landing
    if life.change.lands_on == "github":
        return False
    landed = (landing is None or landing.base == life.world.base) and not life.unlucky(0.5)
    return life.submit(EndLanding(landed), in_turn=in_turn)


def _release_is_out_of_date(life):
    change = life.change
    if change.state not in ("awaiting_release_approval", "deploying") or life.deploying:
        return False
    shown = change.gate.terms if change.gate else change.approvals[-1].terms
    return shown.release != life.release


def deploy(life, *, in_turn=False):
    if not life.deploying:
        life.deploying = life.submit(MayDeploy(), in_turn=in_turn)
    elif life.submit(EndDeploy(receipt(life, "deploy", "ship", "candidate", _deployed(life))), in_turn=in_turn):
        life.deploying = False


def _deployed(life):
    return "failed" if life.unlucky() else "passed"


def end_monitoring(life, *, in_turn=False):
    return life.submit(EndMonitoring(MAINTENANCE), in_turn=in_turn)


def rerelease(life):
    if not life.deploying:
        life.submit(life.random.choice((ReopenRelease(), ReopenRelease(), ReleasedWith("later"))))


def follow(life):
    world = life.world
    if world.predecessor is None and life.random.random() < 0.7:
        world.predecessor = life.random.choice(("landed", "cancelled"))
    landing = Landing(commit="c", base="b", done=True) if world.predecessor == "landed" else None
    state = {"landed": "completed", "cancelled": "cancelled", None: "building"}[world.predecessor]
    life.submit(Follow(life.change.but(id="earlier", state=state, landing=landing)))
    return True


def any_task(life):
    return life.random.choice((None, *(task.spec.id for task in life.change.tasks)))


def start_any_agent(life):
    role = life.random.choice((*DRAFTER.values(), "build", "build", "verify", "routine_review", "security_review"))
    start_agent(life, role, any_task(life) if role == "build" else None, in_turn=False)


def assess(life):
    life.submit(Assess(None, problem="No runner is available."))


def wait_for_quota(life):
    life.submit(WaitForQuota((_PAUSE,), ()))


def reset_quota(life):
    life.submit(QuotaReset())


def refresh(life):
    life.submit(Refresh("the target moved"))


def fail(life):
    reason = life.random.choice(("environment", "repository", "checkout", "internal_error"))
    life.submit(Block(reason, "Something failed.", any_task(life)))


def call_broker(life):
    if attempts := life.change.attempts[-3:]:
        life.submit(RecordAction(life.random.choice(attempts).id, Action(tool="write", paths=("a/x",)), None))


def report_again(life):
    if life.reported:
        life.submit(life.random.choice(life.reported[-6:]))


def expire(life):
    """An agent that has lost its lease may still report; a check's receipts are dropped."""
    if life.runs:
        run = life.random.choice(life.runs)
        if isinstance(run, AgentRun):
            life.submit(Expire(run.attempt.id, run.attempt.task_id, 15))
        elif run.wanted(life.change):
            life.runs.remove(run)
            life.submit(Expire(None, run.work.task_id, 15))


def expire_too_late(life):
    if ended := [attempt for attempt in life.change.attempts[-3:] if attempt.ended_at]:
        life.submit(Expire(ended[-1].id, ended[-1].task_id, 15))


def restart(life):
    life.save()
    life.counts["restarts"] += 1
    life.runs = [run for run in life.runs if isinstance(run, AgentRun)]
    for run in list(life.runs):
        run.report(life, life.random.choice((None, "interrupted")))


CHORES = {
    "submit": submit,
    "integrate": integrate,
    "amend": amend,
    "prepare": prepare,
    "conclude": conclude,
    "land": land,
}
OUT_OF_TURN = (
    *CHORES.values(), end_landing, deploy, end_monitoring, rerelease, follow, start_any_agent, assess, wait_for_quota,
    reset_quota, refresh, fail, call_broker, report_again, expire_too_late,
)  # fmt: skip
