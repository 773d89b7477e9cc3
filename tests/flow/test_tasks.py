"""Plans with several tasks, through the real command line. The agents are simulated."""

from datetime import datetime

import pytest
from pydantic import TypeAdapter, ValidationError

from bobsled.contracts.tasks import TaskGraph
from tests.support.world import fresh, roles, until

OWN_FILE = 'echo "$1" > "src/$1.txt"'


def task(name, *paths, **fields):
    owned = list(paths) or [f"src/{name}.txt"]
    return {"id": name, "title": f"Write {name}", "owned_paths": owned, "acceptance": ["It is there."], **fields}


def graph(*tasks):
    return {"output": {"markdown": "The plan.\n", "tasks": list(tasks)}}


def builds(change):
    return [attempt for attempt in change["attempts"] if attempt["role"] == "build"]


def together(change, first, second):
    spans = {
        a["task_id"]: [datetime.fromisoformat(a[end]) for end in ("started_at", "ended_at")] for a in builds(change)
    }
    return spans[first][0] < spans[second][1] and spans[second][0] < spans[first][1]


def quick(world):
    return world.new("--quick")


def test_disjoint_tasks_run_at_once_and_the_rest_wait(world):
    world.register(budgets={"max_parallel": 4})
    tasks = task("a"), task("b"), task("also-a", "src/a*"), task("last", depends_on=["a", "b"])
    world.script(implementation_plan=graph(*tasks), build={"sh": "sleep 2; ls src > seen; mv seen src/$1.txt"})
    change = world.reach("plan", quick(world))
    shown = world.bob("decompose", change["id"])["tasks"]
    assert [(t["id"], t["wave"], t["shares_paths_with"]) for t in shown] == [
        ("a", 1, []), ("b", 1, []), ("also-a", 2, ["a"]), ("last", 2, []),
    ]  # fmt: skip
    assert "Step 1: 2 tasks can run at once" in world.run("decompose", change["id"]).stdout

    change = world.reach("pr", change)
    assert together(change, "a", "b")
    assert not any(together(change, *pair) for pair in (("a", "also-a"), ("a", "last"), ("b", "last")))
    own = {r["task_id"] for r in change["receipts"] if (r["subject"], r["outcome"]) == ("task", "passed")}
    assert own == {"a", "b", "also-a", "last"}
    assert [r["subject"] for r in fresh(change["receipts"])] == ["candidate", "candidate"]
    assert world.reach(None, change)["state"] == "completed"
    assert "b.txt" not in world.git("show", "main:src/a.txt")
    assert {"a.txt", "b.txt"} <= set(world.git("show", "main:src/last.txt").split())


def test_a_tasks_checks_keep_their_order_when_the_ledger_is_replayed(world):
    world.register(checks={"make": ["touch", "made"], "examine": ["cat", "made"]})
    asks = {"sh": OWN_FILE, "output": {"question": "Which?"}}
    held = {"when": "a: Write a", "sh": f"until grep -q 'go[-]on' {world.script_file}; do sleep 0.1; done; {OWN_FILE}"}
    world.script(implementation_plan=graph(task("a"), task("b")), build=[asks, held])
    change = world.blocked("question", quick(world))
    world.script(build={"sh": OWN_FILE, "say": "go-on"})
    until(lambda: world.bob("show", change["id"])["tasks"][0]["state"] == "built")
    until(lambda: world.run("ledger", "rebuild").returncode == 0)
    world.bob("resume", change["id"], "--comment", "This one.")
    own = [r for r in world.reach("pr", change)["receipts"] if (r["subject"], r["task_id"]) == ("task", "a")]
    assert [(r["name"], r["outcome"]) for r in own] == [("make", "passed"), ("examine", "passed")]


def test_a_task_is_repaired_alone_and_held_to_its_own_paths(world):
    first = "case $1 in a) echo broken > src/a.txt;; b) echo b > src/b.txt; echo mine > src/a.txt;; c) sleep 3; echo c > src/c.txt;; esac"  # noqa: E501
    world.register(budgets={"max_parallel": 3})
    world.script(
        implementation_plan=graph(task("a"), task("b"), task("c")),
        build=[
            {"sh": first},
            {"when": "The check test", "sh": OWN_FILE},
            {"when": "src/a.txt is outside the owned paths of task b", "sh": "git checkout -q HEAD -- .; rm src/a.txt"},
        ],
    )
    change = world.reach(None, quick(world))
    assert change["state"] == "completed", change["blocked"]
    assert (change["run"], change["rounds_used"]) == (1, 0)
    assert {a["outcome"] for a in builds(change)} == {"succeeded"}
    assert [a["task_id"] for a in builds(change)].count("c") == 1
    assert change["tasks"][0]["repairs"] == 1
    assert "broken" not in world.git("log", "-p", "main", "--", "src")
    assert "mine" not in world.git("log", "-p", "main", "--", "src")


