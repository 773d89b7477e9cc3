"""What follows when a provider turns an attempt away, and when a budget is raised twice."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.flow.test_routing import MAKER, SPARE, routed
from tests.support.clis import CLIS
from tests.support.real_clis import MODELS, use_real_clis
from tests.support.scripted_model import Answer, Edit, Fail

MINI = {"runner": "maker", "model": "gpt-5-mini"}


def refused(status, **result):
    return {"asked": "gpt-5", "result": {"is_error": True, "api_error_status": status} | result}


def tried(change):
    return [(attempt["model"], attempt["outcome"]) for attempt in change["attempts"]]


def test_a_guess_never_shortens_a_reported_pause(world):
    reset = datetime.now(UTC) + timedelta(hours=5)
    first = refused(429, resets_at=reset.isoformat()) | {"when": "Alpha", "sh": "sleep 4"}
    world.script(capture_intent=[first, refused(429) | {"when": "Beta", "sh": "sleep 6"}])
    routed(world)
    changes = [world.blocked("quota", change) for change in [world.new(title=title) for title in ("Alpha", "Beta")]]
    assert [(len(c["attempts"]), datetime.fromisoformat(c["blocked"]["until"])) for c in changes] == [(1, reset)] * 2


def test_an_overload_pauses_one_model_and_a_spent_quota_pauses_them_all(world):
    world.script(capture_intent=refused(529))
    routed(world, default=MAKER | {"fallbacks": [MINI]})
    assert tried(world.reach("intent")) == [("gpt-5", "failed"), ("gpt-5-mini", "succeeded")]
    maker = next(runner for runner in world.bob("runners")["runners"] if runner["name"] == "maker")
    assert (maker["paused"], list(maker["paused_models"])) == (None, ["gpt-5"])
    world.script(capture_intent=refused(429) | {"asked": "gpt-5-mini"})
    assert tried(world.blocked("quota")) == [("gpt-5-mini", "failed")]
    assert next(runner for runner in world.bob("runners")["runners"] if runner["name"] == "maker")["paused"]


def test_refusals_with_no_reset_time_end_in_a_block_for_a_person(world):
    world.script(capture_intent=refused(429))
    change = routed(world).blocked("quota")
    for _ in range(7):
        assert change["blocked"]["until"]
        world.bob("resume", change["id"])
        change = world.blocked("quota", change)
    assert (len(change["attempts"]), change["blocked"].get("until")) == (8, None)
    assert "8 times in a row" in change["blocked"]["message"]
    world.script()
    world.bob("resume", change["id"])
    assert len(world.reach("intent", change)["attempts"]) == 9


def test_a_session_outlasts_a_quota_stop(world):
    world.script(capture_intent={"sh": "touch ~/memory", "output": {"question": "Which?"}})
    change = routed(world).blocked("question")
    world.script(capture_intent=refused(429))
    world.bob("resume", change["id"], "--comment", "This one.")
    world.blocked("quota", change)
    world.script(capture_intent={"sh": "test -e ~/memory && echo remembered-$((6 * 7))"})
    world.bob("resume", change["id"])
    asked, _, answered = world.reach("intent", change)["attempts"]
    assert answered["session_id"] == asked["session_id"] is not None
    assert "remembered-42" in world.run("logs", change["id"]).stdout


@pytest.mark.parametrize("cli", CLIS)
def test_a_real_cli_continues_the_session_that_a_quota_stop_cut_short(world, model, cli):
    use_real_clis(world, model, build=cli)
    spent = Fail(429, headers={"retry-after": "7200"}, once=True)
    model.script(MODELS[cli], Edit("src/greeting.txt", "hi", "hello"), spent)
    change = world.register().blocked("quota")
    model.script(MODELS[cli], Answer({"summary": "Built."}))
    world.bob("resume", change["id"])
    stopped, finished = (a for a in world.reach("pr", change)["attempts"] if a["role"] == "build")
    assert finished["session_id"] == stopped["session_id"] is not None


def test_a_refused_sign_in_falls_back_and_is_tried_again_for_the_next_work(world):
    world.script(capture_intent=refused(401))
    change = routed(world, default=MAKER | {"fallbacks": [SPARE]}).reach("spec")
    assert tried(change) == [("gpt-5", "failed"), ("gemini-2.5-pro", "succeeded"), ("gpt-5", "succeeded")]
    assert "401" in change["attempts"][1]["routing"]["passed_over"][0]


def test_refused_sign_ins_block_once_each_was_tried_and_resume_tries_at_once(world):
    world.script(capture_intent={"result": refused(401)["result"]})
    change = routed(world, default=MAKER | {"fallbacks": [SPARE]}).blocked("login")
    assert tried(change) == [("gpt-5", "failed"), ("gemini-2.5-pro", "failed")]
    world.script()
    world.bob("resume", change["id"])
    assert tried(world.reach("intent", change))[2:] == [("gpt-5", "succeeded")]


def test_the_config_can_raise_a_budget_that_resume_raised_before(world):
    world.script(capture_intent={"cost": 2}, design_spec={"cost": 2})
    change = world.register(budgets={"change_usd": 1}).blocked("budget")
    world.bob("resume", change["id"], "--budget-usd", "3")
    world.blocked("budget", change)
    world.configure(trust=False, budgets={"change_usd": 100})
    world.bob("resume", change["id"])
    world.reach("plan", change)
