"""Checks, reviews and independence: what opens the pr gate, and what does not."""

import time
from pathlib import Path

import pytest

from tests.support.world import fresh, roles, verdict

BREAKS = {"sh": "echo broken $$ >> src/greeting.txt"}


def outcomes(change):
    return [(r["subject"], r["outcome"]) for r in change["receipts"] if r["kind"] == "check"]


def test_a_failing_check_is_reworked_with_its_log_and_then_blocks(world):
    world.script(build=BREAKS)
    base = world.register().git("rev-parse", "main")
    change = world.blocked("rework_limit")
    assert world.git("rev-parse", "main") == base
    assert roles(change)[3:] == ["build"] * 3
    assert all(step["target"] != "awaiting_pr_approval" for step in change["transitions"])
    assert "src/greeting.txt:broken" in world.prompt(change["attempts"][-1])

    world.bob("resume", change["id"])
    assert roles(world.blocked("rework_limit", change)).count("build") == 4
    world.commit_on(change["branch"], {"src/greeting.txt": "mended\n"})
    assert roles(world.reach("pr", change)).count("build") == 4


def test_no_route_to_a_merge_exists_without_a_receipt(world):
    base = world.register(checks={"slow": ["sleep", "60"]}).git("rev-parse", "main")
    at_plan = world.reach("plan")
    world.approve(at_plan)
    change = world.bob("wait", at_plan["id"], "--timeout", "2", status=1)
    assert (change["state"], change["receipts"]) == ("verifying", [])
    for command in (
        ("approve", "--digest", at_plan["gate"]["digest"]),
        ("approve", "--digest", at_plan["gate"]["digest"], "--queue"),
        ("review", "--verdict", "approve", "--summary", "Fine."),
        ("waive", "slow", "--reason", "It is slow."),
    ):
        assert world.run(command[0], change["id"], *command[1:]).returncode in (2, 3)
    assert world.bob("resume", change["id"])["state"] == "verifying"
    assert world.git("rev-parse", "main") == base


@pytest.mark.parametrize(
    ("checks", "build", "reason"),
    [
        ({"test": ["no-such-program"]}, {}, "check_unavailable"),
        ({"test": "sh -c no-such-program"}, {}, "check_unavailable"),
        ({}, {}, "no_checks"),
        ({"web": {"run": ["true"], "paths": ["web/**"]}}, {}, "no_checks"),
        ({"test": ["true"]}, {"sh": "true"}, "empty_diff"),
    ],
)
def test_what_cannot_be_verified_blocks_with_its_own_reason(world, checks, build, reason):
    world.script(build=build)
    assert roles(world.register(checks=checks).blocked(reason))[3:] == ["build"]


def test_a_check_whose_paths_are_missed_is_recorded_as_skipped(world):
    change = world.register(checks={"test": ["true"], "web": {"run": ["false"], "paths": ["web/**"]}}).reach("pr")
    assert change["checks"] == {"test": "passed", "web": "skipped"}
    assert ("candidate", "skipped") in outcomes(change)


def test_a_later_pass_is_labelled_flaky_and_costs_no_round(world):
    marker = world.root / "ran"
    native = {"default": {"execution": "native", "allow_native": True}}
    check = ["sh", "-c", f"test -e {marker} || ! touch {marker}"]
    change = world.register(checks={"test": check}, environments=native).reach("pr")
    assert outcomes(change) == [("candidate", "failed"), ("candidate", "passed")]
    assert (change["receipts"][1]["flaky"], change["checks"], change["rounds_used"]) == (True, {"test": "flaky"}, 0)
    assert change["controls"]["gates"] == "advisory"


def test_a_check_cannot_pass_on_what_its_own_first_run_left_behind(world):
    world.register(checks={"test": ["sh", "-c", "test -e left || test -e ~/left || ! touch left ~/left"]})
    world.blocked("target_broken")


def test_a_check_that_the_target_fails_blames_no_agent_and_can_be_waived(world):
    change = world.register({"src/old.txt": "broken\n"}).blocked("target_broken")
    assert outcomes(change) == [("candidate", "failed"), ("candidate", "failed"), ("target", "failed")]
    assert (roles(change).count("build"), change["rounds_used"]) == (1, 0)
    assert "check:test" in world.error("waive", change["id"], "lint", "--reason", "Known.", status=2)["message"]
    world.bob("waive", change["id"], "test", "--reason", "Known, and tracked.")
    change = world.reach(None, change)
    assert (change["state"], change["checks"]) == ("completed", {"test": "waived"})
    assert (
        "Known, and tracked." in (world.repo / f".bobsled/changes/{change['id']}/evidence/w1-waiver.json").read_text()
    )


