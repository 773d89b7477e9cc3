from contextlib import closing

import pytest

from tests.support.releasing import Witness


@pytest.fixture
def witness():
    with closing(Witness()) as made:
        yield made
