from pathlib import Path

from tests.support.github.team import soak


@soak
def test_a_lost_log_and_then_a_lost_ledger_are_shown(world, tab):
    change = world.register().reach("pr", world.new("--quick"))
    Path(change["receipts"][0]["log"]).unlink()
    tab.open(f"view=change&change={change['id']}&tab=output&log=r1")
    tab.sees("The retained log is missing")
    world.bob("stop")
    (world.home / "ledger.duckdb").unlink()
    world.bob("status", cwd=world.root)
    tab.open("view=inbox")
    tab.sees("deleted or replaced")
