"""Each fault that the model has found, in the fewest steps. The witness watches these too."""

from collections import Counter
from random import Random

import pytest

from bobsled.contracts.budgets import Spend
from bobsled.contracts.change import Feedback, Landing
from bobsled.contracts.gates import Draft
from bobsled.contracts.outputs import Build, Question
from bobsled.contracts.tasks import TaskSpec
from bobsled.workflow.agents import Assess, FinishAttempt
from bobsled.workflow.budgets import allowances
from bobsled.workflow.building import Amend, Edits, Integrate
from bobsled.workflow.gates import Submit
from bobsled.workflow.holds import Block, Expire, Follow, QuotaReset, Resume
from bobsled.workflow.landing import EndLanding, MoveBranch
from bobsled.workflow.outer import ChangesRequested, Closed, Merged
from bobsled.workflow.rework import EditArtifact, Rework
from bobsled.workflow.verification import Conclude, RecordReceipt
from tests.model import engine, people
from tests.model.life import Life
from tests.model.world import PEOPLE, Settings, config_of

ENGINEER = PEOPLE["engineer"]


def task(name, path, **fields):
    return TaskSpec(id=name, title=name, owned_paths=(path,), acceptance=("It works.",), **fields)


def until(life, wanted):
    for _ in range(200):
        if wanted(life.change) if callable(wanted) else life.change.state == wanted:
            return life
        people.cooperate(life)
    raise AssertionError(life.story())


def begin(origin="intent", lands_on="local", after=None, **settings):
    life = Life(Random(0), Counter(), origin, lands_on, "routine", after)
    life.world.configure(**Settings(**settings)._asdict())
    return life


def building(*tasks, **how):
    life = until(begin(**how), "awaiting_plan_approval")
    assert life.submit(EditArtifact(Draft(name="plan", digest="plan", tasks=tasks or (task("all", "a"),))), ENGINEER)
    return until(life, "building")


def asking(life):
    """Its one running agent asks a question."""
    until(life, lambda change: change.running)
    assert life.submit(FinishAttempt(life.runs.pop().attempt, Question(question="Which one?")))
    return life


def test_a_gate_does_not_open_before_its_artifact_is_drafted():
    life = until(begin(), "designing")
    assert life.submit(MoveBranch("head", "records"))
    assert not life.submit(Submit())


@pytest.mark.parametrize(
    "command", [Integrate("all"), Integrate("nobody"), Amend(Draft(name="plan", digest="new"), "t"), Assess(None)]
)
def test_a_step_of_the_engine_is_refused_until_it_is_due(command):
    assert not building().submit(command)


def test_work_is_not_concluded_while_the_change_is_blocked():
    life = until(building(task("one", "a"), task("two", "b")), lambda change: change.running)
    engine.start_agent(life, "build", next(work.task_id for work in life.due), in_turn=True)
    for run in life.runs:
        life.submit(FinishAttempt(run.attempt, Question(question=f"From {run.attempt.task_id}?")))
    assert life.change.deferred
    assert not life.submit(Conclude())


def test_a_persons_commit_takes_no_change_past_its_gates():
    life = building()
    assert life.submit(EditArtifact(Draft(name="spec", digest="new")), ENGINEER)
    life.submit(Block("rework_limit", "The rounds are used."))
    people.commit(life, {"a/x": 1})
    assert (life.change.state, life.change.stage) == ("blocked", "designing")


def test_a_comment_on_github_takes_no_change_past_its_gates():
    life = until(building(lands_on="github"), "awaiting_pr_approval")
    assert life.submit(Rework("Plan it again.", "planning"), PEOPLE["code_owner"], life.change.gate.digest)
    assert not life.submit(ChangesRequested((Feedback(stage="building", kind="comment", text="No."),), ()), ENGINEER)


