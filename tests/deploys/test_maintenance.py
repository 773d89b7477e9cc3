"""The window after a deploy, and what fixing an incident offers."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from bobsled.analysis.bands.evaluation import microseconds
from bobsled.client.transport import Client
from bobsled.contracts.bands import Band
from bobsled.monitoring.breaches import evaluate_until, watched
from tests.support.releasing import TELL, landed
from tests.support.world import plan, until

START = datetime(2026, 3, 1, tzinfo=UTC)
STEADY = dict.fromkeys(range(-9, 31), 1)


@pytest.mark.parametrize(
    ("points", "keys", "incident_open", "status"),
    [
        (STEADY, {}, False, "healthy"),
        (STEADY | {0: 99, 31: 99}, {}, False, "healthy"),
        (STEADY | {-1: 99}, {}, True, "recovering"),
        (STEADY | {30: 99}, {}, True, "breached"),
        ({}, {}, False, "no_data"),
        ({-1: 1, 0: 1, 31: 1}, {"stale_minutes": 600}, False, "no_data"),
        ({at: 1 for at in STEADY if at < 20}, {}, False, "gaps"),
        ({at: 1 for at in STEADY if not 5 < at < 15}, {}, False, "gaps"),
        ({at: 1 for at in STEADY if at > 10}, {}, False, "gaps"),
        (STEADY, {"rule": "default", "max": None}, False, "learning"),
        (STEADY, {"rule": "3sigma", "max": None, "baseline": 30}, False, "gaps"),
    ],
)
def test_only_judged_points_all_through_the_window_are_health(points, keys, incident_open, status):
    band, end = Band(**{"metric": "m", "rule": "fixed", "max": 10} | keys), START + timedelta(minutes=30)
    times = np.array([microseconds(START + timedelta(minutes=at)) for at in sorted(points)], np.int64)
    result = evaluate_until(times, np.array([points[at] for at in sorted(points)], float), band, end)
    assert watched("b", result, START, end, incident_open=incident_open).status == status


def bands(**keys):
    band = {"metric": "m", "rule": "fixed", "max": 10, **keys}
    return {".bobsled/bands.yaml": json.dumps({"bands": {"b": band, "own": {"metric": "bobsled.rework"}}})}


def add(world, value, at):
    (file := world.root / "m.csv").write_text(f"timestamp,value\n{at.isoformat()},{value}\n")
    world.bob("metrics", "import", file)


def test_the_window_outlives_a_crash_and_silence_is_not_health(world, witness):
    deploy = {"runbook": "ship", "monitor_minutes": 0.05}
    world.register({"tell.sh": TELL} | bands(), deploy=deploy, runbooks={"ship": witness.runbook("ship")})
    silent = world.wait(world.approve(landed(world)))["maintenance"]
    assert (silent["outcome"], [band["status"] for band in silent["bands"]]) == ("unknown", ["no_data"])
    assert datetime.fromisoformat(silent["ended_at"]) - datetime.fromisoformat(silent["started_at"]) == timedelta(
        seconds=3
    )

    # Points wait for their time, so one of these falls in the window however long the deploy takes.
    change, soon = landed(world), datetime.now(UTC)
    rows = "".join(f"{(soon + timedelta(seconds=n)).isoformat()},1\n" for n in range(600))
    (file := world.root / "m.csv").write_text(f"timestamp,value\n{rows}")
    world.bob("metrics", "import", file)
    world.approve(change)
    while world.bob("show", change["id"])["state"] == "deploying":
        pass
    world.crash()
    done = world.wait(change)
    assert (done["state"], done["maintenance"]["outcome"], done["maintenance"]["bands"][0]["points"]) == (
        "completed",
        "healthy",
        3,
    )


def test_fixing_an_incident_offers_an_eval_task(world):
    fix = "echo hello > src/greeting.txt; mkdir tests; echo 'grep -q hello src/greeting.txt' > tests/test_greeting.sh"
    world.script(implementation_plan=plan("src", "tests"), build={"sh": fix})
    check = ["sh", "-c", "test ! -d tests || sh tests/test_greeting.sh"]
    world.register(bands(tiers="propose"), checks={"test": check})
    add(world, 99, datetime.now(UTC))
    assert "breached" in world.run("bands", "check", "--wait").stdout
    assert not world.bob("bands", "check", "--require-healthy", status=1)["healthy"]
    (incident,) = world.bob("incidents", "list")["incidents"]
    assert incident["eval_offer"] is None
    fixed = world.reach(None, {"id": incident["proposal_change_id"]})
    world.commit({"later.txt": "x\n"})
    offer = world.bob("incidents", "show", incident["id"])["eval_offer"]
    assert offer in world.run("show", fixed["id"]).stdout
    (task,) = world.bob(*offer.split()[1:])["tasks"]
    assert (task["commit"], incident["id"] in task["text"]) == (fixed["landed_commit"], True)
    assert world.error("incidents", "show", "nothing", status=2)["code"] == "unknown_incident"


def test_a_diagnosis_that_a_crash_cut_off_is_collected_and_not_made_again(world):
    world.script(diagnose_incident={"sh": "sleep 600", "say": "Looking."})
    world.register(bands(tiers={"diagnose": 1, "propose": 1}))
    add(world, 99, datetime.now(UTC))
    until(lambda: any("Looking." in log.read_text() for log in world.home.glob("work/incident-*/run/transcript.jsonl")))
    world.crash()
    world.bob("bands", "check", "--wait")
    (incident,) = world.bob("incidents", "list")["incidents"]
    assert (incident["attempt"]["outcome"], incident["proposal_state"]) == ("interrupted", "awaiting_intent_approval")
    assert world.sql("select runner, simulated from incidents") == [{"runner": "maker", "simulated": True}]


def test_loosening_a_band_undoes_no_breach_and_a_failed_deploy_is_announced(world, witness):
    told = world.root / "told"
    world.register(
        {"tell.sh": TELL} | bands(),
        deploy={"runbook": "ship"},
        runbooks={"ship": witness.runbook("ship")},
        notify=["sh", "-c", f'echo "$BOBSLED_EVENT $BOBSLED_MESSAGE" >> {told}'],
    )
    first = world.approve(landed(world))
    until(lambda: world.bob("show", first["id"])["state"] == "monitoring")
    add(world, 99, datetime.now(UTC))
    world.bob("bands", "check")
    world.bob("repo", "adopt", world.commit(bands(max=500)), "--reason", "Too strict.")
    world.approve(landed(world))
    assert world.wait(first)["maintenance"]["outcome"] == "breached"

    witness.answers["ship"] = 1
    assert "bobsled rollback" in world.run("wait", world.approve(landed(world))["id"]).stdout
    assert "failed to deploy" in [item["said"] for item in Client(world.home).call("overview")["news"]]
    until(lambda: "\nfailed " in told.read_text(), seconds=10)
    assert all("(simulated)" in said for said in told.read_text().splitlines() if not said.startswith("incident"))
