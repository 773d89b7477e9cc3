"""The interview suggests only what would move it on."""

from bobsled.onboarding.interview import Interview
from bobsled.onboarding.machine import Machine


def test_defaults_are_not_suggested_once_nothing_has_a_proposal(world):
    talk = Interview(world.repo, Machine(world.home, world.env))

    def commands():
        return [step["command"] for step in talk.summary()["next"]]

    assert "bobsled interview --defaults" in commands()
    talk.accept_proposals()
    assert commands() == ["bobsled interview --answer builder=ANSWER"]
