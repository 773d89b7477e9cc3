"""Bobsled, installed outside the checkout with freshly resolved dependencies. BOBSLED_SOAK=1 tries every way."""

import itertools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.files.sweeps import SOAK
from tests.install.newcomer import Newcomer
from tests.install.package import ROOT
from tests.support.browser import Tab, chromium
from tests.support.programs import require

VERSIONS = ("3.12", "3.13")
EVERY_WAY = list(itertools.product(("wheel", "git"), ("pip", "uv"), VERSIONS))
# Between them, these have every source, installer and version.
SAMPLE = [("wheel", "pip", "3.12"), ("git", "uv", "3.13")]

pytestmark = [pytest.mark.timeout(1200), pytest.mark.usefixtures("bubblewrap")]


@pytest.fixture(scope="session")
def pythons() -> dict[str, str]:
    """Found before any test has a private home, where no version manager's Pythons are."""
    find = ROOT / "scripts/find-python"
    return {v: subprocess.run([find, v], capture_output=True, text=True).stdout.strip() for v in VERSIONS}


@pytest.fixture
def newcomer(package, pythons, version):
    require(bool(pythons[version]), f"Python {version}", f"uv python install {version}")
    # Not under tmp_path, which no other user may enter.
    with tempfile.TemporaryDirectory(prefix="bobsled-") as root:
        user = Newcomer(Path(root).resolve(), package, Path(pythons[version]), unprivileged=version == "3.13")
        yield user
        if shutil.which("bobsled", path=user.env["PATH"]):
            user.env["BOBSLED_HOME"] = str(demo_folder(user))
            user.bob("stop")


def demo_folder(user: Newcomer) -> Path:
    return user.home / ".local/share/bobsled-demo"


def lands_the_demo_in_the_sandbox(user: Newcomer) -> None:
    change = user.bob("demo")
    user.env["BOBSLED_HOME"] = str(demo_folder(user))
    while gate := change["gate"]:
        user.bob("approve", change["id"], "--digest", gate["digest"])
        change = user.bob("wait", change["id"], "--timeout", "300")
    assert (change["state"], change["controls"]["isolation"]) == ("completed", "enforced")


def opens_the_dashboard(user: Newcomer) -> None:
    waiting = user.bob("demo")
    with user.start("bobsled", "ui", "--no-browser", "--json") as server, chromium() as browser:
        try:
            tab = Tab(browser, json.loads(server.stdout.readline())["url"])
            tab.link(waiting["title"]).click()
            tab.sees("An expired entry is never returned.")
            assert tab.errors == []
        finally:
            server.terminate()


def runs_the_notebooks(user: Newcomer, *, has_extra: bool) -> None:
    told = user.bob("notebooks", "my notebooks")
    *setting_up, opening = told["commands"]
    assert bool(setting_up) != has_extra
    for command in (*setting_up, f"{opening} --version"):
        user.run("sh", "-c", command)
    notebooks = sorted(Path(told["path"]).glob("*.ipynb"))
    assert [path.name for path in notebooks] == sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))
    user.run(Path(told["python"]).with_name("jupyter-execute"), "--startup_timeout=300", *notebooks)


@pytest.mark.parametrize(("source", "installer", "version"), EVERY_WAY if SOAK else SAMPLE)
def test_the_demo_the_dashboard_and_the_notebooks_run(newcomer, source, installer, version):
    has_extra = source == "wheel"
    newcomer.install(source, installer, "[notebooks]" * has_extra)
    lands_the_demo_in_the_sandbox(newcomer)
    opens_the_dashboard(newcomer)
    runs_the_notebooks(newcomer, has_extra=has_extra)
    if version == "3.13":
        assert (demo_folder(newcomer) / "ledger.duckdb").stat().st_uid != 0


@pytest.mark.skipif(not SOAK, reason="Set BOBSLED_SOAK=1.")
@pytest.mark.parametrize("version", ["3.12"])
def test_the_oldest_dependencies_that_are_allowed_work(newcomer):
    install = ("uv", "tool", "install", "--python", newcomer.python, "--resolution", "lowest-direct")
    # Only what is named here counts as direct.
    newcomer.run(*install, "--with-requirements", ROOT / "pyproject.toml", newcomer.wheel)
    tool = newcomer.home / ".local/share/uv/tools/bobsled"
    frozen = newcomer.run("uv", "pip", "freeze", "--python", tool / "bin/python")
    assert "rich==14.0.0" in frozen.split(), "These are not the oldest versions."
    lands_the_demo_in_the_sandbox(newcomer)
    opens_the_dashboard(newcomer)
    runs_the_notebooks(newcomer, has_extra=False)
