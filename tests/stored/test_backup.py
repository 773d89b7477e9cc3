"""`ledger export` is the backup: all that a data folder knew comes back in another, and work goes on from there."""

import json
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from bobsled.client.transport import Client
from bobsled.contracts.base import canonical_json
from bobsled.engine.core import Engine
from bobsled.engine.operations.ledger import ledger_import
from bobsled.ledger.room import DiskFull
from bobsled.ledger.schema import StoredEvent
from bobsled.sdk.queries import rows
from tests.support.releasing import TELL, Witness, landed, released
from tests.support.world import until

BANDS = {"bands": {"slow": {"metric": "latency", "rule": "fixed", "max": 900, "tiers": {"diagnose": 1}}}}


def everything(world):
    """What a person can ask for, as if the data folder had not moved."""
    client = Client(world.home, guest=True)
    seen = {name: rows(client, f"from {name} order by all") for name in client.call("tables")["tables"]}
    for change in seen["changes"]:
        seen[change["id"]] = [client.call(operation, id=change["id"]) for operation in ("peek", "logs", "diff")]
    for command in ("effects list --all", "grant", "incidents list", "deploys"):
        seen[command] = world.bob(*command.split())
    return json.loads(json.dumps(seen).replace(str(world.home), str(world.root / "data")))


def move_to_a_new_folder(world, backup):
    world.bob("stop")
    assert "Traceback" not in world.plane_log(), world.plane_log()
    shutil.rmtree(world.home)
    world.home = world.root / "restored"
    world.env["BOBSLED_HOME"] = str(world.home)
    assert world.bob("ledger", "import", backup)["problem"] is None


def test_all_of_a_data_folder_comes_back_in_another(world):
    world.register(
        {".bobsled/bands.yaml": json.dumps(BANDS)},
        deploy={"runbook": "ship", "monitor_minutes": 0},
        runbooks={"ship": {"command": ["echo", "shipped"]}},
        metrics={"queue": {"command": ["echo", "3"], "every_seconds": 86400}},
    )
    released(world)
    world.bob("grant", "runbook", "ship")
    world.bob("metrics", "poll")
    (points := world.root / "latency.csv").write_text(
        f"timestamp,value\n{(datetime.now(UTC) - timedelta(seconds=1)).isoformat()},1500\n"
    )
    world.bob("metrics", "import", points)
    world.bob("bands", "check", "--wait")
    at_release = landed(world)
    at_pr = world.reach("pr", world.new("--quick"))
    world.bob("ledger", "export", backup := world.root / "backup")
    before = everything(world)
    assert {"queue", "latency"} <= {point["metric"] for point in before["metrics"]}
    assert all((before["effects list --all"]["effects"], before["grant"]["grants"], before["incidents"]))
    assert "shipped" in json.dumps(before[next(c["id"] for c in before["changes"] if c["state"] == "completed")][1])

    move_to_a_new_folder(world, backup)
    after = everything(world)
    for name in before:
        assert after[name] == before[name], name
    assert world.bob("ledger", "verify")["ok"]
    assert world.bob("ledger", "rebuild")["identical"]
    assert world.wait(world.approve(at_release))["state"] == "completed"
    assert world.reach(None, world.approve(at_pr))["state"] == "completed"
    world.bob("audit")


def test_what_was_running_at_the_export_is_not_taken_for_running_nor_run_again(world):
    production = Witness()
    try:
        world.script(implementation_plan={"sh": "sleep 60"})
        world.register({"tell.sh": TELL}, deploy={"runbook": "ship"}, runbooks={"ship": production.runbook("ship")})
        production.free.clear()
        deploying, drafting = world.approve(landed(world)), world.new("--quick")
        until(lambda: production.heard and world.bob("show", drafting["id"])["attempts"])
        world.bob("ledger", "export", backup := world.root / "backup")
        world.crash()
        world.script()
        move_to_a_new_folder(world, backup)
        assert [effect["state"] for effect in world.bob("effects", "list")["effects"]] == ["uncertain"]
        world.blocked("uncertain_effect", deploying)
        world.blocked("interrupted", drafting)
        world.bob("resume", drafting["id"])
        world.reach("pr", drafting)
        assert production.verbs() == ["ship"]
    finally:
        production.close()


def test_an_export_from_a_newer_version_is_refused_whole(world):
    world.register().bob("ledger", "export", backup := world.root / "backup")
    *earlier, last = map(json.loads, (backup / "events.jsonl").read_text().splitlines())
    last["type"] = "something.new"
    last["digest"] = StoredEvent(**last | {"at": datetime.fromisoformat(last["at"])}).computed_digest()
    (backup / "events.jsonl").write_text("".join(f"{canonical_json(event)}\n" for event in (*earlier, last)))
    manifest = json.loads((backup / "manifest.json").read_text())
    manifest["head"]["digest"] = last["digest"]
    (backup / "manifest.json").write_text(json.dumps(manifest))
    world.bob("stop")
    shutil.rmtree(world.home)
    assert "Upgrade Bobsled" in world.error("ledger", "import", backup, status=3)["message"]
    assert world.bob("ledger", "verify")["events"] == 0


def test_the_state_has_what_an_import_stored_before_it_found_no_room(world, monkeypatch):
    world.register().bob("ledger", "export", backup := world.root / "backup")
    (home := world.root / "restored").mkdir()
    with closing(Engine(home)) as engine:
        extend = engine.store.ledger.extend

        def filling(rows):
            extend(rows[:1])
            raise DiskFull(home)

        monkeypatch.setattr(engine.store.ledger, "extend", filling)
        with pytest.raises(DiskFull):
            ledger_import(engine, backup)
        assert (engine.store.ledger.head.seq, len(engine.store.repositories)) == (1, 1)
