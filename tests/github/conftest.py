import subprocess

import pytest

from bobsled.broker.github.client import connect
from bobsled.broker.github.remote import Remote
from bobsled.git.mirror import Mirror
from tests.support.github.fake import FakeGitHub
from tests.support.github.team import Team


@pytest.fixture
def fake(tmp_path):
    with FakeGitHub(tmp_path) as made:
        made.commit({"README.md": "A project.\n"})
        yield made


@pytest.fixture
def clone(fake, tmp_path):
    subprocess.run(["git", "clone", "-q", fake.url, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


@pytest.fixture
def github(fake, clone):
    return connect(fake.settings(), clone, fake.variables)


@pytest.fixture
def remote(fake, github, clone, tmp_path):
    return Remote(github, Mirror(tmp_path / "mirror", clone), clone, fake.variables)


@pytest.fixture
def number(fake):
    """An open pull request from the branch `topic`."""
    fake.commit({"src/a.py": "a\n"}, "topic")
    return fake.open_pull("topic", by="robot")


@pytest.fixture
def team(world, tmp_path, caplog):
    with FakeGitHub(tmp_path) as fake:
        made = Team(world, fake)
        yield made
        made.engine.close()
    assert not [record for record in caplog.get_records("call") if record.exc_info]
