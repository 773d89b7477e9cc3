from collections.abc import Iterator

import pytest

from tests.support.scripted_model import KEY, KEY_VARIABLE, ScriptedModel
from tests.support.sites import Yard, yard

__all__ = ["yard"]


@pytest.fixture
def model(yard: Yard) -> Iterator[ScriptedModel]:
    yard.secrets[KEY_VARIABLE] = KEY
    with ScriptedModel() as server:
        yield server
