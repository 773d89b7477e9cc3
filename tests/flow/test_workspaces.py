"""Whole changes in repositories that have more than plain files."""

import os
import shutil
from types import SimpleNamespace

import pytest

from bobsled.engine.operations.new import _unused_id
from bobsled.git.user_repository import RefMoved, UserRepository
from tests.attempts.test_commits import sign_with_ssh
from tests.support.programs import require
from tests.support.registry import TOKEN, private_registry
from tests.support.world import PYTHON, World, plan, tools_in, until

APP = "apps/caf é"


@pytest.fixture
def awkward(tmp_path, bubblewrap):
    for program in ("git-lfs", "ssh-keygen"):
        require(shutil.which(program) is not None, program, "sudo apt-get install git-lfs openssh-client")
    (root := tmp_path / "my projëcts").mkdir()
    made = World(root, "mono repo")
    tools_in(root / "path/bin", "git-lfs ssh-keygen basename uname")
    yield made
    made.close()
    assert "Traceback" not in made.plane_log(), made.plane_log()


def test_a_monorepo_with_everything_lands_signed_from_a_subfolder(awkward):
    world, library = awkward, awkward.root / "library"
    world.git("init", "-q", str(library))
    world.commit({"shared.txt": "shared\n"}, cwd=library)
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "libs/shared")
    world.git("lfs", "install", "--local", "--skip-repo")
    rules = {".gitattributes": "*.bat eol=crlf\n*.png filter=lfs -text\n", ".gitignore": ".env*\n"}
    world.commit(rules)
    check = "grep shared ../../libs/shared/shared.txt; grep dummy .env.test; test ! -e .env; grep picture ü.png"
    world.register(
        {f"{APP}/run.bat": "one\r\n", f"{APP}/ü.png": "picture"},
        checks={"app": {"run": ["sh", "-ec", f"{check}; grep -c 'one.$' run.bat"], "cwd": APP, "paths": [APP]}},
        workspaces={"copy_ignored": "**/.env.test"},
        commits={"template": "feat: {title}\n\n{summary}\n\nRefs: {change}", "records_template": "chore: {title}"},
    )
    for name in (".env", ".env.test"):
        (world.repo / APP / name).write_text("KEY=dummy\n")
    build = f"set -e; cd '{APP}'; {check}; printf 'two\\r\\n' >> run.bat; printf ' two' >> ü.png"
    world.script(implementation_plan=plan(APP), build={"sh": build})
    before = world.git("rev-parse", "main")

    sign_with_ssh(world.repo, world.root)
    world.git("config", "commit.gpgSign", "true")
    (world.root / "key").rename(world.root / "away")
    change = world.blocked("repository", world.new("--quick", cwd=world.repo / APP))
    assert "signing failed" in change["blocked"]["message"]
    (world.root / "away").rename(world.root / "key")
    world.bob("resume", change["id"])
    assert world.reach(None, change)["state"] == "completed"

    assert [(world.repo / APP / name).read_bytes() for name in ("run.bat", "ü.png")] == [
        b"one\r\ntwo\r\n",
        b"picture two",
    ]
    assert world.git("status", "--short") == ""
    assert world.git("show", f"main:{APP}/ü.png").startswith("version https://git-lfs")
    assert ".env" not in world.git("log", "--name-only", "--format=", "--all")
    commits = world.git("log", "--format=%G? %s", "--branches", f"^{before}").splitlines()
    assert {line.partition(":")[0] for line in commits} == {"G feat", "G chore"}
    assert world.git("log", "-1", "--format=%(trailers:keyonly,separator=%x20)").startswith("Refs Bobsled-Change")


def test_a_401_blocks_and_its_lines_let_the_change_go_on(world):
    with private_registry(world.root, "127.0.0.1", tls=False) as registry:
        fetch = f"import urllib.request as r; r.urlretrieve('{registry.url}/npm/page', 'page')"
        entry = {"url": f"{registry.url}/npm"}
        world.register(setup=[[PYTHON, "-c", fetch]], checks={"test": "grep page page"}, registries=[entry])
        change = world.blocked("environment", world.new("--quick"))
        message = change["blocked"]["message"]
        assert f'registries:\n  - url: "{entry["url"]}"\n    credential_env: REGISTRY_TOKEN' in message
        world.env["REGISTRY_TOKEN"] = TOKEN
        world.configure(registries=[entry | {"credential_env": "REGISTRY_TOKEN"}])
        world.bob("resume", change["id"])
        assert world.reach("pr", change)["checks"] == {"test": "passed"}
    world.bob("stop")
    assert not any(TOKEN.encode() in file.read_bytes() for file in world.home.rglob("*") if file.is_file())


def test_clearing_one_workspace_and_tidying_harm_nothing_else(world):
    world.script(build={"sh": "echo $0 > src/greeting.txt; while [ ! -e src/go ]; do sleep 0.05; done; rm src/go"})
    world.register()
    (world.repo / "README.md").write_text("Uncommitted.\n")
    first, second = (world.approve(world.wait(world.new("--quick"))) for _ in range(2))

    def greetings():
        return {file.read_text().strip(): file for file in world.home.glob("work/*/run/workspace/src/greeting.txt")}

    until(lambda: greetings().keys() == {first["id"], second["id"]})
    (idle := next(world.home.glob("mirrors/*.git")) / "pool/0-idle").mkdir(parents=True)
    os.utime(idle, (0, 0))
    (world.home / "tidied").touch()
    os.utime(world.home / "tidied", (0, 0))
    world.bob("cancel", first["id"])
    until(lambda: len(list(world.home.glob("work/*"))) == 1 and not (idle.exists() or list(world.home.glob("trash/*"))))
    greetings()[second["id"]].with_name("go").touch()
    world.reach("pr", second)
    assert world.git("show", f"{second['branch']}:src/greeting.txt") == second["id"]
    assert world.git("fsck", "--no-dangling") + world.git("status", "--short") == "M README.md"
    world.git("fsck", cwd=next(world.home.glob("mirrors/*.git")))
    assert "Could not tidy" not in world.plane_log()


def test_a_foreign_branch_of_the_expected_name_is_neither_taken_nor_lost(world, monkeypatch):
    """A change's id is random, so this goes through the steps of `new` in this process."""
    target, user = world.commit({"README.md": "A project.\n"}), UserRepository(world.repo)
    foreign = world.commit_on("bobsled/say-hello-0000", {"theirs": "x"})
    draws = iter(("0000", "1111"))
    monkeypatch.setattr("secrets.token_hex", lambda _: next(draws))
    engine = SimpleNamespace(store=SimpleNamespace(ids=list))
    assert _unused_id(engine, SimpleNamespace(user=user), "Say hello") == "say-hello-1111"
    with pytest.raises(RefMoved):
        user.set_ref("refs/heads/bobsled/say-hello-0000", target, None)
    assert world.git("rev-parse", "bobsled/say-hello-0000") == foreign
