"""Money, tokens and time, for an attempt, a change and a day."""

import pytest

USAGE = {"result": {"usage": {"input_tokens": 900_000, "output_tokens": 100_000}}}


@pytest.mark.parametrize(
    ("key", "limit", "option"),
    [
        ("change_usd", 2, "--budget-usd"),
        ("change_tokens", 1_000_000, "--budget-tokens"),
        ("day_usd", 2, "--budget-usd"),
        ("attempt_tokens", 500_000, "--budget-tokens"),
    ],
)
def test_a_used_budget_stops_further_attempts_until_it_is_raised(world, key, limit, option):
    world.script(capture_intent=USAGE)
    change = world.register(budgets={key: limit}).blocked("budget")
    assert (key in change["blocked"]["message"], len(change["attempts"])) == (True, 1)
    world.error("resume", change["id"], option, limit, status=2)
    world.bob("resume", change["id"], option, limit * 10)
    change = world.reach("spec", change)
    assert (change["limits"], len(change["attempts"])) == ({key: limit * 10}, 2)


def test_the_days_budget_spans_changes_and_restarts(world):
    world.script(capture_intent={"cost": 2})
    first = world.register(budgets={"day_usd": 2}).reach("intent")
    world.bob("cancel", first["id"])
    world.bob("stop")
    second = world.blocked("budget")
    assert second["attempts"] == []
    world.bob("resume", second["id"])
    assert world.blocked("budget", second)["attempts"] == []


def test_passing_the_time_budget_stops_the_attempt_and_keeps_its_work(world):
    world.script(build={"sh": "echo half > src/half.txt; sleep 60"})
    change = world.register(budgets={"attempt_minutes": 0.03}).blocked("budget")
    assert (change["blocked"]["budget"]["unit"], change["attempts"][-1]["failure"]["kind"]) == ("minutes", "timeout")
    world.script()
    world.error("resume", change["id"], status=2)
    world.bob("resume", change["id"], "--budget-minutes", "5")
    assert "src/half.txt" in world.bob("diff", world.reach("pr", change)["id"])["paths"]


def test_a_computed_cost_is_labelled_an_estimate_and_prices_can_be_overridden(world):
    world.script(capture_intent=USAGE)
    change = world.register().reach("intent")
    assert (change["cost_usd"], change["cost_estimated"]) == (pytest.approx(0.9 * 1.25 + 0.1 * 10), True)
    assert "(estimate)" in world.run("status").stdout
    world.configure(prices={"gpt-*": {"input": 1, "output": 1}})
    assert world.reach("intent")["cost_usd"] == pytest.approx(1)
    world.script(capture_intent=USAGE | {"model": "mystery-1"})
    assert world.reach("intent")["cost_usd"] is None
