"""A published bug is fixed end to end. The models are scripted; the CLIs, sandbox, git and tests are real.

The package is pathspec, by Caleb P. Burns (MPL 2.0). Its 0.12.0 returns None where it should return False, and
0.12.1 is the fix. Both source archives are fetched when the test runs.
"""

import difflib
import hashlib
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.files.sweeps import sample
from tests.support.programs import require
from tests.support.real_clis import MODELS, use_real_clis
from tests.support.scripted_model import KEY, Answer, Read, Run, Write, edits_of
from tests.support.world import PYTHON, fresh, roles, until

PIP = Path(__file__).resolve().parents[2] / ".tools/uv/bin/pip"
RELEASES = {
    "0.12.0": "c57e16065a97b7beb175f13c84d27cb05f7b7315741c2fbd5de541042f4ea6e1",
    "0.12.1": "a482d51503a1ab33b1c67a6c3813a26953dbdc71c31dacaef9a838c4e29f5712",
}
SOURCE, TESTS = "pathspec/pathspec.py", "tests/test_03_pathspec.py"
SHOWS_BUG = "import pathspec; print(pathspec.PathSpec.from_lines('gitwildmatch', ['*.txt']).match_file('a.bin'))"
TASK = {"id": "bool", "title": "Return a bool", "owned_paths": [SOURCE, "tests"], "acceptance": ["A miss is False."]}


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    require(PIP.exists(), "pip", "make setup")
    folder = tmp_path_factory.mktemp("releases")
    for version, digest in RELEASES.items():
        download = [PIP, "download", "--quiet", "--no-deps", "--no-binary=pathspec", f"pathspec=={version}"]
        subprocess.run(download, cwd=folder, check=True)
        archive = folder / f"pathspec-{version}.tar.gz"
        assert hashlib.sha256(archive.read_bytes()).hexdigest() == digest
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
    return [folder / f"pathspec-{version}" for version in RELEASES]


def run_python(world, code):
    return subprocess.run([PYTHON, "-Bc", code], cwd=world.repo, capture_output=True, text=True).stdout.strip()


@pytest.mark.parametrize(
    ("designer", "builder", "reviewer"),
    sample([("claude", "codex", "copilot"), ("codex", "copilot", "claude"), ("copilot", "claude", "codex")], 1),
)
def test_the_three_clis_design_build_and_review_the_upstream_fix(world, model, releases, designer, builder, reviewer):
    buggy, fixed = releases
    shutil.copytree(buggy, world.repo, dirs_exist_ok=True)
    world.git("add", "--all")
    use_real_clis(world, model, default=designer, build=builder, routine_review=reviewer)
    strict = {"different_runner_from_author": True, "different_model_family_from_author": True}
    suite = [PYTHON, "-m", "unittest", "discover", "-t", ".", "-s", "tests"]
    world.register(checks={"suite": suite}, independence={"routine_review": strict})
    assert run_python(world, SHOWS_BUG) == "None"

    before, after = ((release / SOURCE).read_text().splitlines(keepends=True) for release in releases)
    upstream_fix = edits_of("".join(difflib.unified_diff(before, after, f"a/{SOURCE}", f"b/{SOURCE}")))
    spec, plan = {"markdown": "match_file returns False for a miss."}, {"markdown": "Test, then fix.", "tasks": [TASK]}
    model.script(MODELS[designer], Read("pathspec/_meta.py"), Answer(spec), Answer(plan))
    # Upstream's new tests come first, alone, so that the package's own suite is seen to catch the bug.
    upstream_tests = (Run(f"rm {TESTS}"), Write(TESTS, (fixed / TESTS).read_text()))
    model.script(MODELS[builder], *upstream_tests, Answer({"summary": "Added the tests."}))
    model.script(MODELS[builder], *upstream_fix, Run(" ".join(suite)), Answer({"summary": "Returned a bool."}))
    model.script(MODELS[reviewer], Read(SOURCE), Answer({"verdict": "approve", "summary": "Right.", "findings": []}))

    change = world.reach(None, world.new("--intent", "-", stdin="match_file() returns None for a file that misses."))

    assert change["state"] == "completed", change["blocked"]
    assert run_python(world, SHOWS_BUG) == "False"
    assert all((world.repo / name).read_bytes() == (fixed / name).read_bytes() for name in (SOURCE, TESTS))
    assert [(a["runner"], a["resolved_model"], a["outcome"]) for a in change["attempts"]] == [
        (cli, MODELS[cli], "succeeded") for cli in (designer, designer, builder, builder, reviewer)
    ]
    checks = [receipt for receipt in change["receipts"] if receipt["kind"] == "check"]
    assert [receipt["outcome"] for receipt in checks] == ["failed", "failed", "passed", "passed"]
    assert "OK" in Path(fresh(checks)[0]["log"]).read_text()
    assert change["reviews"][0]["independent"]
    told = {cli: "".join(r.text for r in model.requests if r.body["model"] == name) for cli, name in MODELS.items()}
    assert "MPL 2.0" in told[designer]
    assert "None is not False" in told[builder]
    assert "bool(include)" in told[reviewer]
    assert world.bob("ledger", "verify")["ok"]
    stored = (path.read_bytes() for path in (world.home / "files").rglob("*") if path.is_file())
    assert not any(KEY.encode() in data for data in stored)


def test_kill_9_under_a_real_cli_asks_the_model_nothing_more(world, model):
    use_real_clis(world, model, build="codex")
    model.script(MODELS["codex"], Write("src/new.txt", "kept\n"), Run("touch src/sleeping; sleep 300"))
    change = world.approve(world.register().reach("plan"))
    until(lambda: list(world.home.glob("work/*/run/workspace/src/sleeping")))
    world.crash()
    change = world.blocked("interrupted", change)
    assert (len(model.requests), roles(change).count("build")) == (2, 1)

    model.script(MODELS["codex"], Run("rm src/sleeping"), Answer({"summary": "Finished."}))
    world.bob("resume", change["id"])
    assert world.reach(None, change)["state"] == "completed"
    assert (world.repo / "src/new.txt").read_text() == "kept\n"
