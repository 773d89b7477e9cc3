"""Racing, replayed on public results. `make soak` runs all 200 seeds; otherwise the first few are run."""

import os

import numpy as np
import pytest

from bobsled.analysis.paired import difference
from bobsled.analysis.racing import Race

SEEDS = range(200 if os.environ.get("BOBSLED_SOAK") else 12)


def replay(outcomes, seed):
    """The finished race, and the share of all runs that it used. Arms are named by their row."""
    race, used = Race([str(row) for row in range(len(outcomes))], outcomes.shape[1]), 0
    for column in np.random.default_rng(seed).permutation(outcomes.T).tolist():
        alive = race.alive
        used += len(alive)
        race.add({arm: column[int(arm)] for arm in alive})
        if race.finished:
            return race, used / outcomes.size
    raise AssertionError("The race outlasted its tasks.")


@pytest.mark.parametrize(("removed", "most"), [(0, 0.2), (1, 0.5)])
def test_racing_saves_runs_and_picks_well(swe, removed, most):
    outcomes = swe.resolved[np.argsort(-swe.resolved.mean(axis=1))][removed:]
    races, shares = zip(*(replay(outcomes, seed) for seed in SEEDS), strict=True)
    good = np.mean([difference(outcomes[0], outcomes[int(race.leader)]).p_value >= 0.05 for race in races])
    print(f"\nTop {removed} removed, {len(SEEDS)} seeds: {np.mean(shares):.1%} of runs, {good:.1%} good picks")
    assert np.mean(shares) <= most
    assert good >= 0.99


@pytest.mark.parametrize("arms", [2, 5])
def test_equal_public_pairs_seldom_give_a_winner(swe, arms):
    named = 0
    for seed in SEEDS:
        draw = np.random.default_rng([arms, seed])
        swapped = draw.permuted(draw.choice(swe.resolved, arms, replace=False), axis=0)
        named += replay(swapped, seed)[0].winner is not None
    print(f"\n{arms} equal pairs: a winner in {named} of {len(SEEDS)} seeds")
    assert named <= np.ceil(0.05 * len(SEEDS))


def test_looking_after_every_task_does_not_find_winners_in_coin_tosses():
    tosses = np.random.default_rng(0).integers(0, 2, (200, 2, 100)).astype(float)
    assert sum(replay(outcomes, 0)[0].winner is not None for outcomes in tosses) <= 10


def test_a_clear_loser_is_dropped_but_a_missing_result_is_no_loss():
    race = Race(["good", "bad", "absent"], 40)
    for _ in range(15):
        race.add({"good": 1, "bad": 0})
    assert (race.alive, race.winner, race.finished) == (["good", "absent"], None, False)
    for _ in range(15):
        race.add({"good": 1, "absent": 0})
    assert (race.winner, race.finished) == ("good", True)
