"""Published projects go from `init` to a landed change. The agent is scripted; all else is real.

They are fetched when the tests run: schedule, by Daniel Bader; deep-is, by Thorsten Lorenz; and go-wordwrap, by
Mitchell Hashimoto, as Debian ships its source. All three are under the MIT licence.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from bobsled.environments.indexes import certificate_variables, index_variables
from tests.support.programs import require
from tests.support.world import PYTHON, World, fresh, plan, tools_in

UV = Path(__file__).resolve().parents[2] / ".tools/uv/bin"
# Read on import, while HOME is still the developer's.
NETWORK = certificate_variables(os.environ) | index_variables(os.environ)
PNPM = (
    "pnpm@9.15.9+sha512.68046141893c66fad01c079231128e9afb89ef87e2691d69e4d40eee22898829"
    "5fd4682181bae55b58418c3a253bde65a505ec7c5f9403ece5cc3cd37dcf2531"
)


@pytest.fixture
def world(tmp_path, bubblewrap):
    made = World(tmp_path)
    made.env |= NETWORK
    yield made
    made.close()
    assert "Traceback" not in made.plane_log(), made.plane_log()


def give(world, names, install):
    require(all(map(shutil.which, names.split())), names, install)
    tools_in(Path(world.env["PATH"]), f"{names} dirname uname")


def run(world, *argv, cwd=None):
    subprocess.run(argv, cwd=cwd or world.repo, env=os.environ | NETWORK, check=True, capture_output=True)


def unpack(world, archive, digest):
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == digest
    with tarfile.open(archive) as files:
        files.extractall(world.root / "unpacked", filter="data")
    adopt(world, next((world.root / "unpacked").iterdir()))


def adopt(world, folder):
    shutil.copytree(folder, world.repo, dirs_exist_ok=True)
    commit_all(world)


def commit_all(world):
    world.git("add", "--all")
    world.git("commit", "-qm", "As published")


def onboard(world):
    """Run `init`, declare the agent, and type each command that is printed, up to `bobsled new`."""
    assert world.bob("init")["next"][-1]["command"] == "bobsled interview"
    answers = {"runners": {"maker": world.config["runners"]["maker"]}, "builder": "maker/gpt-5"}
    steps = world.bob("interview", "--answers", "-", "--defaults", stdin=json.dumps(answers))["next"]
    *before, check, new = (step["command"] for step in steps)
    for command in before:
        if command.startswith("bobsled "):
            world.bob(*shlex.split(command)[1:])
        else:
            subprocess.run(["sh", "-c", command], cwd=world.repo, env=world.env, check=True)
    assert (check, new.split()[:2]) == ("bobsled check", ["bobsled", "new"])
    assert world.git("status", "--porcelain") == ""


def land(world, edit, *paths):
    """Returns the log of each check. The agent runs the tests too, and what they leave must stay out of its diff."""
    before = world.git("rev-parse", "main")
    world.script(implementation_plan=plan(*paths), build={"sh": edit})
    change = world.reach(None, world.new("--intent", "-", stdin="Make one small change."))
    logs = {r["name"]: Path(r["log"]).read_text() for r in fresh(change["receipts"]) if r["kind"] == "check"}
    assert change["state"] == "completed", (change["blocked"], logs)
    assert world.git("diff", "--name-only", before, "main", "--", ".", ":!.bobsled/changes").split() == sorted(paths)
    assert not any(r["refused_hosts"] for r in change["receipts"] if r["kind"] == "check")
    return logs


def assert_caught(world, path, old, new):
    text = (world.repo / path).read_text()
    assert old in text
    broken = world.commit_on("broken", {path: text.replace(old, new)})
    assert {receipt["outcome"] for receipt in world.bob("check", broken, status=1)["receipts"]} == {"failed"}


def test_a_python_project(world):
    require((UV / "pip").exists(), "pip", "make setup")
    run(world, UV / "pip", "download", "--no-deps", "--no-binary=schedule", "schedule==1.2.2", cwd=world.root)
    unpack(
        world, world.root / "schedule-1.2.2.tar.gz", "15fe9c75fe5fd9b9627f3f19cc0ef1420508f9f9a46f45cd0769ef75ede5f0b7"
    )
    Path(world.env["PATH"], "python3").symlink_to(PYTHON)
    onboard(world)
    edit = "printf '\\n\\ndef count():\\n    return len(jobs)\\n' >> schedule/__init__.py; .venv/bin/python -m unittest"
    assert "Ran 81 tests" in land(world, edit, "schedule/__init__.py")["test"]


def test_a_node_project(world):
    give(world, "node npm", "sudo apt-get install nodejs npm")
    run(world, "npm", "pack", "deep-is@0.1.4", cwd=world.root)
    unpack(world, world.root / "deep-is-0.1.4.tgz", "0c03aa83c6bf68e7c2cc2c5b5a2d732c1879e7711b08011b0bc48df10d10bf3c")
    onboard(world)
    assert (
        "# pass  14" in land(world, "echo 'module.exports.strict = false;' >> index.js; npm test", "index.js")["test"]
    )
    assert_caught(world, "index.js", "return true", "return false")


def test_a_go_project(world):
    give(world, "go apt-get dpkg-deb", "sudo apt-get update && sudo apt-get install golang-go")
    run(world, "apt-get", "download", "golang-github-mitchellh-go-wordwrap-dev", cwd=world.root)
    run(world, "dpkg-deb", "--extract", next(world.root.glob("*.deb")), world.root / "unpacked")
    adopt(world, next((world.root / "unpacked").rglob("go.mod")).parent)
    onboard(world)
    edit = "printf '\\n// Width is the usual limit.\\nconst Width = 80\\n' >> wordwrap.go; go test ./..."
    assert "ok  \tgithub.com/mitchellh/go-wordwrap" in land(world, edit, "wordwrap.go")["test"]
    assert_caught(world, "wordwrap.go", "> lim", "< lim")


def test_uv_run_pytest_passes_with_no_network(world):
    require((UV / "uv").exists(), "uv", "make setup")
    for name, program in (("uv", UV / "uv"), ("python3", PYTHON)):
        Path(world.env["PATH"], name).symlink_to(program)
    project = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.12"\n'
    build = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
    pyproject = f'{project}description = ""\n{build}[dependency-groups]\ntest = ["pytest"]\n'
    world.commit({"pyproject.toml": pyproject, "src/shop/__init__.py": ""})
    run(world, UV / "uv", "lock", "--python", PYTHON)
    world.bob("scaffold", "price-list")
    commit_all(world)
    onboard(world)
    (receipt,) = world.bob("check")["receipts"]
    assert (receipt["argv"], receipt["refused_hosts"]) == (["uv", "run", "pytest"], [])
    assert "2 passed" in Path(receipt["log"]).read_text()


def test_a_pinned_pnpm_and_prettier_pass_with_no_network_beside_unformatted_records(world):
    give(world, "node corepack", "sudo npm install -g corepack")
    # The nested call has to find the pinned pnpm too.
    scripts = {"test": "pnpm run unit", "unit": "node --test", "lint": "prettier --check ."}
    package = {"name": "shop", "packageManager": PNPM, "scripts": scripts, "devDependencies": {"prettier": "3.6.2"}}
    options = {"singleQuote": True, "tabWidth": 4, "printWidth": 60, "proseWrap": "always"}
    files = {"package.json": package, ".prettierrc": options}
    world.commit({name: json.dumps(data, indent=4) + "\n" for name, data in files.items()})
    world.commit({".prettierignore": "pnpm-lock.yaml\npackage.json\n", ".gitignore": "node_modules\n"})
    world.commit({"a.test.js": "require('node:test')('adds', () => {});\n"})
    run(world, "corepack", "pnpm", "install")
    commit_all(world)
    onboard(world)
    logs = land(world, "echo 'exports.a = 1;' > a.js", "a.js")
    assert "pass 1" in logs["test"]
    assert "All matched files use Prettier code style" in logs["lint"]
    assert world.bob("check", "--only", "lint")["passed"]

    prettier = ["node", "node_modules/prettier/bin/prettier.cjs", "--check", "."]
    assert b".bobsled/changes" in subprocess.run(prettier, cwd=world.repo, capture_output=True).stderr
    world.bob("init", "--ignore-lines")
    run(world, *prettier)
