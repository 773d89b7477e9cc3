"""Each formula of docs/metrics.md, on a history small enough to work out on paper."""

from functools import partial

import pytest

from tests.metrics.history import Story, hour

HOUR = 3600


@pytest.fixture
def change(desk):
    return partial(Story, desk.engine.store, desk.id)


def values(figures):
    return {name: figure["value"] for name, figure in figures.items() if figure["value"] is not None}


def test_with_no_history_everything_is_unknown(desk):
    shown = desk.show()
    assert (values(shown["delivery"]), shown["simulated"], len(shown["delivery"])) == ({}, None, 14)


def test_lead_time_waits_rework_and_cost(desk, change):
    change("clean", 0, [1.0, 2.0]).run(0, "check", "failed").run(0, "check", "passed").submit(1).land(2)
    change("twice", 0, [5.0]).submit(1).rework(4).submit(5).rework(10).submit(11).land(20)
    # The target moved while it waited, so its one wait is in two parts: three hours and four.
    change("unpriced", 30, [9.0, None]).submit(31).move(34, "refresh", "verifying").submit(36).land(40)
    change("mended by hand", 50).run(50, "check", "failed").submit(51).land(54)
    change("dropped", 0, [0.5]).submit(1).move(99, "cancel", "cancelled")
    change("live", 0, [7.0]).submit(1)
    change("scripted", 0, [100.0], simulated=True).submit(0).land(100)
    Story(desk.engine.store, "another repository", "theirs", 0, [50.0]).submit(0).land(200)
    shown = desk.show()
    assert values(shown["delivery"]) == {
        "lead_time": 7 * HOUR,
        "pr_gate_wait": 4 * HOUR,
        "first_pass_rate": 0.5,
        "rework": 0.5,
        "cost_per_landed_change": 4,
        "abandoned_cost": 0.5,
    }
    assert desk.values("bobsled.pr_wait_seconds") == [hours * HOUR for hours in (1, 3, 5, 9, 7, 3)]
    assert [shown["delivery"]["cost_per_landed_change"][key] for key in ("n", "unknown")] == [2, 1]
    assert shown["simulated"]["cost_per_landed_change"]["value"] == 100
    assert desk.values("bobsled.lead_time_seconds", simulated=True) == [100 * HOUR]
    recent = desk.show(hour(30).isoformat())["delivery"]
    assert [recent["cost_per_landed_change"][key] for key in ("value", "unknown")] == [None, 1]
    assert desk.engine.store.rebuild_and_compare()


def test_deploys_failures_and_restores(desk, change):
    change("fine", 0).submit(0).land(1).run(2, "deploy", "passed")
    change("broke", 10).submit(10).land(11).run(12, "deploy", "failed")
    change("scripted", 12, [0.0], simulated=True).submit(12).land(12).run(13, "deploy", "passed")
    change("slow", 13).submit(13).land(14).run(17, "deploy", "passed").incident(20).incident(20, 21).incident(30, 33)
    change("both", 40).submit(40).land(41).run(42, "deploy", "failed").incident(42, 50)
    change("stuck", 60).submit(60).land(61).run(62, "deploy", "failed")
    figures = desk.show()["delivery"]
    assert figures["deploy_frequency"]["value"] == pytest.approx(2 / 10, rel=0.01)
    assert figures["change_failure_rate"]["value"] == 4 / 5
    assert figures["lead_time_to_deploy"]["value"] == 3 * HOUR
    assert desk.values("bobsled.restore_seconds") == [hours * HOUR for hours in (5, 1, 3, 8)]
    assert [figures["time_to_restore"][key] for key in ("value", "n", "unknown")] == [4 * HOUR, 4, 1]
    quiet = desk.show("2d")["delivery"]
    assert values(quiet) == {"deploy_frequency": 0}
    assert quiet["time_to_restore"]["unknown"] == 1


def test_a_rollback_is_a_failure_and_a_restore_and_a_logged_incident_is_neither(desk, change):
    def deployed(name, at, outcome="passed"):
        return change(name, at).submit(at).land(at).run(at, "deploy", outcome)

    deployed("logged", 0).incident(1, 2, tier="log")
    deployed("slow reviews", 10).incident(11, 12, metric="bobsled.pr_wait_seconds")
    deployed("over budget", 20).incident(21, 24, tier="log", over_budget=True)
    deployed("taken back", 30).roll_back(31)
    deployed("broke", 40, "failed").incident(40, 41, tier="log").roll_back(41, "failed").roll_back(42)
    deployed("fine", 50)
    assert desk.values("bobsled.change_failed") == [0, 0, 1, 1, 1, 0]
    assert desk.values("bobsled.restore_seconds") == [3 * HOUR, 2 * HOUR]
    assert desk.show()["delivery"]["deploy_frequency"]["n"] == 5
    assert desk.engine.store.rebuild_and_compare()


def test_a_merge_on_github_ends_the_wait_and_a_change_in_a_later_release_is_deployed(desk, change):
    change("merged", 0).submit(1).move(3, "merged", "ready_to_deploy").move(9, "released_with_later", "completed")
    change("closed", 0).submit(1).move(5, "closed", "cancelled")
    change("replanned", 0).move(1, "submit", "awaiting_plan_approval").move(9, "closed", "cancelled")
    assert values(desk.show()["delivery"]) == {
        "lead_time": 3 * HOUR,
        "lead_time_to_deploy": 9 * HOUR,
        "pr_gate_wait": 3 * HOUR,
        "first_pass_rate": 1,
        "rework": 0,
    }


def test_listeners_hear_of_bobsleds_own_measurements_once(desk, change):
    heard = []
    desk.engine.metrics.listeners.append(lambda repository, names: heard.append(names))
    story = change("one", 0).submit(1).land(2)
    desk.engine.keep_house()
    assert "bobsled.lead_time_seconds" in heard.pop()
    story.incident(3, 4)
    desk.engine.keep_house()
    desk.engine.keep_house()
    assert heard == [{"bobsled.restore_seconds"}]
