"""SIGKILL at every point of a change. `Ordeal.finish` holds the promises; BOBSLED_SOAK=1 strikes every point."""

import random

import pytest

from tests.crash.stories import Conflicted, Reworked, RolledBack
from tests.support.ordeal import SEED, SOAK, Ordeal, dry_run, sweep

TWO = ("one", "two")
_straight = []


def survive(root, planes, points, story=Ordeal, **how):
    with story(root, planes, dict.fromkeys(points, ("kill",)), **how) as ordeal:
        ordeal.finish()
    return ordeal


@pytest.fixture
def straight(tmp_path, planes):
    """The points of a change that goes straight through."""
    if not _straight:
        _straight.extend(dry_run(tmp_path, planes))
    return _straight


@pytest.mark.timeout(3600)
def test_a_change_survives_a_kill_at_any_point(tmp_path, planes, straight):
    points = straight
    for seam in ("append", "git update-ref", "git merge", "start of sandbox", "end of process", "retain", "mirror"):
        assert any(seam in point for point in points), f"Nothing is watched at: {seam}"

    def play(number, hand):
        # Without a status command, a person must say what became of a deploy.
        return survive(tmp_path / str(number), planes, hand, status=number % 2 == 0).struck()

    if SOAK:
        assert sweep(points, play, each_stage=3) == []
    # So many that kills also fall in the recovery from the last one.
    assert len(play(-1, random.Random(SEED).sample(points, 40 if SOAK else 14))) > 10


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("story", "each_stage"), [(Reworked, 4), (Conflicted, 4), (RolledBack, 1)])
def test_rework_a_conflict_and_a_rollback_survive_a_kill_at_any_point(tmp_path, planes, straight, story, each_stage):
    points = [point for point in dry_run(tmp_path, planes, story) if point not in straight]

    def play(number, hand):
        return survive(tmp_path / str(number), planes, hand, story, status=number % 2 == 0).struck()

    if SOAK:
        assert sweep(points, play, each_stage) == []
    else:
        assert len(play(0, random.Random(SEED).sample(points, 5))) > 2


@pytest.mark.timeout(3600)
@pytest.mark.skipif(not SOAK, reason="Set BOBSLED_SOAK=1.")
def test_two_tasks_survive_a_kill_while_they_are_built(tmp_path, planes):
    points = [point for point in dry_run(tmp_path, planes, tasks=TWO) if point.startswith("building")]
    missed = sweep(points, lambda n, hand: survive(tmp_path / str(n), planes, hand, tasks=TWO).struck(), each_stage=20)
    # The tasks race, so not every run passes the very same points.
    assert len(missed) <= len(points) // 10, missed


def test_a_kill_leaves_no_sandbox_and_loses_neither_path_nor_records(tmp_path, planes):
    points = [
        "new: append change.created #1 after",
        "draft_intent: start of sandbox #1 after",
        "designing: orders to sandbox #1 after",
        "building: end of process #2 before",
        "deploying: end of process #1 after",
        "deploying: append receipt.recorded+change.transitioned #1 after",
        "monitoring: append maintenance.recorded+change.transitioned #1 after",
    ]
    ordeal = survive(tmp_path / "run", planes, points, tasks=TWO, status=False)
    assert ordeal.struck() == points
    assert ordeal.blocks[-1] == "uncertain_effect"


def test_an_agent_that_had_finished_is_collected_and_never_called_again(tmp_path, planes):
    points = [
        "designing: retain #3 before",
        "building: mirror saved #1 before",
        "reviewing: append file.retained #2 after",
    ]
    ordeal = survive(tmp_path / "run", planes, points)
    assert (ordeal.struck(), ordeal.blocks) == (points, [])
    assert len(ordeal.witness.heard) == len(set(ordeal.witness.verbs())) == 6


def test_a_builder_that_follows_a_killed_one_is_told_of_the_conflicts_that_are_left(tmp_path, planes):
    points = ["building in run 2: start of sandbox #1 after"]
    ordeal = survive(tmp_path / "run", planes, points, Conflicted)
    assert (ordeal.struck(), ordeal.blocks) == (points, ["interrupted"])
