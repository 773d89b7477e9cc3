"""`sync_dependencies`: lock files reach the harvest, and nothing else that it leaves does."""

import json
import shutil

import pytest

from tests.support.programs import require
from tests.support.sites import Yard, write_program

_LOCK = ("sh", "-c", "cat manifest > pinned; cat manifest > new.lock; touch lock-leaving")
_SETUP = (
    "sh",
    "-c",
    "for p in $(cat pinned); do mkdir -p vendor-$p; touch vendor-$p/x.lock src/$p.gen; done; date +%N > stamp",
)


@pytest.mark.parametrize("profile", ["isolated", "brokered"])
def test_only_the_lock_files_are_the_agents_work(yard: Yard, profile: str):
    yard.commit({"manifest": "a\n", "pinned": "a\n", "stamp": "\n", "src/main": "\n"})
    script = """
        run = sh if task["profile"] == "isolated" else lambda script: call("run", argv=["sh", "-ec", script])
        run("echo b >> manifest; mkdir own; touch own/before; echo edited > src/main")
        said = call("sync_dependencies")
        run("test -e vendor-b/x.lock && touch src/after")
        done(said)
    """
    result = yard.run(script, profile=profile, lock=(_LOCK,), setup=(_SETUP,))
    edits = {"manifest": "M", "own/before": "A", "src/main": "M", "src/after": "A"}
    assert yard.diff(result) == edits | {"pinned": "M", "new.lock": "A"}
    assert ("sync_dependencies", None) in [(action.tool, denial) for action, denial in yard.actions]


def test_a_failure_is_told_to_the_agent_and_leaves_nothing(yard: Yard):
    result = yard.run("done(call('sync_dependencies'))", lock=(("sh", "-c", "touch leaving; exit 9"),))
    assert "exited with status 9" in result.output["summary"]
    assert yard.diff(result) == {}


def test_the_usual_command_runs_for_each_lock_file_whose_folder_changed(yard: Yard):
    write_program(yard.root / "tools/bin/cargo", 'echo "$@" >> Cargo.lock')
    yard.path = f"{yard.root}/tools/bin:{yard.path}"
    yard.base = yard.commit({f"{folder}Cargo.lock": "" for folder in ("", "service/", "fixture/")})
    result = yard.run("sh('touch service/Cargo.toml'); done(call('sync_dependencies'))")
    assert yard.diff(result) == {"Cargo.lock": "M", "service/Cargo.lock": "M", "service/Cargo.toml": "A"}
    assert yard.read(result, "Cargo.lock") == "update --workspace\n"


def test_an_agent_adds_a_real_npm_package(yard: Yard):
    require(shutil.which("npm") is not None, "npm", "sudo apt-get install nodejs npm")
    manifest = {"name": "app", "version": "1.0.0"}
    lock = manifest | {"lockfileVersion": 3, "packages": {"": manifest}}
    yard.commit({"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock)})
    script = f"""
        call("write", path="package.json", content={json.dumps(manifest | {"dependencies": {"ms": "2.1.3"}})!r})
        done(call("sync_dependencies") + call("run", argv=["node", "-p", "require('ms')('1m')"]))
    """
    result = yard.run(script, profile="brokered", setup=(("npm", "ci", "--no-audit"),))
    assert result.output["summary"].endswith("Exit status 0.\n60000\n")
    assert yard.diff(result) == {"package.json": "M", "package-lock.json": "M"}
    assert "node_modules/ms" in yard.read(result, "package-lock.json")
