"""`bobsled.connect()`."""

import subprocess
import sys

import pytest

import bobsled
from bobsled.errors import InvalidInput


def test_a_change_is_started_and_read_from_python(world, monkeypatch):
    world.register()
    monkeypatch.setenv("PATH", world.env["PATH"])
    with bobsled.connect(world.home) as bob:
        name = bob.new("Say hello", world.repo, intent="Grüße.\n")["id"]
        change = bob.wait(name, timeout=120)
        assert (change["gate"]["name"], change["attempts"], bob.diff(name), bob.logs(name)) == ("intent", [], "", [])
        assert "Grüße." in world.run("show", name).stdout
        assert [each["id"] for each in (*bob.inbox(world.repo), *bob.changes(world.repo))] == [name, name]

        assert world.reach("pr", change) == bob.show(name)
        assert "-hi\n+hello\n" in bob.diff(name)
        assert bob.logs(name) == world.bob("logs", name)["entries"] != []

        with pytest.raises(InvalidInput, match="not a Git repository"):
            bob.changes(world.root)
        with pytest.raises(InvalidInput, match="title"):
            bob.new(repo=world.repo)


def test_connecting_loads_no_library_for_tables(tmp_path):
    script = "import bobsled, sys; bobsled.connect(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert not {"pandas", "duckdb", "scipy"} & set(loaded.stdout.split())
