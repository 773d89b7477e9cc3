"""The state machine. Hypothesis chooses the changes, the single moves and the seeds of whole stretches of moves."""

from collections import Counter
from contextlib import contextmanager
from random import Random

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.model import engine, people
from tests.model.life import Life

_DISTURBANCES = {
    **dict.fromkeys(engine.OUT_OF_TURN, 3),
    engine.fail: 2, engine.wait_for_quota: 1, engine.refresh: 1, engine.expire: 4, engine.restart: 1,
    people.approve: 6, people.resume: 3, people.review: 3, people.waive: 4, people.look: 1, people.verify: 1,
    people.rework: 3, people.edit: 1, people.commit: 2, people.reject: 0.4, people.cancel: 0.15,
    people.move_target: 6, people.configure: 1.5, people.upgrade: 0.5, people.on_github: 8, people.race: 6,
}  # fmt: skip
MOVES = {move.__name__: move for move in (people.cooperate, *_DISTURBANCES)}
_POOL = [move for move, weight in _DISTURBANCES.items() for _ in range(round(weight * 20))]
_HABITS = [*_DISTURBANCES, *[people.rework, people.edit, people.commit, people.move_target, people.configure] * 2]
_LATE = ("awaiting_pr_approval", "ready_to_deploy", "awaiting_release_approval", "deploying", "monitoring")
_LONGEST_LIFE = 300
_MOVES_TO_FINISH = 600

ORIGINS = ("intent", "intent", "intent", "intent", "branch", "branch", "branch", "config")
LANDINGS, RISKS = ("local", "github"), ("routine", "routine", "low", "high")
seeds = st.integers(0, 2**32)
troubles = st.sampled_from((0.1, 0.03, 0.2, 0.35))


class Workflow(RuleBasedStateMachine):
    def __init__(self, counts=None):
        super().__init__()
        self.counts, self.random, self.life = Counter() if counts is None else counts, Random(), None

    @contextmanager
    def _seeded(self, seed):
        self.random.seed(seed)
        try:
            yield
        except Exception as error:
            error.add_note(self.life.story() if self.life else "")
            self.life = None
            raise

    @initialize(
        seed=seeds, origin=st.sampled_from(ORIGINS), lands_on=st.sampled_from(LANDINGS), risk=st.sampled_from(RISKS)
    )
    def begin(self, seed, origin, lands_on, risk):
        with self._seeded(seed):
            self._begin(origin, lands_on, risk)

    def _begin(self, *birth):
        self.life = Life(self.random, self.counts, *birth, "earlier" if self.random.random() < 0.15 else None)
        # A few moves that come far more often in this one life, so that rare ones meet each other.
        self.habits = self.random.sample(_HABITS, 4)
        self.counts["changes"] += 1

    @rule(seed=seeds, move=st.sampled_from(list(MOVES)), trouble=troubles)
    def one_move(self, seed, move, trouble):
        with self._seeded(seed):
            self.life.trouble = trouble
            MOVES[move](self.life)

    @rule(seed=seeds, moves=st.integers(1, 1000), trouble=troubles)
    def many_moves(self, seed, moves, trouble):
        with self._seeded(seed):
            for _ in range(moves):
                self._move(trouble)

    def _move(self, trouble):
        life, random = self.life, self.random
        life.trouble = trouble
        # The last states are few steps long, and most is at stake in them.
        late = life.change.state in _LATE
        if late and random.random() < 0.1:
            people.race(life)
        elif life.unlucky() or (late and random.random() < 0.5):
            random.choice(self.habits if random.random() < 0.3 else _POOL)(life)
        elif life.change.outer and life.change.outer.open and random.random() < (0.2 if life.change.gate else 0.04):
            people.on_github(life)
        elif len(life.trail) > _LONGEST_LIFE or (life.change.ended and not life.runs):
            self._finish()
            self._begin(*map(random.choice, (ORIGINS, LANDINGS, RISKS)))
        else:
            people.cooperate(life)

    def _finish(self):
        """Whatever has happened to it, a change can be brought to its end by everyone doing as they should."""
        life = self.life
        life.trouble = 0
        for _ in range(_MOVES_TO_FINISH):
            if life.change.ended and not life.runs:
                life.replay()
                return
            people.cooperate(life)
        raise AssertionError("the change cannot be finished")

    def teardown(self):
        if self.life:
            with self._seeded(0):
                self._finish()
