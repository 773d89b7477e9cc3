"""Turning history into tasks, and suites that people write."""

import json

import pytest

from bobsled.contracts.config import Check
from bobsled.contracts.paths import matches
from bobsled.evals.harness import guarded_by
from tests.support.history import land, proof_of, results, with_fixes
from tests.support.world import verdict


def test_only_commits_whose_tests_fail_before_and_pass_after_are_kept_and_each_other_has_a_reason(world):
    (fix,) = with_fixes(world, "one")
    reasons = {
        land(world, "Explain it better", {"README.md": "More.\n"}): "changes no test file",
        land(world, "Test it some more", {"tests/more.sh": "true\n"}): "only tests",
        land(world, "Tidy up the script", {"src/x.sh": "\n", "tests/x.sh": "true\n"}): "pass before it",
        land(world, "wip", {"src/two.sh": "echo two\n", **proof_of("two")}): "too short",
    }
    world.git("checkout", "-q", "-b", "side")
    land(world, "Add a test of three", proof_of("three"))
    land(world, "Make three print\n\nSigned-off-by: A <a@example.com>", {"src/three.sh": "echo three\n"})
    world.git("checkout", "-q", "main")
    world.git("merge", "-q", "--no-ff", "side", "-m", "Merge branch 'side'")
    merge = world.git("rev-parse", "HEAD")
    reasons[land(world, "Half of a fix", {"src/four.sh": "\n", **proof_of("four")})] = "test fails after it"
    before = (world.git("for-each-ref"), world.git("count-objects"), world.git("status", "--porcelain", "--ignored"))

    mined = world.bob("eval", "mine", "--suite", "s")
    assert [task["commit"] for task in mined["tasks"]] == [merge, fix]
    assert mined["tasks"][0]["text"] == "Add a test of three\n\nMake three print"
    said = {skip["commit"]: skip["reason"] for skip in mined["skipped"]}
    assert {commit: reason for commit, reason in reasons.items() if reason not in said[commit]} == {}
    proof = f"select outcome from receipts where task_id = '{fix[:12]}' order by started_at"
    assert [row["outcome"] for row in world.sql(proof)] == ["failed", "passed", "failed", "passed"]
    assert before == (world.git("for-each-ref"), world.git("count-objects"), world.git("status", "-s", "--ignored"))

    assert "Kept 2 of" in world.run("eval", "mine", "--suite", "s").stdout
    assert len(world.sql(proof)) == 4
    assert (
        "another name" in world.error("eval", "mine", "--suite", "s", "--role", "routine_review", status=2)["message"]
    )
    assert world.bob("ledger", "rebuild")["identical"]


def test_a_test_that_passes_only_once_is_flaky(world):
    once = world.root / "passed-once"
    with_fixes(world, "one", environments={"default": {"execution": "native", "allow_native": True}})
    flaky = {"src/x.sh": "\n", "tests/x.sh": f"[ -f src/x.sh ] && mkdir {once}\n"}
    land(world, "Add something unsteady", flaky)
    mined = world.bob("eval", "mine", "--suite", "s", "--commits", "1")
    assert (mined["tasks"], "flaky" in mined["skipped"][0]["reason"]) == ([], True)


def test_review_tasks_are_reverted_fixes_and_controls_scored_by_recall_and_false_alarms(world):
    with_fixes(world, "one", "two")
    mined = world.bob("eval", "mine", "--suite", "r", "--role", "routine_review", "--limit", "2")
    assert [task["has_bug"] for task in mined["tasks"]] == [True, False]
    found = verdict("changes_requested", ("important", "It prints the wrong word."))
    found["output"]["findings"][0]["path"] = "src/two.sh"
    world.script(
        routine_review=[
            found | {"asked": "sharp", "when": "+echo wrong"},
            found | {"asked": "jumpy"},
            verdict("changes_requested", ("critical", "Somewhere else.")) | {"asked": "lost", "when": "+echo wrong"},
            verdict("blocked") | {"when": "hidden-marker"},
            verdict("blocked") | {"when": "Fix what"},
        ]
    )
    ran = world.bob("eval", "run", "r", *(f"--pair=critic/{model}" for model in ("sharp", "jumpy", "lost")))
    assert [(arm["recall"], arm["false_alarms"]) for arm in ran["arms"]] == [(1, 0), (1, 1), (0, 0)]
    assert {(row["role"], row["has_bug"]) for row in results(world)} == {("routine_review", b) for b in (True, False)}


def test_a_written_suite_hides_itself_and_is_not_paid_for_again_when_the_branch_moves(world):
    with_fixes(world, "one")
    task = {"id": "add", "text": "Add five.", "files": {"src/five.sh": "echo no\n"}, "hidden": proof_of("five")}
    world.commit({"evals/mine.yaml": json.dumps({"tasks": [task]})})
    world.script(build={"sh": "grep -rq hidden-marker-five . || echo 'echo five' > src/five.sh"})
    assert world.bob("eval", "run", "evals/mine.yaml")["arms"][0]["resolved"] == 1
    world.commit({"README.md": "Moved.\n"})
    assert world.bob("eval", "run", "evals/mine.yaml")["estimate"]["to_run"] == 0

    for suite, said in (
        ({"tasks": [task | {"text": "Add six."}]}, "has changed since"),
        ({"tasks": [task, task]}, "another task has this id"),
        ({"tasks": [task | {"id": "b", "base": "nowhere"}]}, "no such commit"),
        ({"tasks": [task | {"checks": "lint"}]}, "no check named lint"),
        ({"tasks": [task | {"expect": "("}]}, "not a regular expression"),
        ({"tasks": [{"id": "a", "text": "Do it."}]}, "nothing would judge"),
        ({"name": "b", "role": "design_spec", "tasks": [task]}, "does not use this key"),
    ):
        (world.repo / "evals/mine.yaml").write_text(json.dumps(suite))
        assert said in world.error("eval", "run", "evals/mine.yaml", status=2)["message"]


@pytest.mark.parametrize(
    ("check", "guarded", "free"),
    [
        ("python -m pytest -q", ["pytest.py", "pytest/__main__.py", "pkg/conftest.py"], ["pkg/core.py"]),
        ("sh -c 'make && ./ci/check.sh src'", ["ci/check.sh", "Makefile"], ["src/a.c"]),
        ({"run": "node run.js lib", "cwd": "web"}, ["web/run.js", "web/package.json"], ["web/lib/a.js"]),
    ],
)
def test_what_a_check_runs_is_guarded_and_what_it_tests_is_not(check, guarded, free):
    patterns = guarded_by([Check.model_validate(check)])
    assert [path for path in (*guarded, *free) if matches(path, patterns)] == guarded
