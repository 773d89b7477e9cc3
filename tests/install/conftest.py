import pytest

from tests.install.package import UV, Package, build
from tests.support.programs import require


@pytest.fixture(scope="session")
def package(tmp_path_factory) -> Package:
    require(UV.exists(), "uv", "make setup")
    return build(tmp_path_factory.mktemp("package"))