def test_a_change_marked_as_the_fix_must_mend_the_check(world):
    world.script(build=[{}, {"when": "src/old.txt:broken", "sh": "rm src/old.txt"}])
    change = world.register({"src/old.txt": "broken\n"}).blocked("target_broken")
    world.bob("resume", change["id"], "--fixes", "test")
    assert world.reach("pr", change)["checks"] == {"test": "passed"}


def test_set_up_runs_in_each_workspace_and_its_leavings_are_not_the_diff(world):
    setup = [["sh", "-c", "cp src/greeting.txt built.txt"]]
    world.script(build={"sh": "cat built.txt built.txt > src/greeting.txt"})
    change = world.register(setup=setup, checks={"test": "cmp built.txt src/greeting.txt"}).reach("pr")
    assert world.bob("diff", change["id"])["paths"] == ["src/greeting.txt"]


def test_failing_set_up_blocks_before_the_agent_runs(world):
    change = world.register(setup=[["sh", "-c", "echo no compiler; exit 4"]]).blocked("environment")
    assert "no compiler" in change["blocked"]["message"]
    assert "session=" not in world.log(change).rpartition("Setting up")[2]
    world.configure(setup=[])
    world.bob("resume", change["id"])
    world.reach("pr", change)


def test_an_important_finding_blocks_whatever_the_verdict_and_the_same_patch_is_not_reviewed_again(world):
    world.script(routine_review=verdict("approve", ("important", "It is rude."), ("minor", "A nit.")))
    change = world.register().blocked("rework_limit")
    assert roles(change)[3:] == ["build", "routine_review", "build", "build"]
    assert "It is rude." in world.prompt(change["attempts"][-1])
    assert [(f["id"], f["open"], f["stale"]) for f in change["findings"]] == [("f1", True, False), ("f2", False, False)]
    world.bob("waive", change["id"], "f1", "--reason", "Rude is our style.")
    assert roles(world.reach("pr", change)).count("routine_review") == 1


def test_a_review_of_a_changed_patch_is_shown_the_findings_and_resolves_them(world):
    world.script(
        build=[{}, {"when": "It is rude.", "sh": "echo please > src/greeting.txt"}],
        routine_review=[verdict("changes_requested", ("critical", "It is rude.")), {"when": "+please"}],
    )
    change = world.register().reach("pr")
    assert "f1 [critical] src/greeting.txt:1: It is rude." in world.prompt(change["attempts"][-1])
    assert (change["findings"][0]["resolved_by"], change["rounds_used"]) == ("v2", 1)


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ({"output": "Looks good to me. APPROVED."}, "runner_output"),
        ({"output": {"verdict": "approve", "summary": "No findings key."}}, "runner_output"),
        (verdict("blocked"), "review"),
        (verdict("changes_requested"), "rework_limit"),
    ],
)
def test_a_review_that_is_no_clear_approval_keeps_the_gate_shut(world, said, reason):
    world.script(routine_review=said)
    world.register().blocked(reason)


def test_verify_runs_the_checks_again_and_no_agent(world):
    before = world.register().reach("pr", world.new("--risk", "high"))
    world.bob("verify", before["id"])
    after = world.wait(before)
    assert after["attempts"] == before["attempts"]
    assert len(outcomes(after)) == 2
    assert after["gate"]["digest"] != before["gate"]["digest"]


def test_a_reviewer_of_the_authors_runner_is_stopped_before_it_runs(world):
    routes = world.config["routes"]
    world.register(routes=routes | {"security_review": {"runner": "maker", "model": "claude-opus-4-5"}})
    change = world.blocked("independence", world.new("--risk", "high"))
    assert "security_review" not in roles(change)
    world.configure(trust=False, routes=routes)
    world.bob("resume", change["id"])
    assert [review["independent"] for review in fresh(world.reach("pr", change)["reviews"])] == [True, True]


@pytest.mark.parametrize(("served", "family"), [("gpt-5-mini", "gpt"), ("mystery-1", None), (None, None)])
def test_a_reviewer_served_the_authors_family_or_an_unknown_one_fails_closed(world, served, family):
    world.script(security_review={"model": served})
    change = world.register().blocked("independence", world.new("--risk", "high"))
    attempt = change["attempts"][-1]
    assert (attempt["model"], attempt["resolved_model"], attempt["family"]) == ("claude-opus-4-5", served, family)
    world.error("review", change["id"], "--verdict", "approve", "--summary", "Read.", "--commit", "0" * 12, status=3)
    change = world.bob("review", change["id"], "--verdict", "approve", "--summary", "I read it all.")
    assert change["gate"]["name"] == "pr"
    assert [(r["by_person"], r["counts"]) for r in change["reviews"][1:]] == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("author", "opens"), [((), False), (("--author", "critic/gpt-5"), False), (("--author", "person"), True)]
)
def test_a_branchs_declared_author_decides_independence(world, author, opens):
    world.register().commit_on("feature", {"src/greeting.txt": "bonjour\n"})
    change = world.bob(
        "wait", world.new("--branch", "feature", "--risk", "high", *author)["id"], status=0 if opens else 3
    )
    assert (change["gate"] or {}).get("name") == "pr" if opens else change["blocked"]["reason"] == "independence"


