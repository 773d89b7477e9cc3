"""What the control plane remembers of a change does not depend on how many came before it."""

import gc
import tracemalloc

from bobsled.engine.core import Engine
from bobsled.engine.operations import decisions, new, reading

EARLIER_RECORDS, CHANGES = 6000, 2


def whole_change(engine, world):
    env = {"PATH": world.env["PATH"]}
    change = new.new(engine, world.repo, env, "Another", quick=True)
    while change["state"] != "completed":
        while not change["gate"]:
            assert not change["blocked"]
            change = reading.watch(engine, change["id"], change["revision"], 5)
        change = decisions.approve(engine, change["id"], env, change["gate"]["digest"])


def test_earlier_changes_records_are_not_kept_in_memory(rig_of):
    world = rig_of().world
    world.close()
    (folder := world.repo / ".bobsled" / "changes" / "earlier").mkdir(parents=True)
    for number in range(EARLIER_RECORDS):
        (folder / f"{number}.json").touch()
    world.git("add", "--all")
    world.git("commit", "-qm", "A long history")
    engine = Engine(world.home)
    try:
        whole_change(engine, world)
        tracemalloc.start()
        for _ in range(CHANGES):
            whole_change(engine, world)
        gc.collect()
        kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/bobsled/git/*")])
    finally:
        tracemalloc.stop()
        engine.close()
    assert 0 < sum(trace.size for trace in kept.traces) / CHANGES < 100_000
