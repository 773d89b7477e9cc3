import pytest

from tests.support.world import World


@pytest.fixture
def world(tmp_path, bubblewrap):
    made = World(tmp_path)
    yield made
    made.close()
    assert "Traceback" not in made.plane_log(), made.plane_log()
