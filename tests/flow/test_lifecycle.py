"""A change from intent to landing, and the records that it leaves."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

from tests.support import fake_agent
from tests.support.world import World, fresh, plan, roles


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_a_change_lands_with_its_records(world):
    base = world.register().git("rev-parse", "main")
    at_pr = world.reach("pr")
    assert world.git("rev-parse", "main") == base
    change = world.approve(at_pr)

    assert change["state"] == "completed"
    assert roles(change) == ["capture_intent", "design_spec", "implementation_plan", "build", "routine_review"]
    assert (world.repo / "src/greeting.txt").read_text() == "hello\n"
    assert world.git("status", "--porcelain") == ""
    assert world.git("rev-parse", "main^1") == base
    world.git("fsck", "--strict")

    folder = world.repo / ".bobsled/changes" / change["id"]
    for artifact in change["artifacts"]:
        assert sha256((folder / f"{artifact['name']}.md").read_text()) == artifact["digest"]
        provenance = json.loads((folder / f"{artifact['name']}.provenance.json").read_text())["record"]
        assert provenance["made_by"]["simulated"]
        assert provenance["made_by"]["transcript"]
    assert "simulated" in (folder / "review.md").read_text()
    approvals = [json.loads(path.read_text())["record"] for path in sorted((folder / "approvals").iterdir())]
    assert [approval["seat"]["gate"] for approval in approvals] == ["intent", "spec", "plan", "pr"]
    for approval in approvals:
        assert sha256(json.dumps(approval["terms"], sort_keys=True, separators=(",", ":"))) == approval["digest"]
        assert approval["person"]["email"] == "operator@example.com"

    receipt = next(receipt for receipt in change["receipts"] if receipt["kind"] == "check")
    assert (receipt["base"], receipt["exit_code"], receipt["stale"]) == (base, 0, False)
    world.git("rm", "-rq", ".bobsled/changes")
    assert world.git("write-tree") == receipt["tree"]


def test_each_stage_gets_the_approved_artifacts_and_the_targets_instructions(world):
    world.register({"AGENTS.md": "Use tabs.", ".bobsled/prompts/build.md": "Build it our way."})
    (world.repo / "AGENTS.md").write_text("Uncommitted advice.")
    change = world.reach("pr")
    intent, spec, planning, build, review = map(world.prompt, change["attempts"])
    assert "Say hello" in intent
    assert "Greet people properly." in spec
    assert all("The greeting is hello." in prompt for prompt in (planning, build, review))
    assert build.startswith("Build it our way.")
    assert "Use tabs." in build
    assert "Uncommitted advice." not in build
    assert "+hello" in review


def test_an_intent_file_is_taken_unchanged_with_no_model_call(world):
    intent = world.root / "intent.md"
    intent.write_bytes("\ufeff# Grüße\r\n\r\nSay it.".encode())
    change = world.register().new("--intent", intent)
    assert (change["state"], change["attempts"]) == ("awaiting_intent_approval", [])
    assert change["artifacts"][0]["digest"] == hashlib.sha256(intent.read_bytes()).hexdigest()


def test_quick_is_one_call_and_one_approve_that_records_three(world):
    world.script(implementation_plan=plan("src", intent="Be polite.", spec="Say hello."))
    change = world.register().wait(world.new("--risk", "low"))
    assert (roles(change), change["gate"]["covers"]) == (["implementation_plan"], ["intent", "spec", "plan"])
    edited = world.bob("edit", change["id"], "spec", "--file", "-", stdin="Say hello twice.")
    assert edited["gate"]["digest"] != change["gate"]["digest"]
    approved = world.approve(edited)
    assert [(a["gate"], a["digest"]) for a in approved["approvals"]] == [
        (name, edited["gate"]["digest"]) for name in ("intent", "spec", "plan")
    ]
    assert roles(world.reach(None, change)) == ["implementation_plan", "build", "routine_review"]


def test_high_risk_forbids_quick_whether_declared_or_implied(world):
    world.register(risk={"high_paths": ["src/**"]})
    assert "--quick" in world.error("new", "X", "--quick", "--risk", "high", status=3)["message"]
    world.script(implementation_plan=plan("src/greeting.txt"))
    change = world.wait(world.new("--quick"))
    assert (change["risk"], change["gate"]["covers"]) == ("high", ["intent"])
    assert world.reach("plan", change)["gate"]["role"] == "technical_lead"


def test_tasks_run_one_after_another_in_dependency_order(world):
    tasks = [fake_agent.PLAN | {"id": "second", "depends_on": ["first"]}, fake_agent.PLAN | {"id": "first"}]
    world.script(implementation_plan=plan(tasks=tasks), build={"sh": "echo $1 >> src/order.txt"})
    world.register().reach(None)
    assert (world.repo / "src/order.txt").read_text() == "first\nsecond\n"


def test_a_question_keeps_the_work_and_its_answer_continues_the_session(world):
    asking = {"sh": "echo half > src/half.txt; echo kept > ~/memory", "output": {"question": "Which language?"}}
    world.script(build=[asking, {"when": "Answer: French", "sh": "cat ~/memory > src/greeting.txt"}])
    change = world.register().blocked("question")
    assert "Which language?" in change["blocked"]["message"]
    world.error("resume", change["id"], status=2)
    world.bob("stop")
    world.bob("resume", change["id"], "--comment", "French")
    change = world.reach(None, change)
    asked = change["attempts"][3]
    assert f"session={asked['session_id']}" in world.log(change)
    assert change["rounds_used"] == 0
    assert (world.repo / "src/half.txt").read_text() + (world.repo / "src/greeting.txt").read_text() == "half\nkept\n"


def test_a_spent_budget_blocks_until_a_new_limit_is_recorded(world):
    world.script(capture_intent={"cost": 3})
    change = world.register(budgets={"change_usd": 2}).blocked("budget")
    world.error("resume", change["id"], status=2)
    world.bob("resume", change["id"], "--budget-usd", "10")
    change = world.reach("spec", change)
    assert (change["cost_usd"], change["cost_complete"]) == (3, False)


def test_a_branch_enters_at_verifying(world):
    world.register().commit_on("feature", {"src/greeting.txt": "bonjour\n"})
    change = world.reach(None, world.new("--branch", "feature", "--author", "person"))
    assert (change["origin"], change["state"], roles(change)) == ("branch", "completed", ["routine_review"])
    assert (world.repo / "src/greeting.txt").read_text() == "bonjour\n"


def test_a_config_change_repairs_a_broken_config_with_no_model_and_is_its_trust(world):
    world.register()
    working = dict(world.config)
    world.configure(trust=False, checks={"test": ["no-such-program"]})
    world.bob("repo", "trust")
    repaired = working | {"checks": {"test": ["true"]}}
    world.commit_on("repair", {".bobsled/config.yaml": json.dumps(repaired)})
    change = world.reach(None, world.new("--branch", "repair"))
    assert (change["origin"], change["risk"], change["state"], change["attempts"]) == (
        "config",
        "high",
        "completed",
        [],
    )
    assert [receipt["kind"] for receipt in fresh(change["receipts"])] == ["policy", "review"]
    assert change["reviews"][0]["by_person"]
    assert world.bob("check")["passed"]

    world.commit({".bobsled/config.yaml": "checks: [unclosed"})
    world.commit_on("mend", {".bobsled/config.yaml": json.dumps(working)})
    assert world.reach(None, world.new("--branch", "mend"))["state"] == "completed"
    assert world.bob("check")["passed"]


def test_with_a_deploy_the_release_gate_opens_and_rejecting_it_leaves_the_change_landed(world):
    world.register(deploy={"runbook": "ship"}, runbooks={"ship": {"command": ["./deploy.sh"]}})
    change = world.reach("release")
    assert change["gate"]["commit"] == world.git("rev-parse", "main")
    world.error("rework", change["id"], "--digest", change["gate"]["digest"], "--comment", "No.", status=3)
    rejected = world.run("reject", change["id"], "--digest", change["gate"]["digest"], "--reason", "Not today.")
    assert "git revert" in rejected.stdout

    world.script(build={"sh": "echo again > src/greeting.txt"})
    second = world.reach("release")
    assert [commit["standing"] for commit in second["gate"]["release"]["commits"]] == ["governed", "rejected"]
    assert world.approve(second, status=3)["error"]["code"] == "overrides_recorded"


def test_changes_in_two_repositories_run_at_once(world):
    worlds = [world, World(world.root, "other répo")]
    for each in worlds:
        each.script(build={"sh": "sleep 2; echo $0 > src/$0.txt"})
        each.register()
    waiting = [(each, each.wait(each.new("--quick"))) for each in worlds for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda pair: pair[0].reach("pr", pair[1]), waiting))
    builds = [change["attempts"][1] for change in done]
    assert max(build["started_at"] for build in builds) < min(build["ended_at"] for build in builds)
    assert [len(each.bob("status")["changes"]) for each in worlds] == [2, 2]
    assert len(world.bob("status", cwd=world.root)["changes"]) == 4


def test_max_parallel_holds_attempts_back(world):
    world.script(capture_intent={"sh": "sleep 1"})
    world.register(budgets={"max_parallel": 1})
    first, second = (world.wait(change)["attempts"][0] for change in [world.new(), world.new()])
    assert first["ended_at"] <= second["started_at"]
