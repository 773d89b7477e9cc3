"""Who gets the work: routes by risk and task, fallbacks, escalation, and waiting for quota."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import fake_agent
from tests.support.clis import pinned_cli
from tests.support.sign_ins import dummy_sign_in
from tests.support.world import plan, roles, until

MAKER, SPARE = {"runner": "maker", "model": "gpt-5"}, {"runner": "spare", "model": "gemini-2.5-pro"}
CRITIC = {"runner": "critic", "model": "claude-sonnet-4-5"}


def routed(world, **routes):
    runners = world.config["runners"]
    runners |= {"spare": runners["maker"], "absent": {"kind": "command", "command": ["no-such-agent"]}}
    return world.register(routes=world.config["routes"] | routes)


def builds(change):
    return [(a["runner"], a["model"], a["routed_by"]) for a in change["attempts"] if a["role"] == "build"]


def out_of_quota(seconds, **rule):
    resets_at = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    return {
        "result": {"is_error": True, "error": "Usage limit.", "api_error_status": 429, "resets_at": resets_at}
    } | rule


def test_risk_and_task_pick_the_pair(world):
    tasks = [fake_agent.PLAN | {"id": "a"}, fake_agent.PLAN | {"id": "b", "runner": "spare"}]
    world.script(implementation_plan=plan(tasks=tasks))
    routed(world, build=MAKER | {"by_risk": {"high": {"runner": "maker", "model": "gpt-5.5"}}, "fallbacks": [SPARE]})
    assert builds(world.reach("pr", world.new("--risk", "high"))) == [
        ("maker", "gpt-5.5", "route"), ("spare", "gemini-2.5-pro", "task"),
    ]  # fmt: skip


def test_a_tasks_bare_runner_gets_the_model_for_the_changes_risk(world):
    world.script(implementation_plan=plan(tasks=[fake_agent.PLAN | {"runner": "maker"}]))
    routed(world, build=MAKER | {"by_risk": {"high": {"runner": "maker", "model": "gpt-5.5"}}})
    assert builds(world.reach("pr", world.new("--risk", "high"))) == [("maker", "gpt-5.5", "task")]


@pytest.mark.parametrize(("runner", "why"), [("maker/the-dearest-model", "no route"), ("critic", "independence")])
def test_a_tasks_unusable_runner_is_found_before_the_plan_gate(world, runner, why):
    tasks = [fake_agent.PLAN | {"id": "a"}, fake_agent.PLAN | {"id": "b", "runner": runner}]
    world.script(implementation_plan=plan(tasks=tasks))
    change = routed(world).blocked("config", world.new("--risk", "high"))
    assert why in change["blocked"]["message"]
    assert roles(change)[-1] == "implementation_plan"
    offered = world.prompt(change["attempts"][-1])
    assert ("maker/gpt-5" in offered, "critic/" in offered) == (True, False)
    mended = f"Edit it.\n\n```yaml tasks\n{json.dumps(tasks[:1])}\n```\n"
    world.bob("edit", change["id"], "plan", "--file", "-", stdin=mended)
    world.reach("plan", change)


def test_a_runner_that_reports_no_model_is_never_taken_for_independent(world):
    world.config["runners"]["copilot"] = {"executable": pinned_cli("copilot")}
    dummy_sign_in(world.home, "copilot", "copilot")
    unreported = {"runner": "copilot", "model": "gemini-2.5-pro"}
    routed(world, security_review=unreported)
    assert not world.bob("routes")["independence"][-1]["can_be_met"]
    build = {"runner": "absent", "model": "gpt-5", "fallbacks": [unreported, SPARE]}
    world.configure(routes={"default": MAKER, "security_review": CRITIC, "build": build})
    now = {route["risk"]: route["now"] for route in world.bob("routes")["routes"] if route["role"] == "build"}
    assert (now["routine"], now["high"]) == ("copilot/gemini-2.5-pro", "spare/gemini-2.5-pro")


@pytest.mark.parametrize(("builder", "a_route_helps"), [("mystery", False), ("claude-opus-4-5", True)])
def test_another_route_is_suggested_only_if_one_could_be_independent(world, builder, a_route_helps):
    routed(world, build={"runner": "maker", "model": builder})
    message = world.blocked("independence", world.new("--risk", "high"))["blocked"]["message"]
    assert ("routes.security_review" in message, "bobsled review" in message) == (a_route_helps, True)


def test_a_routine_review_prefers_the_fallback_that_differs_from_the_author(world):
    routed(world, routine_review=CRITIC | {"runner": "absent", "fallbacks": [MAKER, SPARE]})
    forecast = {route["now"] for route in world.bob("routes")["routes"] if route["role"] == "routine_review"}
    assert forecast == {"spare/gemini-2.5-pro"}
    assert [review["independent"] for review in world.reach("pr")["reviews"]] == [True]


def test_a_failed_check_moves_the_work_up(world):
    world.script(build=[{"sh": "echo broken $$ > src/greeting.txt"}, {"asked": "gpt-5.5"}])
    ladder = [{"runner": "maker", "model": model} for model in ("gpt-5.4", "gpt-5.5")]
    change = routed(world, build=MAKER | {"escalate_to": ladder}).reach("pr")
    assert builds(change) == [
        ("maker", "gpt-5", "route"),
        ("maker", "gpt-5.4", "escalation"),
        ("maker", "gpt-5.5", "escalation"),
    ]


def test_a_fallback_is_recorded_and_never_breaks_independence(world):
    routed(world, build={"runner": "absent", "model": "gpt-5", "fallbacks": [CRITIC, SPARE]})
    assert builds(world.reach("pr")) == [("critic", "claude-sonnet-4-5", "fallback")]
    change = world.reach("pr", world.new("--risk", "high"))
    assert builds(change) == [("spare", "gemini-2.5-pro", "fallback")]
    missing, conflicted = change["attempts"][3]["routing"]["passed_over"]
    assert ("no-such-agent" in missing, "independence" in conflicted) == (True, True)
    assert "by fallback" in world.run("show", change["id"]).stdout


def test_a_reviewer_never_falls_back_to_the_author(world):
    world.script(security_review=out_of_quota(3600))
    routed(world, security_review=CRITIC | {"fallbacks": [MAKER]})
    change = world.blocked("quota", world.new("--risk", "high"))
    assert [a["runner"] for a in change["attempts"] if a["role"] == "security_review"] == ["critic"]


def test_a_quota_stop_pauses_the_runner_for_every_change_and_ends_by_itself(world):
    routed(world)
    world.script(capture_intent=(stop := out_of_quota(6)))
    first = world.blocked("quota")
    assert datetime.fromisoformat(first["blocked"]["until"]) == datetime.fromisoformat(stop["result"]["resets_at"])
    world.script()
    second = world.blocked("quota")
    assert second["attempts"] == []
    world.crash()
    assert next(r for r in world.bob("runners")["runners"] if r["name"] == "maker")["paused"]["reported"]
    until(lambda: len(world.sql("select * from changes where state = 'awaiting_intent_approval'")) == 2)
    assert (world.wait(first)["rounds_used"], world.wait(first)["transitions"][1]["trigger"]) == (0, "quota_reset")
    assert world.bob("ledger", "rebuild")["identical"]


@pytest.mark.parametrize("status", [429, 529])
def test_a_paused_runner_counts_as_unavailable_and_its_work_is_carried_on(world, status):
    stopped = {
        "asked": "gpt-5",
        "sh": "echo half > src/half.txt",
        "result": {"is_error": True, "api_error_status": status},
    }
    world.script(build=stopped)
    change = routed(world, build=MAKER | {"fallbacks": [SPARE]}).reach("pr")
    assert builds(change) == [("maker", "gpt-5", "route"), ("spare", "gemini-2.5-pro", "fallback")]
    assert len(change["authors"]) == 2
    told = ["Unfinished work" in world.prompt(a) for a in change["attempts"] if a["role"] == "build"]
    assert told == [False, True]
    assert world.bob("diff", change["id"])["paths"] == ["src/greeting.txt", "src/half.txt"]


def test_resume_tries_a_paused_runner_now(world):
    world.script(capture_intent=out_of_quota(3600))
    change = routed(world).blocked("quota")
    world.script()
    world.bob("resume", change["id"])
    assert roles(world.reach("intent", change)) == ["capture_intent"] * 2


def test_routes_explains_each_role_and_forecasts_independence(world):
    routed(world, build={"runner": "absent", "model": "gpt-5", "fallbacks": [CRITIC, SPARE]})
    found = world.bob("routes")
    by_role = {(route["role"], route["risk"]): route for route in found["routes"]}
    assert (by_role["design_spec", "low"]["source"], by_role["design_spec", "low"]["family"]) == (
        "routes.default",
        "gpt",
    )
    assert [by_role["build", risk]["now"] for risk in ("routine", "high")] == [
        "critic/claude-sonnet-4-5",
        "spare/gemini-2.5-pro",
    ]
    assert all(review["can_be_met"] for review in found["independence"])
    world.configure(trust=False, routes={"default": MAKER})
    assert "cannot be met" in world.run("routes").stdout


def test_the_verify_role_is_advice_that_must_cite_a_real_receipt(world):
    claims = [
        {"acceptance": "It says hello.", "receipt": "r1", "met": True},
        {"acceptance": "It waves.", "receipt": "r9", "met": True},
    ]
    world.script(verify={"output": {"criteria": claims}})
    change = routed(world, verify=CRITIC).reach("pr")
    assert [(c["receipt"], c["met"]) for c in change["assessment"]["criteria"]] == [("r1", True), (None, False)]
    assert "not shown: It waves." in world.run("show", change["id"]).stdout
    world.commit({"README.md": "Moved.\n"})
    assert roles(world.wait(change)).count("verify") == 1

    world.script(verify={"output": "Prose."})
    assert "critic" in world.reach("pr")["assessment"]["problem"]
    world.configure(trust=False, routes=world.config["routes"] | {"verify": {"runner": "absent", "model": "x"}})
    assert "no-such-agent" in world.reach("pr")["assessment"]["problem"]
