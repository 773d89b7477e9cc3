import pytest

from tests.load.rig import Rig


@pytest.fixture
def rig_of(tmp_path, bubblewrap):
    made = []

    def make(*arguments, **options):
        made.append(Rig(tmp_path, *arguments, **options))
        return made[-1]

    yield make
    for rig in made:
        rig.close()
