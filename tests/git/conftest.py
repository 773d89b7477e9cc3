import pytest

from tests.support.world import World


@pytest.fixture
def user(tmp_path):
    """A repository with one commit, and no control plane."""
    world = World(tmp_path)
    world.commit({"src/greeting.txt": "hi\n", "docs/guide.md": "Read me.\n"})
    return world