@pytest.mark.parametrize("stage", ["designing", "building"])
def test_a_question_outlasts_a_second_problem(stage):
    life = asking(until(begin(), "designing") if stage == "designing" else building())
    life.submit(Block("repository", "It has moved."))
    assert life.change.blocked.reason == "question"
    assert life.submit(Resume("The first."), ENGINEER)
    assert life.change.feedback[-1].text == "Question: Which one?\nAnswer: The first."


def test_a_regression_test_that_no_check_runs_costs_its_builder_no_round():
    life = building(task("proof", "tests", regression_test=True), task("fix", "a", depends_on=("proof",)))
    life.world.configure(checks=("lint",))
    proof = until(life, "blocked").change.tasks[0]
    assert (life.change.blocked.reason, proof.repairs, proof.work) == ("no_checks", (), life.change.attempts[-1].work)
    assert until(life, "completed").change.landed


def test_a_task_cannot_edit_a_regression_test_that_is_being_written_beside_it():
    proof, fix = task("proof", "tests", regression_test=True), task("fix", "a", depends_on=("proof",))
    life = building(task("fixtures", "tests"), task("other", "b", depends_on=("fixtures",)), proof, fix)
    until(life, lambda change: change.tasks[0].state == "done")
    engine.start_agent(life, "build", "other", in_turn=True)
    edits = Edits(differing=("tests/t",), edited=("tests/t",))
    life.submit(FinishAttempt(life.runs.pop().attempt.but(work="work"), Build(summary="Done."), edits=edits))
    assert life.change.tasks[1].problems == ("tests/t is another task's regression test",)


def test_a_receipt_that_comes_after_the_gate_opened_does_not_count():
    life = until(building(), "awaiting_pr_approval")
    late = next(result for result in life.reported if isinstance(result, RecordReceipt))
    assert life.submit(RecordReceipt(late.receipt.but(outcome="unavailable")))
    assert life.change.receipts[-1].stale
    assert until(life, "completed").change.landed


def test_the_lease_of_a_finished_attempt_does_not_expire():
    life = until(building(), lambda change: change.state == "verifying")
    before = life.change
    life.submit(Expire(before.attempts[-1].id, "all", 15))
    assert life.change == before


def test_a_wait_for_quota_that_began_at_a_gate_opens_the_gate_again():
    life = until(begin(), "awaiting_spec_approval")
    engine.wait_for_quota(life)
    assert life.submit(QuotaReset())
    assert life.due == ["submit"]


def test_a_predecessor_that_was_given_up_on_blocks_no_more():
    life = begin(after="earlier")
    cancelled = Follow(life.change.but(id="earlier", state="cancelled"))
    life.submit(cancelled)
    assert life.submit(Resume(), ENGINEER)
    life.submit(cancelled)
    assert life.change.state == "draft_intent"


def test_a_branch_that_waits_for_its_predecessor_is_neither_verified_nor_built():
    life = begin("branch", after="earlier")
    engine.prepare(life)
    assert life.change.candidate is None
    life.submit(Block("repository", "It has moved."))
    assert life.submit(Rework("Again."), ENGINEER)
    assert (life.change.state, life.due) == ("building", [])


@pytest.mark.parametrize("late", [Merged(Landing(commit="other", base="0")), Closed(), EndLanding(landed=False)])
def test_no_late_report_undoes_or_repeats_a_landing(late):
    life = until(building(lands_on="github", runbook="ship"), "monitoring")
    life.submit(Block("environment", "A metric cannot be read."))
    assert not life.submit(late)


def test_a_fix_cannot_be_claimed_once_the_checks_are_settled():
    life = until(building(), "reviewing")
    life.submit(Block("repository", "It has moved."))
    assert not life.submit(Resume(fixes=("test",)), ENGINEER)


def test_budgets_can_be_read_when_every_task_is_done():
    life = until(building(), lambda change: change.tasks[0].state == "done")
    assert all(each.left > 0 for each in allowances(life.change, config_of(Settings()), Spend(), on_login=False))
