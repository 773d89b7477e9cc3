"""Fixtures that every test may use."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.world import World


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """No test reads the developer's home folder, git settings or Bobsled data."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_", "BOBSLED_HOME"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    (home / ".gitconfig").write_text("[user]\n\tname = Test Operator\n\temail = operator@example.com\n")
    yield home
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def bubblewrap() -> None:
    require(shutil.which("bwrap") is not None, "bubblewrap", "sudo apt-get install bubblewrap")


@pytest.fixture
def world(tmp_path, bubblewrap):
    made = World(tmp_path)
    yield made
    made.close()
    assert "Traceback" not in made.plane_log(), made.plane_log()
