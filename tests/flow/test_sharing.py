"""Runs that share a budget, through the real command line. The agents are simulated."""

from tests.flow.test_tasks import OWN_FILE, builds, graph, quick, task
from tests.support.world import until


def test_two_changes_are_not_both_promised_the_rest_of_the_day(world):
    world.register(budgets={"day_usd": 10})
    world.script(build={"sh": "sleep 2; echo $0 > src/greeting.txt", "cost": 10})
    changes = [world.reach("plan", quick(world)) for _ in range(2)]
    for change in changes:
        world.approve(change)
    assert sorted(len(builds(world.blocked("budget", change))) for change in changes) == [0, 1]


def test_a_task_waits_for_budget_that_another_may_not_need(world):
    world.register(budgets={"change_usd": 8, "max_parallel": 2})
    rules = [{"when": "a: Write a", "sh": OWN_FILE, "cost": 4}, {"when": "b: Write b", "sh": f"sleep 3; {OWN_FILE}"}]
    world.script(
        implementation_plan=graph(task("a"), task("b"), task("c", depends_on=["a"])), build=[{"sh": OWN_FILE}, *rules]
    )
    change = world.reach(None, quick(world))
    assert change["state"] == "completed", change["blocked"]


def test_checks_run_by_hand_wait_for_an_exclusive_resource(world):
    world.register(environments={"default": {"exclusive_resources": ["rig"]}})
    world.script(build={"sh": "touch began; sleep 3; mv began src/greeting.txt"})
    world.approve(world.reach("plan", quick(world)))
    until(lambda: [*world.home.glob("work/*/run/workspace/began")])
    world.bob("check")
    assert not [*world.home.glob("work/*/run/workspace/began")]
