"""Kept downloads make set-up faster, and never make broken code pass."""

import base64
import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from bobsled.attempts.agent import run_agent
from tests.attempts.test_furnishing import Clone
from tests.attempts.test_registries import TOOLS
from tests.support.programs import require
from tests.support.registry import tarred
from tests.support.sites import Yard

_SETUP = (("sh", "-ec", "mkdir -p ~/.npm/_cacache; ls ~/.npm/_cacache > found; . ./install"),)
_BACKEND = """
import pathlib, zipfile
def build(folder, files):
    files |= {"app-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n"}
    files["app-1.dist-info/RECORD"] = ""
    files["app-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items(): wheel.writestr(name, text)
    return "app-1-py3-none-any.whl"
def build_wheel(folder, *_, **__): return build(folder, {"app.py": open("src/app.py").read()})
def build_editable(folder, *_, **__): return build(folder, {"app.pth": str(pathlib.Path("src").resolve())})
"""
_PYTHON = {
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": _BACKEND,
    "src/app.py": "",
}
_NODE = {"package.json": json.dumps({"scripts": {"prepare": "mkdir -p dist; cp src/app.js dist"}}), "src/app.js": ""}


def found(yard: Yard) -> list[str]:
    return yard.shell("cat found", setup=_SETUP)[1].split()


def test_only_set_up_on_the_bare_target_adds_to_the_kept_downloads(yard: Yard):
    target = yard.base = yard.commit(
        {"install": "touch ~/.npm/_cacache/good ~/not-a-download; ln -s /etc ~/.npm/_cacache/out"}
    )
    request = yard.request("sh('touch ~/.npm/_cacache/by-agent'); done(session_id='s')", setup=_SETUP)
    assert run_agent(request, yard.context).output
    assert run_agent(request.but(session_id="s"), yard.context).failure, "its home is kept, so `ln` finds its link"
    assert yard.shell("touch ~/.npm/_cacache/by-check", setup=_SETUP)[0] == "passed"
    yard.commit({"install": "test ! -e ~/not-a-download; cd ~/.npm/_cacache; echo bad > good; touch by-candidate"})
    assert found(yard) == found(yard) == ["good"]
    assert yard.shell("cat ~/.npm/_cacache/good", setup=_SETUP, commit=target) == ("passed", "")


def test_a_continued_session_and_a_failed_set_up_add_nothing(yard: Yard):
    yard.base = yard.commit({"install": "touch ~/.npm/_cacache/half; false"})
    assert yard.shell("true", setup=_SETUP)[0] == "setup_failed"
    yard.base = yard.commit({"install": ""})
    request = yard.request("sh('touch ~/.npm/_cacache/by-agent'); done(session_id='s')", setup=_SETUP)
    assert all(run_agent(request.but(session_id=session), yard.context).output for session in (None, "s"))
    assert found(yard) == []


def test_kept_downloads_are_begun_anew_after_a_month(yard: Yard):
    yard.base = yard.commit({"install": "touch ~/.npm/_cacache/old"})
    assert (found(yard), found(yard)) == ([], ["old"])
    os.utime(next(yard.data_home.glob("downloads/*/begun")), (0, 0))
    assert found(yard) == []


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (_PYTHON, "uv sync --offline --python python3", ".venv/bin/python -c 'import app'"),
        (_PYTHON, "uv sync --offline --python python3 --no-editable", ".venv/bin/python -c 'import app'"),
        (_NODE, "npm install --offline --no-update-notifier", "node dist/app.js"),
    ],
    ids=["editable", "not editable", "built by prepare"],
)
def test_broken_source_fails_with_warm_caches(yard: Yard, files: dict[str, str], setup: str, check: str):
    yard.path, steps = f"{yard.path}{os.pathsep}{TOOLS}", (tuple(setup.split()),)
    require(shutil.which(steps[0][0], path=yard.path) is not None, steps[0][0], "make setup")
    yard.base = yard.commit(files)
    outcome, log = yard.shell(check, setup=steps)
    assert outcome == "passed", log
    yard.commit({name: "broken" for name in files if Path(name).parent.name == "src"})
    outcome, log = yard.shell(check, setup=steps)
    assert (outcome, "broken" in log) == ("failed", True)


def test_a_broken_package_archive_of_the_repositorys_own_fails_with_warm_caches(yard: Yard):
    """npm keeps a `file:` archive by the lock file's digest, and then never opens the file."""
    require(shutil.which("npm", path=yard.path) is not None, "npm", "sudo apt-get install npm")
    archive = tarred({"package/package.json": '{"name": "gear", "version": "1.0.0"}', "package/index.js": ""})
    manifest = {"dependencies": {"gear": "file:gear.tgz"}}
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
    locked = {"version": "1.0.0", "resolved": "file:gear.tgz", "integrity": integrity}
    lock = {"lockfileVersion": 3, "packages": {"": manifest, "node_modules/gear": locked}}
    clone, setup = Clone(yard), (("npm", "ci", "--offline", "--no-audit", "--no-update-notifier"),)
    files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock)}
    clone.commit({"gear.tgz": archive} | {name: text.encode() for name, text in files.items()})
    assert yard.shell("test -e node_modules/gear/index.js", setup=setup)[0] == "passed"
    yard.commit({"gear.tgz": "broken"})
    assert yard.shell("true", setup=setup)[0] == "setup_failed"
