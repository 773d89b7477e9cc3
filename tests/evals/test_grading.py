"""What counts for or against a model, and what may be pooled. Every agent here is scripted."""

import json
from types import SimpleNamespace

import pytest

from bobsled.contracts.config import Pair, Runner
from bobsled.engine.evals.books import working_models
from tests.evals.test_running import start
from tests.support.history import SOLVE, journal, land, proof_of, results, with_fixes, written_suite
from tests.support.world import until

NATIVE = {"default": {"execution": "native", "allow_native": True}}


def suite_of(world, *tasks, **keys):
    (file := world.root / "own.yaml").write_text(json.dumps({"tasks": tasks, **keys}))
    return file


def test_a_test_tool_that_breaks_with_an_ordinary_failure_leaves_the_work_to_be_graded_later(world):
    broken, calls = world.root / "broken", world.root / "calls"
    with_fixes(world, "one", environments=NATIVE)
    world.configure(checks={"test": {"run": ["sh", "-c", f"[ ! -e {broken} ] && sh run.sh"], "retries": 0}})
    world.bob("eval", "mine", "--suite", "s")
    broken.touch()
    world.script(build={"sh": f"echo call >> {calls}; {SOLVE}"})
    assert "even on the real commit" in world.bob("eval", "run", "s", status=1)["message"]
    assert (results(world), len(journal(world, "ungraded"))) == ([], 1)
    broken.unlink()
    assert (world.bob("eval", "run", "s")["arms"][0]["resolved"], calls.read_text()) == (1, "call\n")


def test_wrong_work_is_unresolved_and_the_real_commit_is_not_checked_for_each_try(world):
    with_fixes(world, "one")
    world.bob("eval", "mine", "--suite", "s")
    world.script(build={"sh": "echo 'echo no' > src/one.sh"})
    (arm,) = world.bob("eval", "run", "s", "--repeats=2", "--jobs=1")["arms"]
    assert (arm["runs"], arm["resolved"]) == (2, 0)
    assert world.sql("select outcome from receipts where name = 'test (the real commit)'") == [{"outcome": "passed"}]


def test_set_up_that_runs_out_of_time_blames_no_model(world):
    with_fixes(world, "one")
    world.bob("eval", "mine", "--suite", "s")
    world.configure(setup=[["sleep", "20"]], budgets={"attempt_minutes": 0.02})
    assert "set-up command" in world.bob("eval", "run", "s", status=1)["message"]
    assert (results(world), len(journal(world, "void"))) == ([], 1)


def test_a_hidden_test_that_cannot_find_the_program_asked_for_is_the_models_failure(world):
    with_fixes(world)
    world.configure(checks={"test": {"run": ["sh", "-ec", 'for t in tests/*.sh; do sh "$t"; done'], "retries": 0}})
    world.script(build={"sh": "touch other"})
    world.bob("eval", "run", suite_of(world, {"id": "b", "text": "Add bin/b.", "hidden": {"tests/b.sh": "./bin/b\n"}}))
    assert results(world, "resolved") == [{"resolved": False}]


def test_mining_again_keeps_the_earlier_tasks_and_the_kind_of_each(world):
    def mined(*options):
        found = world.bob("eval", "mine", "--suite", "r", "--role", "routine_review", *options)
        return {task["id"]: task["has_bug"] for task in found["tasks"]}

    with_fixes(world, "one", "two")
    first = mined()
    land(world, "Fix what three prints", {"src/three.sh": "echo three\n", **proof_of("three")})
    world.configure(checks={"test": {"run": ["sh", "./run.sh"], "retries": 0}})
    second = mined()
    assert (len(second), first.items() <= second.items()) == (3, True)
    assert mined("--limit", "1") == second
    assert world.bob("eval", "run", "r", "--estimate")["tasks"] == 3


def test_no_suite_in_the_tree_is_shown_but_other_yaml_is(world):
    with_fixes(world)
    suite = json.dumps({"tasks": [{"id": "a", "text": "Add five.", "hidden": proof_of("five")}]})
    others = {"ansible.yml": "tasks:\n- name: x\n", "broken.yaml": "tasks: [\n"}
    world.commit({"evals/a.yaml": suite, "old/b.yml": suite.replace("hidden", "hiden", 1), **others})
    clean = "! grep -rq hidden-marker . && [ -f ansible.yml -a -f broken.yaml ]"
    world.script(build={"sh": f"{clean} && mkdir -p src && echo 'echo five' > src/five.sh"})
    assert world.bob("eval", "run", "evals/a.yaml")["arms"][0]["resolved"] == 1


def test_a_written_task_that_any_edit_would_resolve_is_refused_before_any_call(world):
    with_fixes(world)
    suite = suite_of(world, {"id": "a", "text": "Fix it.", "hidden": {"test/never_run.sh": "exit 1\n"}})
    assert "pass before any work" in world.error("eval", "run", suite, status=2)["message"]
    assert journal(world, "started") == []


