"""A repository that is moved, force-pushed or garbage-collected under a change."""

import pytest

from bobsled.errors import BobsledError
from tests.support.ordeal import SOAK, Ordeal, dry_run, sweep

PRUNE = "git -C {0} reflog expire --expire=now --all && git -C {0} gc --quiet --prune=now"


class Moved(Ordeal):
    """A person who puts the repository back, but only once Bobsled has said that it is gone."""

    def __init__(self, root, planes, points):
        self.away, self.told = root / "away", 0
        move = f"test -e {self.away} || mv {root / 'repo'} {self.away}"
        super().__init__(root, planes, dict.fromkeys(points, ("sh", move)))

    def put_back(self, message):
        assert f"{self.repo} is gone" in message or f"{self.repo} is not a folder" in message, message
        self.told += 1
        if self.away.exists():
            self.away.rename(self.repo)

    def refused(self, error):
        self.put_back(error.message)

    def look(self, after=""):
        change = super().look(after)
        if change["state"] == "monitoring" and self.away.exists():
            # Unable to read the bands, it rightly waits out its window, unless a person opens it sooner.
            self.away.rename(self.repo)
            return self.work("show", id=self.id)
        return change

    def unblock(self, change):
        self.put_back(change["blocked"]["message"])
        self.resume(change)

    def is_hindered(self):
        return self.away.exists()

    def clear_the_way(self):
        self.away.rename(self.repo)


@pytest.mark.timeout(3600)
def test_a_moved_repository_is_named_and_the_change_goes_on_once_it_is_back(tmp_path, planes):
    def play(number, hand):
        with Moved(tmp_path / str(number), planes, hand) as ordeal:
            ordeal.finish()
        assert ordeal.told or len(hand) < 3
        return ordeal.struck()

    chosen = [
        "building: end of process #1 before",
        "awaiting_pr_approval: git merge #1 before",
        "ready_to_deploy: append change.transitioned+gate.opened #1 after",
        "monitoring: git unpack-objects #1 before",
    ]
    assert play(-1, chosen) == chosen
    if SOAK:
        points = [
            p for p in dry_run(tmp_path, planes) if p.endswith("before") and not ("retain" in p or "sandbox" in p)
        ]
        assert sweep(points, play, each_stage=3) == []


@pytest.mark.timeout(3600)
def test_pruning_at_any_point_disturbs_nothing(tmp_path, planes):
    points = [
        "building: git unpack-objects #1 after",
        "awaiting_pr_approval: git unpack-objects #2 after",
        "awaiting_release_approval: append approval.recorded+change.transitioned+gate.passed #1 before",
        "monitoring: git unpack-objects #1 after",
    ]
    if SOAK:
        points = [point for point in dry_run(tmp_path, planes) if point.endswith("after") and "retain" not in point]
    prune = ("sh", PRUNE.format(tmp_path / "run" / "repo"))
    with Ordeal(tmp_path / "run", planes, dict.fromkeys(points, prune)) as ordeal:
        ordeal.finish()
    assert (ordeal.blocks, set(ordeal.struck())) == ([], set(points))


def force_push(world, to):
    world.git("reset", "--quiet", "--hard", to)
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "--quiet", "--prune=now")


def test_a_force_push_brings_nothing_back_and_deploys_nothing_that_it_removed(tmp_path, planes):
    with Ordeal(tmp_path / "run", planes) as ordeal:
        world = ordeal.world
        kept, dropped = world.git("rev-parse", "main"), world.commit({"leaked.txt": "A mistake.\n"})
        change = ordeal.reach("pr")
        force_push(world, kept)
        with pytest.raises(BobsledError):
            ordeal.work("approve", id=ordeal.id, digest=change["gate"]["digest"])
        message = ordeal.settled()["blocked"]["message"]
        assert world.git("rev-parse", "main") == kept
        remedy = ["rebase", "--onto", "main", dropped[:12], change["branch"]]
        assert f"`git {' '.join(remedy)}`" in message
        world.git(*remedy)
        world.git("switch", "--quiet", "main")
        ordeal.work("resume", id=ordeal.id)

        change = ordeal.reach("release")
        assert "leaked.txt" not in world.git("log", "--name-only", "main")
        world.git("bundle", "create", "--quiet", str(tmp_path / "backup"), "main")
        force_push(world, kept)
        with pytest.raises(BobsledError):
            ordeal.work("approve", id=ordeal.id, digest=change["gate"]["digest"])
        assert "so it is not deployed" in ordeal.settled()["blocked"]["message"]
        assert "deploy" not in ordeal.witness.verbs()
        world.git("pull", "--quiet", "--ff-only", str(tmp_path / "backup"), "main")
        ordeal.work("resume", id=ordeal.id)
        change = ordeal.reach()
        assert ordeal.witness.heard[-1] == ("deploy", change["landed_commit"])
        ordeal.check_repository(change)
