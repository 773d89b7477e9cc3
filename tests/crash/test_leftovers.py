"""Commands that fail midway, or that come in the middle of a landing, leave the ledger and the disk agreeing."""

import signal
import time
from contextlib import closing

import pytest

from bobsled.engine.core import Engine
from bobsled.engine.operations.new import new
from bobsled.engine.variables import Variables, changes_with_variables
from bobsled.ledger.room import DiskFull
from bobsled.records.audit import audit
from tests.support.ordeal import Ordeal
from tests.support.world import until


@pytest.mark.parametrize(
    ("point", "lands", "back_in_time"),
    [("git merge #1 before", False, True), ("git merge #1 after", True, True), ("git merge #1 after", True, False)],
)
def test_a_change_cancelled_in_the_middle_of_landing_says_whether_it_landed(
    tmp_path, planes, point, lands, back_in_time
):
    """The repository goes away, and the control plane dies, just as the target is moved."""
    away = tmp_path / "away"
    mishap = ("sh", f"mv {tmp_path / 'run/repo'} {away}; kill -9 $PPID")
    with Ordeal(tmp_path / "run", planes, {f"awaiting_pr_approval: {point}": mishap}) as ordeal:
        gate, base = ordeal.reach("pr")["gate"], ordeal.world.git("rev-parse", "main")
        ordeal.persist(lambda: away.exists() or ordeal.work("approve", id=ordeal.id, digest=gate["digest"]))
        assert ordeal.settled()["blocked"]["reason"] == "repository"
        if back_in_time:
            away.rename(ordeal.repo)
        change = ordeal.client.call("cancel", id=ordeal.id)
        if not back_in_time:
            assert (change["state"], change["landed_commit"]) == ("cancelled", None)
            away.rename(ordeal.repo)
            assert planes.end(signal.SIGTERM) == 0
            ordeal.start()
        until(lambda: not ordeal.records_are_behind())
        change, target = ordeal.look(), ordeal.world.git("rev-parse", "main")
        assert (change["state"], change["landed_commit"]) == ("cancelled", target if lands else None)
        assert (target != base) == lands
        assert audit(ordeal.repo)["ok"]
        assert ordeal.client.call("ledger_rebuild")["identical"]


def test_a_kill_inside_new_leaves_no_variables(tmp_path, planes):
    with Ordeal(tmp_path / "run", planes, {"new: append change.created #1 before": ("kill",)}) as ordeal:
        ordeal.reach("intent")
        assert ordeal.struck()
        assert [file.stem for file in (ordeal.home / "variables").iterdir()] == [ordeal.id]


def test_a_new_change_that_cannot_be_recorded_leaves_nothing(world, monkeypatch):
    world.register().close()
    engine = Engine(world.home)

    def fail(_):
        raise DiskFull(world.home)

    with closing(engine), monkeypatch.context() as patched:
        patched.setattr(engine.store.ledger, "extend", fail)
        with pytest.raises(DiskFull):
            new(engine, world.repo, {"PATH": world.env["PATH"]}, "Say hello")
    assert (list(engine.plant.variables.iterdir()), world.git("branch", "--list", "bobsled/*")) == ([], "")


def test_only_the_variables_of_changes_that_were_never_made_are_discarded(tmp_path):
    kept = ["bands.shop.json", "made-1234.json", "metrics.shop.json"]
    for name in (*kept, "never-1234.json", "torn-1234.partial"):
        (tmp_path / name).write_text("{}")
    assert changes_with_variables(tmp_path, ["made-1234", "ended-1234"]) == ["made-1234"]
    assert sorted(file.name for file in tmp_path.iterdir()) == kept


def test_variables_that_a_loss_of_power_emptied_are_asked_for_again(tmp_path):
    (file := tmp_path / "change.json").touch()
    variables = Variables(file)
    variables.values |= {"PATH": "/bin"}
    variables.keep(frozenset(), frozenset())
    assert Variables(file).values == {"PATH": "/bin"}


def test_a_landing_that_git_finishes_after_a_kill_is_waited_for(world):
    """A slow filter stands for a large checkout. It kills the control plane, and holds git up until the next is up."""
    change, free = world.register().reach("pr"), world.root / "free"
    wait = f"for _ in $(seq 600); do test -e {free} || sleep 0.1; done"
    world.git("config", "filter.slow.smudge", f"kill -9 {world.planes()[0].pid}; {wait}; cat")
    (world.repo / ".git/info/attributes").write_text("greeting.txt filter=slow\n")
    try:
        assert world.error("approve", change["id"], "--digest", change["gate"]["digest"], status=1)
        world.git("config", "--unset", "filter.slow.smudge")
        world.bob("repo", "list")
        time.sleep(1)
    finally:
        free.touch()
    change = world.wait(change)
    assert (change["state"], change["landed_commit"]) == ("completed", world.git("rev-parse", "main"))