def test_a_routine_review_by_the_author_is_labelled_and_can_be_forbidden(world):
    change = world.register(routes={"default": {"runner": "maker", "model": "gpt-5"}}).reach("pr")
    assert not change["reviews"][0]["independent"]
    world.configure(independence={"routine_review": {"different_runner_from_author": True}})
    world.blocked("independence", change)


def test_check_runs_the_targets_checks_on_any_commit(world):
    world.register().commit_on(
        "bad", {"src/greeting.txt": "broken\n", ".bobsled/config.yaml": "checks: {test: 'true'}"}
    )
    good = world.bob("check")
    assert (good["passed"], good["receipts"][0]["commit"]) == (True, world.git("rev-parse", "main"))
    bad = world.bob("check", "bad", status=1)
    assert [receipt["exit_code"] for receipt in bad["receipts"]] == [1, 1]
    assert "broken" in Path(bad["receipts"][0]["log"]).read_text()
    assert world.sql("select count(*) as n from receipts where change_id is null") == [{"n": 3}]
    world.error("check", "no-such-revision", status=2)


def test_a_silent_agent_is_stopped_and_its_edits_are_kept(world):
    world.script(build={"sh": "echo draft > src/draft.txt; sleep 60"})
    started = time.monotonic()
    change = world.register(budgets={"idle_minutes": 0.03}).blocked("timeout")
    assert time.monotonic() - started < 45
    assert (
        world.git("show", f"refs/bobsled/saved/{change['id']}/{change['attempts'][-1]['id']}:src/draft.txt") == "draft"
    )


BUILD = "sh -c 'mkdir dist; cp src/* dist'"


@pytest.mark.parametrize("second", ["sh -c '! grep -rq broken dist'", "sh -c 'test -d dist && ! grep -r broken dist'"])
def test_a_check_that_uses_an_earlier_ones_output_is_rerun_after_it(world, second):
    world.script(build=BREAKS)
    change = world.register(checks={"build": BUILD, "scan": second}, budgets={"max_rework_rounds": 0}).blocked(
        "rework_limit"
    )
    assert change["checks"] == {"build": "passed", "scan": "failed"}
    assert not world.bob("check", change["branch"], status=1)["passed"]


def test_checks_after_a_flaky_one_run_again_and_verify_keeps_the_label(world):
    marker = world.root / "ran"
    checks = {"build": f"sh -c 'test -e {marker} && mkdir dist || ! touch {marker}'", "scan": "true"}
    change = world.register(
        checks=checks, environments={"default": {"execution": "native", "allow_native": True}}
    ).reach("pr")
    assert [(r["name"], r["outcome"]) for r in change["receipts"][:4]] == [
        ("build", "failed"), ("scan", "passed"), ("build", "passed"), ("scan", "passed"),
    ]  # fmt: skip
    world.bob("verify", change["id"])
    assert world.wait(change)["checks"] == {"build": "flaky", "scan": "passed"}


def test_a_nul_byte_hides_no_edit_and_a_binary_file_is_named(world):
    world.script(build={"sh": r"printf 'HIDDEN // \0\n' > src/greeting.txt; head -c 4000 /dev/urandom > src/logo.png"})
    change = world.register().reach("pr")
    assert "+HIDDEN" in world.prompt(change["attempts"][-1])
    assert "+HIDDEN" in world.bob("diff", change["id"])["diff"]
    assert change["binary_paths"] == ["src/logo.png"]


def test_refused_work_does_not_count_as_having_met_its_feedback(world):
    world.script(build=[BREAKS, {"when": "(check)", "sh": "echo mine > README.md"}])
    last = world.prompt(world.register().blocked("rework_limit")["attempts"][-1])
    assert "Feedback to address (check)" in last
    assert "Feedback to address (scope)" in last


def test_verify_does_not_call_a_reviewer(world):
    world.script(routine_review=verdict("blocked"))
    world.error("verify", world.register().blocked("review")["id"], status=3)
