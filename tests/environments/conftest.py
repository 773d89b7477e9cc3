import pytest

from tests.environments.providers import StandIn
from tests.support.sites import Yard, cli_cache, model, yard
from tests.support.vendors import vendors

__all__ = ["cli_cache", "model", "vendors", "yard"]


@pytest.fixture
def engine(yard: Yard) -> StandIn:
    made = StandIn(yard.root / "engine")
    yard.path = f"{made.folder}:{yard.path}"
    return made
