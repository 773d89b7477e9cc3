"""Parallel tasks while the target and the branch move under them. The agents are simulated."""

import time

from tests.flow.test_tasks import OWN_FILE, builds, graph, quick, task
from tests.support.world import until

SUITE = "tests/suite.sh"
LINES = "".join(f"# {number}\n" for number in range(9))
SHOWS = {"when": "show: Write show", "sh": f"echo 'grep -q hello src/greeting.txt' >> {SUITE}"}
FIXES = "echo hello > src/greeting.txt"
ASKS = {"when": "fix: Write fix", "sh": "true", "output": {"question": "How?"}}


def with_a_locked_test(world, *others, rules, **budgets):
    """A change whose regression test is on the branch, and whose fix waits for an answer."""
    world.register({SUITE: LINES}, checks={"test": {"run": f"sh {SUITE}", "retries": 0}}, budgets=budgets)
    tasks = task("show", SUITE, regression_test=True), task("fix", "src/greeting.txt", depends_on=["show"]), *others
    world.script(implementation_plan=graph(*tasks), build=[SHOWS, ASKS, *rules])
    return world.blocked("question", quick(world))


def test_a_refused_edit_of_a_locked_test_does_not_pass_as_the_targets(world):
    empties = {"when": "Answer:", "sh": f"echo true > {SUITE}; echo no > src/greeting.txt"}
    change = with_a_locked_test(world, rules=[empties, {"when": "is a locked", "sh": "true"}], max_rework_rounds=1)
    world.commit({SUITE: f"# Moved.\n{LINES}"})
    world.bob("resume", change["id"], "--comment", "So.")
    assert "is a locked regression test" in world.blocked("rework_limit", change)["blocked"]["message"]
    assert "grep -q hello" in world.git("show", f"{change['branch']}:{SUITE}")


def test_a_conflict_in_a_locked_test_is_for_a_person(world):
    change = with_a_locked_test(world, rules=[{"when": "Answer:", "sh": FIXES}])
    world.commit({SUITE: f"{LINES}true\n"})
    world.bob("resume", change["id"], "--comment", "So.")
    change = world.blocked("repository", change)
    assert (SUITE in change["blocked"]["message"], len(builds(change))) == (True, 2)

    folder = world.root / "merging"
    world.git("worktree", "add", "-q", str(folder), change["branch"])
    world.git("merge", "-q", "-X", "ours", "-m", "Merge", "main", cwd=folder)
    world.git("worktree", "remove", str(folder))
    world.bob("resume", change["id"])
    assert world.reach(None, change)["state"] == "completed"


def test_a_task_is_not_blamed_for_what_joined_the_branch_while_it_worked(world):
    # The fix joins first. The slow task's work lacks it, and so fails the regression test.
    waits = f"until [ -e go ]; do sleep 0.1; done; rm go; {OWN_FILE}"
    rules = [
        {"when": "slow: Write slow", "sh": "true", "output": {"question": "When?"}},
        {"when": "Answer: Second", "sh": f"if [ $1 = fix ]; then {FIXES}; else touch waiting; {waits}; rm waiting; fi"},
        {"when": "Feedback to address (scope)", "sh": "true"},
        {"when": "Feedback to address (check)", "sh": "true"},
    ]
    change = with_a_locked_test(world, task("slow", depends_on=["show"]), rules=rules)
    until(lambda: [a["outcome"] for a in builds(world.bob("show", change["id"]))].count("question") == 2)
    world.bob("resume", change["id"], "--comment", "First.")
    # Newer than the branch, so that git prefers it of the two merge bases that there will be.
    world.env["GIT_COMMITTER_DATE"] = f"{int(time.time()) + 600} +0000"
    world.commit({"README.md": "Moved.\n"})
    world.bob("resume", change["id"], "--comment", "Second.")
    until(lambda: "hello" in world.git("show", f"{change['branch']}:src/greeting.txt"))
    until(lambda: next(world.home.glob("work/*/run/workspace/waiting"), None)).with_name("go").touch()
    change = world.reach("pr", change)
    assert [t["repairs"] for t in change["tasks"]] == [0, 0, 0]


def test_finished_work_that_never_joined_the_branch_is_saved(world):
    world.register()
    asks = {"when": "a: Write a", "sh": "true", "output": {"question": "Which a?"}}
    world.script(implementation_plan=graph(task("a"), task("b")), build=[{"sh": f"sleep 2; {OWN_FILE}"}, asks])
    change = world.blocked("question", quick(world))
    until(lambda: world.bob("show", change["id"])["tasks"][1]["state"] == "built")
    world.bob("cancel", change["id"])
    saved = world.git("for-each-ref", "--format=%(refname)", "refs/bobsled/saved")
    assert world.git("show", f"{saved}:src/b.txt") == "b"
