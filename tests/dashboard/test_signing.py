"""Approve, on a page that has been given a key. It signs in a process of its own."""

import subprocess

import pytest
from bobsled_dashboards import commands
from bobsled_dashboards.acting import approve
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.feed import Feed

from bobsled.client.transport import Client
from bobsled.errors import BobsledError
from bobsled.project.signers import SIGNERS_PATH
from tests.support.programs import require
from tests.support.world import tools_in


@pytest.fixture
def desk(world, monkeypatch):
    require(tools_in(world.root / "path/bin", "ssh-keygen").joinpath("ssh-keygen").exists(), "ssh-keygen", "OpenSSH")
    key = world.root / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    world.register({SIGNERS_PATH: f"operator@example.com {key.with_suffix('.pub').read_text()}"})
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    feed = Feed(Client(world.home, guest=True))
    return Desk(feed, {}, lambda form: pytest.fail(form.title), signing_keys={str(world.repo): str(key)})


def press_approve(desk, change):
    approve(desk, change["id"], change["repository"], change["gate"]["name"], change["gate"]["digest"])


def test_it_signs_in_the_dashboards_data_folder_which_the_environment_need_not_name(world, desk, monkeypatch):
    """As in `bobsled demo`, which has a folder of its own."""
    change = world.reach("intent")
    # No control plane can start there, so none is left behind if this fails.
    monkeypatch.setenv("BOBSLED_HOME", str(world.script_file / "other"))
    press_approve(desk, change)
    assert [approval["signed"] for approval in world.bob("show", change["id"])["approvals"]] == [True]


def test_a_page_that_has_a_key_approves_nothing_but_the_digest_that_it_drew(world, desk):
    drawn = world.reach("intent")
    world.bob("edit", drawn["id"], "intent", "--file", "-", stdin="Something else.\n")
    assert world.wait(drawn)["gate"]["digest"] != drawn["gate"]["digest"]
    # As if the edit came between the control plane's demand for a signature and the signing.
    with pytest.raises(BobsledError, match="look again"):
        commands.run(world.home, "approve", drawn["id"], digest=drawn["gate"]["digest"], key=str(world.root / "key"))
    with pytest.raises(BobsledError, match="look again"):
        press_approve(desk, drawn)
    assert world.bob("show", drawn["id"])["approvals"] == []
