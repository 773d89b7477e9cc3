from contextlib import closing

import pytest

from tests.support.ordeal import Planes


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    with closing(Planes(tmp_path_factory.mktemp("planes"))) as made:
        yield made


@pytest.fixture
def planes(starter, bubblewrap):
    yield starter
    starter.clear()
