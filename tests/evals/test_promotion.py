"""A route changes on live, current evidence that rules out a loss, or on a person's recorded word."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from bobsled.client.transport import Client
from bobsled.errors import BobsledError
from tests.support.history import written_suite
from tests.support.results import record

CHEAP = ("--pair", "maker/gpt-5-mini")


def outcomes(tasks, *, lost=0):
    """The present pair resolves four tasks in five, and the cheap one the same but for the first `lost` of them."""
    present = [task % 5 != 4 for task in range(tasks)]
    return {"gpt-5": present, "gpt-5-mini": [False] * lost + present[lost:]}


def build_route(world):
    return next(r for r in world.bob("routes")["routes"] if (r["role"], r["risk"]) == ("build", "routine"))


def test_enough_evidence_makes_a_config_change_that_carries_the_comparison(world):
    careful = {"high": {"runner": "maker", "model": "gpt-5.5"}}
    world.config["routes"]["default"]["by_risk"] = careful
    record(world.register(), outcomes(200))
    assert build_route(world)["evidence"] == "unmeasured"

    change = world.reach("pr", world.bob("eval", "promote", "own", *CHEAP))
    assert change["origin"] == "config"
    assert build_route(world)["model"] == "gpt-5", "nothing changes before the gate"
    world.wait(world.approve(change))

    kept = json.loads(world.git("show", "main:.bobsled/evidence/routes/build.json"))
    assert (kept["replaces"], kept["comparison"]["n"], kept["objection"]) == (["maker/gpt-5"], 200, None)
    models = {r["risk"]: (r["model"], r["evidence"]) for r in world.bob("routes")["routes"] if r["role"] == "build"}
    assert (models["routine"], models["high"]) == (("gpt-5-mini", "measured"), ("gpt-5.5", "unmeasured"))
    assert "+0.0 points on 200 tasks" in world.run("routes").stdout

    world.commit({".bobsled/prompts/build.md": "Work another way."})
    assert build_route(world)["evidence"] == "unmeasured"


def test_what_falls_short_is_refused_with_the_cause(world):
    long_ago = datetime.now(UTC) - timedelta(days=31)
    suites = {
        "does not rule out a loss of more than 5 points": (outcomes(30), {}),
        "-8.0 points on 200 tasks": (outcomes(200, lost=20), {}),
        "they are simulated": (outcomes(200), {"simulated": True}),
        "they were imported": (outcomes(200), {"repository_id": None, "source": "import"}),
        "another prompt": (outcomes(200), {"prompt_digest": "0" * 64}),
        "over 30 days old": (outcomes(200), {"at": long_ago}),
        "result for each of maker/gpt-5-mini, maker/gpt-5": (outcomes(200), {"model": "gpt-5-mini"}),
        "No task has a live, current result": ({"gpt-5-mini": [True] * 200}, {}),
    }
    world.register()
    for number, (results, fields) in enumerate(suites.values()):
        record(world, results, f"suite{number}", **fields)
    for number, cause in enumerate(suites):
        error = world.error("eval", "promote", f"suite{number}", *CHEAP, status=3)
        assert (error["code"], cause in error["message"]) == ("unmeasured", True), error
    assert world.bob("status", "--all")["changes"] == []
    with pytest.raises(BobsledError, match="margin"):
        Client(world.home).work("promote", repo=world.repo, suite="suite1", steps=CHEAP[1:], margin=5)
    world.bob("eval", "promote", "suite0", *CHEAP, "--margin", "15")
    assert "The margin was 15 points." in world.git("log", "--all", "--format=%b")


def test_a_reviewer_that_approves_everything_is_not_carried_by_the_clean_diffs(world):
    world.config["routes"]["routine_review"] = {"runner": "maker", "model": "gpt-5"}
    wary, blind = [True] * 20 + [False] * 40 + [True] * 40, [False] * 20 + [True] * 80
    record(world.register(), {"gpt-5": wary, "gpt-5-mini": blind}, bugs=20, role="routine_review")
    assert "-100.0 points on 20 planted bugs" in world.error("eval", "promote", "own", *CHEAP, status=3)["message"]


def test_an_override_is_recorded_with_its_reason(world):
    record(world.register(), outcomes(30))
    change = world.reach("pr", world.bob("eval", "promote", "own", *CHEAP, "--override", "The vendor retires it."))
    world.wait(world.approve(change))
    route = build_route(world)
    assert (route["evidence"], route["evidence_note"]) == ("override", "The vendor retires it.")
    assert "Overridden: The vendor retires it." in json.dumps(world.sql("SELECT * FROM events"))


@pytest.mark.parametrize(("caught", "status"), [(True, 0), (False, 3)])
def test_a_chain_earns_only_the_failures_that_the_checks_catch(world, caught, status):
    record(world.register(), outcomes(200, lost=100), checks_passed=not caught)
    assert world.run("eval", "promote", "own", *CHEAP, "--pair", "maker/gpt-5").returncode == status


def test_bad_input_is_named(world):
    record(world.register(), outcomes(5))
    for words, *arguments in (
        ("has no results", "other", *CHEAP),
        ("RUNNER/MODEL", "own", "--pair", "gpt-5"),
        ("no runner named", "own", "--pair", "nobody/gpt-5"),
        ("has that route already", "own", "--pair", "maker/gpt-5"),
    ):
        assert words in world.error("eval", "promote", *arguments, status=2)["message"]


def test_the_results_of_a_run_count_once_its_runner_is_not_declared_simulated(world):
    world.config["runners"]["maker"] = world.config["runners"]["maker"] | {"simulated": False}
    world.register().bob("eval", "run", written_suite(world, 6), "--pair=maker/gpt-5", *CHEAP)
    change = world.bob("eval", "promote", "docs", *CHEAP, "--margin", "50")
    assert change["title"] == "Route design_spec to maker/gpt-5-mini"
