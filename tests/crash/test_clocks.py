"""A wall clock that jumps, and a laptop that sleeps. Only the control plane's own clock is shifted."""

import os
import random
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.ordeal import SEED, SOAK, Ordeal, dry_run
from tests.support.world import until

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


@pytest.mark.skipif(not SOAK, reason="Set BOBSLED_SOAK=1.")
def test_a_change_is_undisturbed_by_a_jump_at_every_point(tmp_path, planes):
    points, chance = dry_run(tmp_path, planes), random.Random(SEED)
    courses = [
        lambda number: -number * DAY,
        lambda number: number * DAY,
        lambda _: chance.choice([-YEAR, -HOUR, 0, HOUR, YEAR]),
    ]
    for run, course in enumerate(courses):
        jumps = {point: ("clock", course(number)) for number, point in enumerate(points)}
        with Ordeal(tmp_path / str(run), planes, jumps) as ordeal:
            ordeal.finish()
        assert (ordeal.blocks, set(ordeal.struck())) == ([], set(points))


def test_the_ledger_and_not_the_clock_says_which_deploy_was_last(tmp_path, planes):
    mishaps = {
        "deploying: append effect.moved #1 after": ("kill",),
        "deploying: append change.transitioned #1 before": ("clock", -DAY),
    }
    with Ordeal(tmp_path / "run", planes, mishaps) as ordeal:
        change = ordeal.finish()
    assert (ordeal.struck(), ordeal.blocks) == (list(mishaps), ["interrupted"])
    assert datetime.fromisoformat(change["transitions"][-1]["at"]) < datetime.now(UTC) - timedelta(hours=23)


def test_a_refused_login_is_tried_once_for_each_resume_whatever_the_clock_says(tmp_path, planes):
    refused = {"sh": "true", "result": {"is_error": True, "error": "Signed out.", "api_error_status": 401}}
    jumps = {"designing: retain #1 before": ("clock", -DAY)}
    with Ordeal(tmp_path / "run", planes, jumps) as ordeal:
        ordeal.world.script(design_spec=refused)
        ordeal.work("approve", digest=ordeal.reach("intent")["gate"]["digest"], id=ordeal.id)
        for tries in (1, 2):
            change = ordeal.settled()
            assert (change["blocked"]["reason"], len(change["attempts"])) == ("login", 1 + tries)
            ordeal.clock.write_text(str(-(1 + tries) * DAY))
            ordeal.work("resume", id=ordeal.id)


def test_a_sleep_under_an_agent_and_under_a_deploy_cuts_off_neither(tmp_path, planes):
    with Ordeal(tmp_path / "run", planes) as ordeal:
        for hours, gate, verb in ((9, "plan", "build-greet"), (90, "release", "deploy")):
            change = ordeal.reach(gate)
            ordeal.witness.free.clear()
            ordeal.work("approve", id=ordeal.id, digest=change["gate"]["digest"])
            until(lambda verb=verb: verb in ordeal.witness.verbs())
            asleep = planes.processes()
            for process in asleep:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGSTOP)
            ordeal.clock.write_text(str(hours * HOUR))
            time.sleep(0.5)
            for process in asleep:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGCONT)
            # Long enough for housekeeping to look at the leases.
            time.sleep(2.5)
            ordeal.witness.free.set()
        change = ordeal.finish()
    assert ordeal.blocks == []
    assert datetime.fromisoformat(change["transitions"][-1]["at"]) > datetime.now(UTC) + timedelta(hours=89)
