"""Whole journeys through the command line and a real control plane, on a simulated GitHub."""

import json
import random

import pytest

from tests.support.github.fake import FakeGitHub
from tests.support.github.team import SOAK, as_if_live, number
from tests.support.world import until

# Each deed, and how many of its kind come before it.
DEEDS = [
    *(("comment", nth) for nth in range(3)),
    *(("push", nth) for nth in range(3)),
    *((kind, 0) for kind in ("open_pull", "update_body", "merge", "close_pull")),
    *((kind, 0) for kind in ("create_tag", "draft_release", "upload_asset", "publish_release")),
]
OBJECTS = {"comment": 3, "open_pull": 2, "update_body": 1, "merge": 1, "close_pull": 1}
OBJECTS |= dict.fromkeys(("create_tag", "draft_release", "upload_asset", "publish_release"), 1)
KILLS = (
    [*([deed] for deed in DEEDS), DEEDS]
    if SOAK
    else [[("merge", 0), *random.Random(7).sample([deed for deed in DEEDS if deed[0] != "merge"], 3)]]
)


@pytest.fixture
def fake(tmp_path):
    with FakeGitHub(tmp_path) as github:
        yield github


def test_a_sole_maintainer_gets_the_pull_request_and_merges_it(world, fake):
    fake.protection_available = False
    fake.register(world, landing="github", github={"poll_seconds": 3600})
    change = world.blocked("grant", world.new("--quick"))
    assert not fake.pulls
    assert "bobsled grant push  #" in world.run("show", change["id"]).stdout
    world.bob("grant", "push")
    change = world.wait(change)
    assert "decided on GitHub" in world.approve(change, status=3)["error"]["message"]

    fake.merge(number(change), "squash", by="robot")
    done = world.wait(change)
    assert (done["landed_commit"], done["landing"]["verified"]) == (fake.head("main"), "exactly")
    assert done["landing"]["unmet"] == ["The pr gate has no approval for this candidate."]
    world.git("clone", "-q", fake.url, str(clone := world.root / "clone"))
    report = json.loads(world.run("audit", "--json", cwd=clone).stdout)
    assert (report["ok"], [found["breaks"] for found in report["changes"]]) == (True, [[]])


@pytest.mark.parametrize("kills", KILLS, ids=lambda kills: "+".join(f"{kind}{nth}" for kind, nth in kills))
def test_a_control_plane_killed_right_after_a_deed_does_it_once(world, fake, kills, tmp_path):
    as_if_live(world)
    fake.protect()
    fake.register(world, landing="github", github={"poll_seconds": 3600})
    world.bob("trial", "maker")
    world.bob("grant", "push", "merge", "release")
    faults = [fake.after(deed[0], world.crash if deed in kills else None, drop=deed in kills) for deed in DEEDS]

    def reaches(change, condition):
        """As a person would: any command starts the control plane again, and an agent that was cut off is resumed."""

        def look():
            now = json.loads(world.run("show", change["id"], "--json").stdout)
            if block := now.get("blocked"):
                assert block["reason"] == "interrupted", block
                world.run("resume", change["id"])
            return "error" not in now and condition(now) and now

        return until(look, 120)

    def is_offered(change):
        return change["gate"] and change["gate"]["can_decide"]

    world.run("new", "--issue", fake.open_issue("Greet"), "--quick")
    change = until(lambda: json.loads(world.run("status", "--json").stdout).get("changes"))[0]
    change = reaches(change, is_offered)
    world.run("approve", change["id"], "--digest", change["gate"]["digest"])
    change = reaches(change, lambda now: is_offered(now) and now["gate"]["name"] == "pr")
    world.script(routine_review={"output": {"verdict": "approve", "summary": "Better.", "findings": []}})
    fake.commit({"src/more.txt": "more\n"}, change["branch"])
    reaches(change, lambda now: is_offered(now) and "Better" in fake.pulls[2].body)
    fake.check(2)
    fake.approve(2)
    done = reaches(change, lambda now: now["state"] == "completed" and len(fake.issues[1].comments) == 3)
    assert done["landing"].items() >= {"commit": fake.head(), "verified": "exactly", "unmet": []}.items()

    (asset := tmp_path / "app.zip").write_bytes(b"built")
    until(lambda: world.run("release", change["id"], "--tag", "v1", "--asset", asset).returncode == 0)
    world.commit_on("unwanted", {"src/b.txt": "b\n"})
    unwanted = reaches(world.new("--branch", "unwanted"), is_offered)
    world.run("cancel", unwanted["id"])

    def settled():
        effects = json.loads(world.run("effects", "list", "--all", "--json").stdout).get("effects")
        return (
            effects and effects[-1]["kind"] in ("close_pull", "push") and {e["state"] for e in effects} == {"completed"}
        )

    until(lambda: fake.counts["close_pull"] and settled())
    assert all(fault.fired for fault in faults)
    assert {kind: fake.counts[kind] for kind in OBJECTS} == OBJECTS
    assert fake.head(f"bobsled-records/{done['id']}") == world.git("rev-parse", f"bobsled-records/{done['id']}")
