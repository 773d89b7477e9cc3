"""From results to a promoted route, in Chromium."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.history import written_suite
from tests.support.results import record
from tests.support.world import BOBSLED

COSTS = {"gpt-5": 1.0, "gpt-5-mini": 0.1}


@pytest.fixture
def world(world):
    """The ledger is filled before the dashboard starts."""
    world.register()
    for suite, tasks in (("few", 40), ("many", 200)):
        present = [task % 5 != 4 for task in range(tasks)]
        record(world, {"gpt-5": present, "gpt-5-mini": [*present[:-1], True]}, suite, COSTS)
    return world


def test_a_recommendation_is_promoted_and_its_route_shows_as_measured(world, tab):
    tab.open("view=policies&tab=evals&suite=many")
    tab.sees("Use maker/gpt-5-mini alone")
    chart = tab.sheet.get_by_role("img", name="Cost against success")
    assert chart.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    tab.button("Promote").click()
    tab.button("Approve and land").click()
    expect(tab.button("Approve and land")).to_have_count(0)
    tab.open("view=routing")
    tab.sees("many: Against the route it replaces: +0.5 points on 200 tasks")
    assert tab.errors == []


def test_too_little_evidence_asks_for_a_reason(world, tab):
    tab.open("view=policies&tab=evals&suite=few")
    tab.button("Promote").click()
    tab.sees("does not rule out a loss of more than 5 points")
    assert world.bob("status")["changes"] == []
    tab.fill("The evidence falls short", "Promote anyway", Reason="A trial week.")
    expect(tab.button("Approve and land")).to_be_visible()
    assert "A trial week." in world.git("log", "--all", "--format=%b")


@pytest.mark.parametrize(
    ("runner", "reason"),
    [("maker", "The build role has this route already."), ("codex-cli", "no runner named codex-cli.")],
)
def test_a_route_that_cannot_be_promoted_has_a_reason_and_no_button(world, tab, runner, reason):
    rows = (f"{runner},gpt-5,t{task},1,1" for task in range(40))
    (table := world.root / "results.csv").write_text("\n".join(("runner,model,task,resolved,cost_usd", *rows)))
    world.bob("eval", "import", table, "--suite", "imported")
    tab.open("view=policies&tab=evals&suite=imported")
    tab.sees(reason)
    expect(tab.button("Promote")).to_have_count(0)


def test_a_run_shows_its_progress_and_can_be_stopped(world, tab):
    world.script(design_spec={"asked": "slow", "sh": "sleep 200"})
    tab.open("view=policies&tab=evals")
    argv = [BOBSLED, "eval", "run", written_suite(world, 1), "--pair=maker/quick", "--pair=maker/slow", "--jobs=2"]
    with subprocess.Popen(argv, cwd=world.repo, env=world.env, stdout=subprocess.DEVNULL):
        try:
            tab.sees("1 of 2")
            expect(tab.sheet.get_by_role("progressbar")).to_have_attribute("value", "1")
            tab.button("Stop").click()
            tab.sees("stopped")
        finally:
            world.run("eval", "run", "docs", "--stop")
