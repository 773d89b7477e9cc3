"""Who gets the work: routes by risk and task, fallbacks, escalation, and waiting for quota."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import fake_agent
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


def test_a_task_cannot_name_a_pair_that_no_route_has(world):
    world.script(implementation_plan=plan(tasks=[fake_agent.PLAN | {"runner": "maker/the-dearest-model"}]))
    assert "no route" in routed(world).blocked("config")["blocked"]["message"]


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
