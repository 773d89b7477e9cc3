"""Logins, the broker, budgets, probes and trials, through the control plane and the real CLIs. Models are scripted."""

import pytest

from tests.support import fake_agent
from tests.support.clis import CLIS, pinned_cli
from tests.support.real_clis import MODELS, use_real_clis
from tests.support.scripted_model import KEY, SIGN_IN_MARK, Answer, Edit, Fail, Read, Run, Stall, Write

APPROVAL = Answer({"verdict": "approve", "summary": "Fine.", "findings": []})
BUILT = Answer({"summary": "Built."})


def stored_anywhere(world, secret):
    world.bob("stop")
    files = (path for path in world.home.rglob("*") if path.is_file() and not {"logins", "cache"} & set(path.parts))
    return secret in world.git("log", "--all", "-p") or any(secret.encode() in path.read_bytes() for path in files)


def test_a_whole_change_on_two_logins_with_no_key(world, model):
    use_real_clis(world, model, on_login=True, default="claude", build="codex", routine_review="claude")
    documents = (Answer({"markdown": text}) for text in ("Greet.", "Say hello."))
    planned = Answer({"markdown": "Edit it.", "tasks": [fake_agent.PLAN]})
    model.script(MODELS["claude"], *documents, planned, Read("src/greeting.txt"), APPROVAL)
    model.script(MODELS["codex"], Edit("src/greeting.txt", "hi", "hello"), Run("cat src/greeting.txt"), BUILT)
    change = world.register(budgets={"change_usd": 0.000001}).reach(None)
    assert (change["state"], (world.repo / "src/greeting.txt").read_text()) == ("completed", "hello\n")
    assert {attempt["auth"] for attempt in change["attempts"]} == {"login"}
    assert change["attempts"][3]["profile"] == "brokered"
    assert [row["tool"] for row in world.sql('select tool from actions order by "at"')] == ["patch", "run", "read"]
    assert not stored_anywhere(world, SIGN_IN_MARK)


def test_a_cli_with_no_key_and_no_sign_in_says_how_to_sign_in(world):
    world.register(
        routes={"default": {"runner": "claude", "model": "sonnet"}},
        runners={"claude": {"executable": pinned_cli("claude")}},
    )
    assert "bobsled runners login claude" in world.error("new", "X", status=3)["message"]
    claude, codex, _ = world.bob("runners")["runners"]
    assert (claude["tested"], claude["signed_in"], claude["ready"], codex["program"]) == (True, False, False, None)
    assert "not signed in" in world.run("runners").stdout
    world.error("runners", "login", "gemini", status=2)


@pytest.mark.parametrize("cli", CLIS)
def test_the_broker_holds_each_cli_to_the_plan_and_the_policy_and_records_every_call(world, model, cli):
    use_real_clis(world, model, build=cli)
    world.config["routes"]["build"]["profile"] = "brokered"
    refused = (
        Write("elsewhere.txt", "x\n"),
        Edit("src/locked.txt", "old", "new"),
        Write(".bobsled/changes/x/a.json", "{}\n"),
    )
    hunt = Run("env > src/seen.txt; cat /proc/[0-9]*/environ | grep -ac dummy-provider >> src/seen.txt")
    model.script(MODELS[cli], *refused, Edit("src/greeting.txt", "hi", "hello"), hunt, BUILT)
    files = {"src/locked.txt": "old\n", ".bobsled/policies/lock.yaml": "rule: {locked_paths: src/locked.txt}"}
    change = world.register(files).reach("pr")
    actions = world.sql('select allowed, objection from actions order by "at"')
    assert [action["allowed"] for action in actions] == [False, False, False, True, True]
    assert ["owned paths" in actions[0]["objection"], "policy lock" in actions[1]["objection"]] == [True, True]
    assert (world.bob("diff", change["id"])["paths"], change["rounds_used"]) == (
        ["src/greeting.txt", "src/seen.txt"],
        0,
    )
    assert "denied 3 of the 5" in world.run("show", change["id"]).stdout
    assert world.bob("ledger", "rebuild")["identical"]
    assert not stored_anywhere(world, KEY)


@pytest.mark.parametrize("cli", CLIS)
def test_a_reviewer_silently_served_the_authors_family_blocks(world, model, cli):
    world.config["routes"]["default"]["model"] = "qwen3-coder"
    use_real_clis(world, model, security_review=cli)
    model.script(MODELS[cli], APPROVAL, served_as="qwen3-max")
    change = world.register().blocked("independence", world.new("--risk", "high"))
    attempt = change["attempts"][-1]
    assert (attempt["model"], attempt["resolved_model"], attempt["family"]) == (MODELS[cli], "qwen3-max", "qwen")


def test_the_relay_stops_an_attempt_at_its_budget_with_its_work_kept(world, model):
    use_real_clis(world, model, build="claude")
    model.script(MODELS["claude"], Write("src/half.txt", "half\n"), Run("true"), Run("true"), Stall())
    change = world.register(budgets={"attempt_tokens": 200}).blocked("budget")
    assert (change["blocked"]["budget"]["scope"], len(model.requests)) == ("attempt", 2)
    assert world.git("show", f"refs/bobsled/saved/{change['id']}/{change['attempts'][-1]['id']}:src/half.txt") == "half"


def test_a_providers_reset_time_is_shown_and_a_refused_host_has_its_remedy(world, model):
    use_real_clis(world, model, build="codex")
    model.script(MODELS["codex"], Fail(429, headers={"retry-after": "7200"}))
    change = world.register().blocked("quota")
    assert "paused until its reset at" in change["blocked"]["message"]

    asks = (
        'exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; printf "CONNECT api.test:443 HTTP/1.1\\r\\n\\r\\n" >&3; cat <&3'
    )
    world.configure(checks={"test": ["bash", "-c", asks]}, routes={"default": world.config["routes"]["default"]})
    assert 'stage_hosts: {checks: ["api.test:443"]}' in world.run("show", world.reach("pr")["id"]).stdout


def test_a_trial_and_the_adapter_suite_are_recorded_and_leave_the_repository_alone(world, model):
    use_real_clis(world, model, build="claude")
    model.script(MODELS["claude"], Edit("largest.sh", "largest=0", "largest=$1"), BUILT, BUILT)
    refs = world.register().git("for-each-ref")
    assert (world.bob("trial", "claude")["live"], world.bob("trial", "claude", status=1)["passed"]) == (False, False)
    assert not world.bob("runners")["runners"][0]["trial"]["passed"]
    suite = world.bob("eval", "adapters", "--only", "start", "--only", "repair")
    outcomes = {(result["runner"], result["outcome"]) for result in suite["results"]}
    assert outcomes == {("claude", "passed"), ("codex", "skipped"), ("copilot", "skipped"), ("command", "passed")}
    assert "simulated" in world.run("eval", "adapters", "--runner", "command", "--only", "start").stdout
    assert (world.git("for-each-ref"), world.git("status", "--porcelain", "--ignored")) == (refs, "")