def test_one_tasks_rounds_run_out_and_two_questions_are_both_asked(world):
    world.register(budgets={"max_parallel": 3, "max_rework_rounds": 0})
    world.script(
        implementation_plan=graph(task("a"), task("b")),
        build=[
            {"when": "a: Write a", "sh": "true", "output": {"question": "Which a?"}},
            {"when": "b: Write b", "sh": "sleep 2", "output": {"question": "Which b?"}},
            {"when": "Answer: second", "sh": 'if [ $1 = a ]; then echo broken; else echo b; fi > "src/$1.txt"'},
            {"when": "The check test", "sh": OWN_FILE},
        ],
    )
    change = world.blocked("question", quick(world))
    until(lambda: [a["outcome"] for a in builds(world.bob("show", change["id"]))] == ["question"] * 2)
    asked = {change["blocked"]["task_id"]}
    change = world.bob("resume", change["id"], "--comment", "first")
    assert change["blocked"]["reason"] == "question"
    assert asked | {change["blocked"]["task_id"]} == {"a", "b"}
    world.bob("resume", change["id"], "--comment", "second")
    change = world.blocked("rework_limit", change)
    assert change["blocked"]["task_id"] == "a"
    world.bob("resume", change["id"])
    assert world.reach(None, change)["state"] == "completed"


def test_asking_for_paths_lets_the_others_finish_first(world):
    world.register()
    asks = {"summary": "It needs the notes.", "needs_paths": ["NOTES.md"]}
    world.script(
        implementation_plan=graph(task("a"), task("b")),
        build=[
            {"sh": f"sleep 2; {OWN_FILE}"},
            {"when": "a: Write a", "sh": OWN_FILE, "output": asks},
            {"when": "- NOTES.md", "sh": "echo notes > NOTES.md"},
        ],
    )
    change = world.reach("plan", quick(world))
    world.approve(change)
    change = world.reach("plan", change)
    assert [(t["state"], t["owned_paths"]) for t in change["tasks"]] == [
        ("pending", ["src/a.txt", "NOTES.md"]), ("done", ["src/b.txt"]),
    ]  # fmt: skip
    assert world.reach(None, change)["state"] == "completed"
    assert [world.git("show", f"main:{path}") for path in ("src/a.txt", "NOTES.md")] == ["a", "notes"]


def test_a_regression_test_must_fail_and_is_then_locked(world):
    world.commit({"tests/all.sh": 'for t in tests/test_*; do [ ! -e "$t" ] || sh "$t" || exit 1; done\n'})
    world.register(checks={"test": "sh tests/all.sh"})
    shows = task("show", "tests/test_greeting", regression_test=True)
    world.script(
        implementation_plan=graph(shows, task("fix", "src", "tests", depends_on=["show"])),
        build=[
            {"when": "show: Write show", "sh": "echo true > tests/test_greeting"},
            {"when": "does not show the bug", "sh": "echo 'grep hello src/greeting.txt' > tests/test_greeting"},
            {"when": "fix: Write fix", "sh": "rm tests/test_greeting"},
            {
                "when": "tests/test_greeting is a locked regression test",
                "sh": "echo 'grep hello src/greeting.txt' > tests/test_greeting; echo hello > src/greeting.txt",
            },
        ],
    )
    change = world.reach(None, quick(world))
    assert change["state"] == "completed", change["blocked"]
    assert [a["task_id"] for a in builds(change)] == ["show", "show", "fix", "fix"]
    runs = [(r["subject"], r["outcome"]) for r in change["receipts"] if r["task_id"] == "show"]
    assert runs == [("task", "passed"), ("task", "failed"), ("task", "failed"), ("unfixed", "passed")]
    assert "grep hello" in world.git("show", "main:tests/test_greeting")


def test_a_crash_keeps_every_tasks_edits_and_repeats_none(world):
    world.register()
    world.script(
        implementation_plan=graph(task("a"), task("b")),
        build=[{"sh": f"{OWN_FILE}; sleep 100"}, {"when": "Unfinished work", "sh": "true"}],
    )
    change = world.reach("plan", quick(world))
    world.approve(change)
    until(lambda: len([*world.home.glob("**/workspace/src/[ab].txt")]) == 2)
    world.crash()
    change = world.blocked("interrupted", change)
    assert [a["outcome"] for a in builds(world.bob("show", change["id"]))] == ["interrupted"] * 2
    world.bob("resume", change["id"])
    assert world.reach(None, change)["state"] == "completed"
    assert [world.git("show", f"main:src/{name}.txt") for name in "ab"] == ["a", "b"]


def test_a_task_never_falls_back_to_another_environment(world):
    world.register()
    world.script(implementation_plan=graph(task("a", environment="gpu")))
    assert "names the environment gpu" in world.blocked("config", quick(world))["blocked"]["message"]


def test_a_change_starts_after_another_has_landed(world):
    world.register()
    first = world.reach("pr", quick(world))
    second = world.new("--quick", "--after", first["id"], title="Second")
    third = world.new("--quick", "--after", second["id"], title="Third")
    world.crash()
    assert "starts once" in world.run("show", second["id"]).stdout
    assert roles(world.bob("show", second["id"])) == []
    landed = world.approve(first)["landed_commit"]
    second = world.wait(second)
    assert (second["gate"]["name"], second["attempts"][0]["base"]) == ("plan", landed)

    world.bob("cancel", second["id"])
    assert roles(world.blocked("predecessor", third)) == []
    assert "never land" in world.error("new", "Fourth", "--after", second["id"], status=2)["message"]
    world.bob("resume", third["id"])
    assert world.wait(third)["gate"]["name"] == "plan"


def test_a_plan_that_would_lock_its_fix_out_is_refused():
    fix = task("fix", "src/lib.rs", depends_on="show")
    with pytest.raises(ValidationError, match="every path of fix is locked"):
        TypeAdapter(TaskGraph).validate_python([task("show", "src", regression_test=True), fix])
    assert TypeAdapter(TaskGraph).validate_python([task("show", "tests", regression_test=True), fix])
