"""The ledger as users meet it: verify, rebuild, export, import, sql and connect()."""

import shutil

import duckdb
import pytest

import bobsled

TABLES = ("changes", "attempts", "receipts", "approvals", "findings", "repositories")


def tamper(world, statement):
    world.bob("stop")
    with duckdb.connect(world.home / "ledger.duckdb") as database:
        database.execute(statement)


def tables(world):
    return {name: world.sql(f"select * from {name} order by all") for name in TABLES}


def test_rebuild_gives_the_same_state_and_mends_a_cache(world):
    world.register().reach(None)
    world.reach("spec")
    before = world.bob("status"), tables(world)
    assert world.bob("ledger", "rebuild")["identical"]
    tamper(world, "update attempts set runner = 'someone else'")
    assert not world.bob("ledger", "rebuild")["identical"]
    assert (world.bob("status"), tables(world)) == before


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("update events set actor = 'someone else' where seq = 5", "Event 5 was altered"),
        ("update events set payload = 'not json' where seq = 3", "Event 3 was altered"),
        ("delete from events where seq = 4", "Event 4 is missing"),
        ("delete from events where seq > (select max(seq) - 2 from events)", "tail was cut"),
        ("delete from events", "tail was cut"),
    ],
)
def test_an_edited_removed_or_cut_off_event_fails_verify(world, statement, complaint):
    world.register().reach("intent")
    assert world.bob("ledger", "verify")["ok"]
    tamper(world, statement)
    assert complaint in world.error("ledger", "verify", status=1)["message"]


def test_a_ledger_behind_its_head_serves_reads_until_a_person_records_the_loss(world):
    change = world.register().reach("intent")
    tamper(world, "delete from events where seq > (select max(seq) - 2 from events)")
    assert "tail was cut" in world.run("status").stdout
    assert world.bob("show", change["id"])["state"] == "draft_intent"
    assert world.error("new", "Another", status=3)["code"] == "ledger_behind"
    world.bob("ledger", "accept-loss", "--reason", "The disk failed.")
    assert world.bob("ledger", "verify")["ok"]
    assert world.reach(None, change)["state"] == "completed"


def test_a_lost_log_and_a_lost_ledger_are_reported_and_an_export_restores_them(world):
    change = world.register().reach("pr")
    before, backup = tables(world), world.root / "backup"
    world.bob("ledger", "export", backup)
    world.error("ledger", "export", backup, status=2)
    shutil.rmtree(world.home / "files" / change["receipts"][0]["output_digest"][:2])
    assert change["receipts"][0]["log"] in world.error("ledger", "verify", status=1)["message"]
    assert "is missing" in world.log(change)
    world.bob("stop")
    (world.home / "ledger.duckdb").unlink()
    assert "deleted or replaced" in world.error("ledger", "verify", status=1)["message"]
    assert world.bob("ledger", "import", backup)["problem"] is None
    assert world.bob("ledger", "import", backup)["events"] == 0
    assert world.bob("ledger", "verify")["ok"]
    assert tables(world) == before
    assert world.approve(change)["state"] == "completed"


def test_an_export_moves_a_live_change_to_a_new_data_folder(world):
    change = world.register().reach("plan")
    events, backup = world.sql("select * from events"), world.root / "backup"
    world.bob("ledger", "export", backup)
    world.bob("stop")
    shutil.rmtree(world.home)
    altered = shutil.copytree(backup, world.root / "altered") / "events.jsonl"
    altered.write_text(altered.read_text().replace("Say hello", "Say howdy"))
    assert "chain breaks" in world.error("ledger", "import", altered.parent, status=2)["message"]
    world.bob("ledger", "import", backup)
    assert world.sql("select * from events") == events
    assert world.reach(None, change)["state"] == "completed"


def test_a_newer_schema_is_refused(world):
    world.bob("repo", "list")
    tamper(world, "update meta set value = '2' where key = 'schema_version'")
    assert "Upgrade Bobsled" in world.error("status", status=3)["message"]


def test_sql_and_connect_read_copies(world):
    world.script(build={"cost": 0.25})
    change = world.register().reach("pr")
    columns = "runner, resolved_model, count(*) as n, sum(cost_usd) as cost, sum(run) as runs"
    query = f"select {columns} from attempts group by all order by 1"
    expected = [
        {"runner": "critic", "resolved_model": "claude-sonnet-4-5", "n": 1, "cost": None, "runs": 1},
        {"runner": "maker", "resolved_model": "gpt-5", "n": 4, "cost": 0.25, "runs": 4},
    ]
    assert world.sql(query) == expected
    assert world.run("sql", query).stderr == ""
    assert world.error("sql", "delete from events", status=2)["code"] == "sql"
    assert "attempts" in world.error("sql", "select * from nowhere", status=2)["message"]
    with bobsled.connect(world.home) as bob:
        assert list(bob.sql(query)["n"]) == [1, 4]
        assert bob.sql("select state from changes where id = ?", [change["id"]])["state"][0] == "awaiting_pr_approval"
        assert bob.wait(change["id"])["gate"] == bob.show(change["id"])["gate"] == bob.changes()[0]["gate"]
    assert world.bob("ledger", "verify")["ok"]
