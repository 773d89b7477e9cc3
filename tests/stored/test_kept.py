"""Data that earlier versions wrote. If a test here fails, mend the code: a kept fixture is never written again."""

import json
import subprocess
from pathlib import Path

import pytest

from bobsled.client.transport import Client
from bobsled.contracts import events as ev
from bobsled.engine.store import Store
from bobsled.ledger.archive import import_ledger
from bobsled.records.render import folder_of, render
from tests.stored.packing import unpack
from tests.stored.place import MountedWorld, furnish
from tests.stored.shapes import strandings

KEPT = Path(__file__).with_name("kept")
NOT_IN_ANY_FIXTURE = {
    "action.recorded", "adapters.evaluated", "change.block_deferred", "environment.trialled", "github.head_released",
}  # fmt: skip
"""Of these, only the shapes are kept."""
each_fixture = pytest.mark.parametrize("fixture", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)


def restore(world, fixture):
    with (fixture / f"{world.repo.name}.fast-export").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=world.repo, env=world.env, stdin=stream, check=True)
    world.git("reset", "-q", "--hard")
    return world


@pytest.fixture
def shop(tmp_path, fixture, bubblewrap):
    furnish(tmp_path)
    unpack(fixture, tmp_path / "export")
    world = restore(MountedWorld(tmp_path, "shop"), fixture)
    yield world
    world.close()
    assert not world.plane_log()


@each_fixture
def test_it_opens_whole_and_its_live_changes_can_be_finished(shop, fixture):
    expected = json.loads((fixture / "expected.json").read_text())
    head = json.loads((fixture / "manifest.json").read_text())["head"]
    assert shop.bob("ledger", "import", "../export") == {"events": head["seq"], "problem": None, "head": head}
    assert shop.bob("ledger", "verify")["ok"]
    assert shop.bob("ledger", "rebuild")["identical"]
    assert shop.sql("select id, state, landed_commit from changes order by created_at") == expected["changes"]
    client = Client(shop.home, guest=True)
    for table in client.call("tables")["tables"]:
        assert client.raw("table", name=table)
    for change in expected["changes"]:
        assert change["id"] in shop.run("show", change["id"]).stdout
        assert all(
            entry["type"] != "error" or "missing" not in entry["text"]
            for entry in client.call("logs", id=change["id"])["entries"]
        )
    logs = [entry for change in expected["changes"] for entry in client.call("logs", id=change["id"])["entries"]]
    assert any("shipped" in entry["text"] for entry in logs)
    assert shop.bob("incidents", "list")["incidents"]
    assert shop.bob("grant")["grants"]

    live = [change for change in expected["changes"] if change["state"].startswith("awaiting_")]
    assert {change["state"] for change in live} == {"awaiting_pr_approval", "awaiting_release_approval"}
    for change in live:
        assert shop.reach(None, change)["state"] == "completed"
    assert len(shop.bob("audit")["changes"]) == len(expected["audited"]["shop"]) + 1


@each_fixture
def test_its_records_pass_an_audit(tmp_path, fixture, bubblewrap):
    furnish(tmp_path)
    for name, ids in json.loads((fixture / "expected.json").read_text())["audited"].items():
        report = restore(MountedWorld(tmp_path, name), fixture).bob("audit")
        assert ids
        assert [change["id"] for change in report["changes"]] == ids


@each_fixture
def test_its_records_and_effects_come_out_as_they_were_written(tmp_path, fixture):
    """Records are written anew at every step of a change, and an effect is known by the digest of its fields."""
    unpack(fixture, tmp_path / "export")
    store = Store(tmp_path)
    import_ledger(store.ledger, tmp_path / "export")
    store.rebuild()
    streams = b"".join(stream.read_bytes() for stream in fixture.glob("*.fast-export"))
    for change in store.changes(store.ids()):
        for path, data in render(change, store.ledger.files.read).items():
            if path.removeprefix(f"{folder_of(change.id)}/").startswith(("approvals/", "evidence/")):
                assert data in streams, path
    for row, event in zip(store.ledger.rows(), store.ledger.events(), strict=True):
        if isinstance(event.payload, ev.EffectMoved):
            assert event.payload.key in json.loads((fixture / "expected.json").read_text())["effects"], row.seq
    store.ledger.close()


@each_fixture
def test_no_stored_record_has_changed_in_a_way_that_strands_old_data(fixture):
    assert list(strandings(json.loads((fixture / "shapes.json").read_text()))) == []


def test_the_fixtures_hold_every_type_of_event_but_those_listed():
    held = {json.loads(line)["type"] for file in KEPT.glob("*/events.jsonl") for line in file.read_text().splitlines()}
    assert {name for name, _ in ev.PAYLOADS} - held == NOT_IN_ANY_FIXTURE
