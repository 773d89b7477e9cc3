"""A change's way through a pull request, with the real gh against a simulated GitHub."""

import pytest

from tests.support.github.fake import FakeGitHub
from tests.support.world import until


@pytest.fixture
def fake(tmp_path):
    with FakeGitHub(tmp_path) as github:
        yield github


def test_a_sole_maintainer_gets_the_pull_request_and_merges_it(world, fake):
    fake.protection_available = False
    fake.register(world, landing="github", github={"poll_seconds": 0.5})
    change = world.blocked("grant", world.new("--quick"))
    assert not fake.pulls
    world.bob("grant", "push")
    change = world.wait(change)
    assert "decided on GitHub" in world.approve(change, status=3)["error"]["message"]

    fake.merge(change["pull_request"]["number"], "squash", by="robot")
    done = until(lambda: (now := world.bob("show", change["id"]))["state"] == "completed" and now)
    assert (done["landed_commit"], done["landing"]["verified"]) == (fake.head("main"), "exactly")
    assert done["landing"]["unmet"] == ["The pr gate has no approval for this candidate."]
    assert fake.head(f"bobsled-records/{change['id']}")
