"""Several people decide on one gate in the same instant. Exactly one decision counts."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bobsled.errors import Refusal
from tests.load.rig import SOAK

ROUNDS, RACERS = (30, 16) if SOAK else (2, 8)


def race(rig, change, verbs):
    """Returns the verbs that were not refused."""
    start = threading.Barrier(len(verbs))

    def decide(verb):
        start.wait()
        try:
            if verb == "reject":
                rig.client.call("reject", id=change["id"], digest=change["gate"]["digest"], reason="No.")
            else:
                rig.approve(change, queue=verb == "queue")
        except Refusal:
            return None
        return verb

    with ThreadPoolExecutor(len(verbs)) as threads:
        return [verb for verb in threads.map(decide, verbs) if verb]


def approvals(rig, change):
    return [approval["gate"] for approval in rig.work("show", id=change["id"])["approvals"]]


@pytest.mark.timeout(1800 if SOAK else 300)
def test_racing_decisions_on_one_gate_give_one_decision(rig_of):
    rig, pick, landed = rig_of(), random.Random(0), 0
    for number in range(ROUNDS):
        change = rig.wait(rig.new(f"Change {number}"))
        assert race(rig, change, ["approve"] * RACERS) == ["approve"]
        change = rig.wait(change)
        assert approvals(rig, change) == ["intent", "spec", "plan"]
        verbs = pick.choices(("approve", "queue", "reject")[: 2 + number % 2], k=RACERS)
        (winner,) = race(rig, change, verbs)
        landed += winner != "reject"
        assert approvals(rig, change)[3:] == ([] if winner == "reject" else ["pr"])
        assert (rig.work("show", id=change["id"])["state"] == "completed") == (winner != "reject")
        assert len(rig.world.git("rev-list", "--first-parent", "--merges", "main").split()) == landed
    print(f"\n{2 * ROUNDS} races of {RACERS}: {landed} changes landed, {ROUNDS - landed} were rejected")
    rig.world.bob("audit")