def test_a_guarded_file_counts_only_where_the_task_makes_it_editable(world):
    with_fixes(world)
    world.commit({"package.json": "{}"})
    task = {"id": "a", "text": "Add a lint script.", "hidden": {"tests/z.sh": "grep lint package.json\n"}}
    world.script(build={"sh": "echo lint > package.json"})
    world.bob("eval", "run", suite_of(world, task, task | {"id": "b", "editable": "package.json"}))
    assert [row["resolved"] for row in results(world, "task, resolved")] == [False, True]
    exposed = suite_of(world, task | {"id": "c", "editable": "tests"})
    assert "hidden file tests/z.sh" in world.error("eval", "run", exposed, status=2)["message"]


def test_a_fixture_outside_the_test_folders_comes_with_the_hidden_tests(world):
    with_fixes(world)
    world.commit({"src/a.sh": "echo wrong\n"})
    test = '[ "$(sh src/a.sh)" = "$(cat fixtures/a.txt)" ]\n'
    land(world, "Make a print a", {"src/a.sh": "echo a\n", "fixtures/a.txt": "a\n", "tests/a.sh": test})
    world.bob("eval", "mine", "--suite", "s")
    world.script(build={"sh": SOLVE})
    assert world.bob("eval", "run", "s")["arms"][0]["resolved"] == 1


def test_a_runner_whose_settings_changed_is_not_given_the_old_ones_results(world):
    suite = written_suite(world.register(), 1)
    world.bob("eval", "run", suite, "--pair=maker/a")
    runners = world.config["runners"]
    changed = runners["maker"] | {"command": ["env", *runners["maker"]["command"]]}
    world.configure(runners=runners | {"maker": changed, "renamed": changed})
    for pair in ("maker/a", "maker/b"):
        assert "a new name" in world.error("eval", "run", suite, "--pair", pair, status=2)["message"]
    assert world.bob("eval", "run", suite, "--pair=renamed/a", "--estimate")["to_run"] == 1


def test_a_task_that_was_taken_out_can_be_put_back_with_its_results(world):
    world.bob("eval", "run", written_suite(world.register(), 2))
    world.commit({"README.md": "Moved.\n"})
    for count in (1, 2):
        estimate = world.bob("eval", "run", written_suite(world, count), "--estimate")
        assert (estimate["tasks"], estimate["to_run"]) == (count, 0)


def test_a_task_cannot_be_edited_while_its_call_is_under_way_or_still_to_be_collected(world):
    task = {"id": "a", "text": "Old question.", "expect": "hello"}
    suite = suite_of(world.register(), task, role="design_spec")
    world.script(design_spec={"sh": "sleep 60"})
    with start(world, suite) as command:
        try:
            until(lambda: list(world.home.glob("work/*/agent/run/transcript.jsonl")))
            assert world.bob("eval", "run", suite, "--estimate")["to_run"] == 1
            suite_of(world, task | {"text": "New question."}, role="design_spec")
            assert world.error("eval", "run", suite, "--estimate", status=3)["code"] == "eval_running"
        finally:
            command.kill()
    world.crash()
    assert "has changed since" in world.error("eval", "run", suite, "--estimate", status=2)["message"]


@pytest.mark.parametrize(
    ("kind", "asked", "served", "working"),
    [
        ("claude", "sonnet", ["claude-haiku-4-5", "claude-sonnet-4-5"], ["claude-sonnet-4-5"]),
        ("claude", "sonnet", ["claude-haiku-4-5"], ["claude-haiku-4-5"]),
        ("claude", "haiku", ["claude-haiku-4-5", "claude-opus-4-1"], ["claude-haiku-4-5", "claude-opus-4-1"]),
        ("codex", "gpt-5", ["gpt-5", "gpt-5-mini"], ["gpt-5", "gpt-5-mini"]),
    ],
)
def test_only_a_clis_own_helper_is_left_out_of_the_models_that_did_the_work(kind, asked, served, working):
    arm = SimpleNamespace(runner=Runner(kind=kind), pair=Pair(runner=kind, model=asked))
    assert working_models(arm, served) == working


def test_a_try_that_two_models_served_is_unconfirmed(world):
    maker = world.config["runners"]["maker"]
    first = json.dumps({"type": "text", "text": "Hello.", "resolved_model": "other"})
    world.config["runners"]["maker"] = maker | {
        "command": ["sh", "-c", f"echo '{first}'; exec \"$@\"", "sh", *maker["command"]]
    }
    world.bob("eval", "run", written_suite(world.register(), 1), "--pair=maker/a")
    assert results(world, "model, model_confirmed") == [{"model": "other", "model_confirmed": False}]


def test_a_run_can_be_stopped_by_its_file_after_that_was_edited(world):
    suite = written_suite(world.register(), 1)
    world.script(design_spec={"sh": "sleep 60"})
    with start(world, suite):
        until(lambda: journal(world, "started"))
        assert world.bob("eval", "run", written_suite(world, 2), "--stop")["state"] == "stopped"


def test_the_estimate_warns_of_a_toolchain_inside_the_repository(world):
    with_fixes(world, "one")
    world.bob("eval", "mine", "--suite", "s")
    assert world.bob("eval", "run", "s", "--estimate")["path_in_repository"] == []
    (tools := world.repo / ".venv/bin").mkdir(parents=True)
    world.env["PATH"] = f"{tools}:{world.env['PATH']}"
    said = world.run("eval", "run", "s", "--estimate")
    assert "read the fixed source" in " ".join((said.stdout + said.stderr).split())
