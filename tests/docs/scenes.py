"""What each page takes for granted: a repository, a change at some gate, a file of results.

A page with no scene of its own gets a registered repository, where `ID` is a change that has landed.
"""

import json
import shlex
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bobsled.project.yaml_text import YamlText
from tests.docs.pages import ROOT
from tests.support import fake_agent, results
from tests.support.clis import CLIS, pinned_cli
from tests.support.github.fake import FakeGitHub
from tests.support.github.server import TOKEN
from tests.support.github.team import CODEOWNERS, as_if_live, number
from tests.support.history import SOLVE, with_fixes
from tests.support.programs import require
from tests.support.releasing import landed, released
from tests.support.scripted_model import Answer, Edit, dummy_sign_in
from tests.support.vendors import Vendors
from tests.support.world import tools_in

_SCENES = {}


def scene(*pages):
    return lambda prepare: _SCENES.update(dict.fromkeys(pages, prepare)) or prepare


def set_the_scene(reader):
    world = reader.world
    world.config["runners"] |= dict.fromkeys(CLIS, world.config["runners"]["maker"])

    def newest():
        return (world.bob("status")["changes"] or [landed(world)])[-1]["id"]

    reader.meanings |= {
        r"\bID\b": newest,
        r"fix-ttl-expiry-3f2a": newest,
        r"(?<=--digest )D\b": lambda: world.bob("show", newest())["gate"]["digest"],
        r"(?<=_KEY=)\.\.\.|(?<=_TOKEN=)\.\.\.": "dummy-value",
        r"^make(?= )": "make --old-file=setup",
        # Tests do not run inside tests, but those that are named must be there.
        r"(?<=\.venv/bin/)pytest": "pytest --collect-only -q -p no:cacheprovider",
    }
    _SCENES.get(reader.page.path.stem, lambda _: world.register())(reader)


def shown(reader, language, containing):
    """The page's own example of a file."""
    return next(block.text for block in reader.page.blocks(*language.split()) if containing in block.text)


def shown_config(reader, containing):
    return YamlText("the example", shown(reader, "yaml", containing)).data


def needs(reader, program, package):
    require(shutil.which(program) is not None, program, f"sudo apt-get install {package}")
    tools_in(reader.programs, program)


class OneScript(Vendors):
    """One script answers, whichever model the CLI's alias stands for."""

    MODEL = "claude-sonnet-4-5"

    def reply_to(self, request):
        request.body["model"] = self.MODEL
        return super().reply_to(request)


@scene("README", "first-change", "onboarding")
def a_newcomer(reader):
    """A project with no config, and the real Claude Code, whose vendor is simulated on the loopback."""
    world = reader.world
    needs(reader, "openssl", "openssl")
    (reader.programs / "claude").symlink_to(pinned_cli("claude"))
    world.commit({"src/greeting.txt": "hi\n", "Makefile": ".PHONY: test\ntest:\n\tgrep h src/greeting.txt\n"})
    (reader.home / "my-project").symlink_to(world.repo)
    del world.env["BOBSLED_HOME"]
    world.home = reader.home / ".local/share/bobsled"
    (folder := world.root / "vendors").mkdir()
    vendors = reader.enter_context(OneScript(folder))
    world.env |= vendors.variables
    answers = {role: Answer(rule["output"]) for role, rule in fake_agent.DEFAULTS.items()}
    drafts = (answers[role] for role in ("capture_intent", "design_spec", "implementation_plan"))
    edit = Edit("src/greeting.txt", "hi", "hello")
    vendors.script(vendors.MODEL, *drafts, edit, answers["build"], answers["routine_review"])
    reader.instead["^bobsled runners login claude"] = lambda _: dummy_sign_in(world.home, "claude", "claude")


@scene("configuration")
def a_config_to_edit(reader):
    reader.world.register()
    reader.world.env["EDITOR"] = "sed -i s/gpt-5/gpt-5.5/"


@scene("recovery")
def only_the_checkout(reader):
    pass


@scene("audit")
def a_shallow_clone_with_history(reader):
    """Two releases, a branch that waits at its pr gate, a hotfix on request, and an SSH key."""
    world = reader.world.register()
    needs(reader, "ssh-keygen", "openssh-client")
    (reader.home / ".ssh").mkdir()
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", reader.home / ".ssh/id_ed25519"], check=True)
    world.git("config", "gpg.format", "ssh")
    world.git("config", "user.signingKey", str(reader.home / ".ssh/id_ed25519"))
    world.git("tag", "v1.4")
    landed(world)
    world.git("tag", "v1.5")
    world.commit_on("work", {"src/more.txt": "more\n"})
    waiting = world.wait(world.new("--branch", "work", "--author", "person"))
    world.git("branch", "my-branch", waiting["branch"])
    world.git("clone", "-q", "--bare", ".", str(origin := world.root / "origin.git"))
    world.git("remote", "add", "origin", str(origin))
    world.git("clone", "-q", "--depth=1", origin.as_uri(), str(shallow := world.root / "shallow"))
    reader.meanings |= {
        r"\bID\b": waiting["id"],
        r"^git(?= fetch)": f"git -C {shlex.quote(str(shallow))}",
        r"3f2a9c1": lambda: world.commit({"hotfix.txt": "now\n"}),
        r"bobsled-records/adopted/…": lambda: world.git("branch", "--list", "bobsled-records/adopted/*"),
    }


@scene("backups")
def a_ledger_to_back_up(reader):
    reader.world.register()
    needs(reader, "gh", "gh")
    needs(reader, "ssh-keygen", "openssh-client")
    reader.meanings["tests/stored/kept/NAME"] = reader.world.root / "fixture"


def latencies(reader):
    start = datetime.now(UTC) - timedelta(minutes=700)
    rows = "".join(f"{start + timedelta(minutes=n):%FT%T},{200 + n * 7 % 13 + 900 * (n == 650)}\n" for n in range(700))
    (file := reader.world.repo / "latency.csv").write_text(f"timestamp,value\n{rows}")
    return file, f"{start + timedelta(minutes=640):%FT%T}", f"{start + timedelta(minutes=660):%FT%T}"


@scene("bands")
def bands_and_a_series(reader):
    files = {".bobsled/bands.yaml": shown(reader, "yaml yml", "bands:")}
    reader.world.register(files, runbooks={"restart": {"command": ["true"]}})
    file, *window = latencies(reader)
    (labels := reader.world.root / "windows.json").write_text(json.dumps({file.name: [window]}))
    reader.meanings |= {r"NAB/labels/\S+": labels, "NAB/data": file.parent}


@scene("metrics")
def a_stored_metric(reader):
    (reader.world.register().repo / "latency.csv").write_text(shown(reader, "csv", "timestamp"))
    reader.world.bob("metrics", "import", "latency.csv", "--name", "latency_p95")


@scene("broker")
def a_command_runner(reader):
    needs(reader, "curl", "curl")

    def in_a_build(command):
        world, runner = reader.world, Path(__file__).with_name("curl_runner.py")
        agent = world.config["runners"]["maker"]
        world.config["runners"]["caller"] = agent | {"command": [agent["command"][0], str(runner), command]}
        world.config["routes"]["build"] = {"runner": "caller", "model": "any", "profile": "brokered"}
        change = world.register().blocked("empty_diff")
        assert "A project." in world.log(change)

    reader.instead[r'^curl "\$URL"'] = in_a_build


@scene("deploys")
def a_change_at_the_release_gate(reader):
    """One release is already out. A deploy that finds the file `cut-off` ends as ssh does when its connection drops."""
    world, config = reader.world, shown_config(reader, "runbooks:")
    world.git("config", "user.email", config["roles"]["release_manager"][0])
    world.env["DEPLOY_TOKEN"] = "dummy-value"
    scripts = {"deploy": "[ ! -e cut-off ] || exit 255", "is-live": "exit 2", "rollback": "true"}
    (world.repo / "ops").mkdir()
    for name in scripts:
        (world.repo / f"ops/{name}.sh").touch(0o755)
    released(world.register({f"ops/{name}.sh": f"#!/bin/sh\n{text}\n" for name, text in scripts.items()}, **config))
    landed(world)

    def an_uncertain_deploy():
        world.wait(world.approve(landed(world, {"cut-off": ""})), status=3)
        return next(
            effect["id"] for effect in world.bob("effects", "list")["effects"] if effect["state"] == "uncertain"
        )

    reader.meanings[r"\bEFFECT\b"] = an_uncertain_deploy


@scene("environments")
def emulated_aws(reader):
    """The pinned moto stands in for the one that the page's `setup` would download."""
    world, moto = reader.world.register(), ROOT / ".tools/moto/bin"

    def as_a_check(test):
        require(moto.exists(), "moto", "make test")
        config = shown_config(reader, "kind: aws")
        config["resources"]["cloud"]["command"] = str(moto / "moto_server")
        call = "\nfor name in [name for name in dir() if name.startswith('test_')]: globals()[name]()"
        world.env["PATH"] += f":{moto}"
        world.configure(**config | {"setup": [], "checks": {"test": ["python", "-c", test + call]}})
        world.bob("check")

    reader.instead["^import boto3"] = as_a_check


@scene("evals")
def a_history_to_mine(reader):
    world = reader.world
    with_fixes(world, "one")
    world.script(build={"sh": SOLVE, "cost": 0.25})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    dask = f"{shlex.quote(sys.executable)} -m dask"
    loopback = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    reader.meanings |= {
        r"^dask scheduler": f"{dask} scheduler {loopback} --port {port}",
        r"\bdask worker": f"BOBSLED_HOME=~/worker {dask} worker {loopback} --no-nanny --local-directory ~",
        r"tcp://scheduler:8786": f"tcp://127.0.0.1:{port}",
    }


@scene("evals-analysis")
def a_file_of_results(reader):
    pairs = (("codex,gpt-5-mini", 2, 0.1), ("claude,opus", 7, 1))
    rows = "".join(f"{pair},t{n},{n % every > 0},{cost}\n" for pair, every, cost in pairs for n in range(40))
    (reader.world.register().repo / "results.csv").write_text(f"runner,model,task,resolved,cost_usd\n{rows}")


@scene("promoting")
def results_that_bear_a_promotion(reader):
    world = reader.world
    world.config["routes"]["build"] = {"runner": "claude", "model": "claude-opus-4-5"}
    world.config["routes"]["security_review"] = {"runner": "critic", "model": "gemini-2.5-pro"}
    world.register()
    results.record(world, {"claude-opus-4-5": [True] * 100}, runner="claude")
    results.record(world, {"gpt-5-mini": [True] * 100}, runner="codex")
    reader.meanings[r"\bSUITE\b"] = "own"


@scene("github")
def a_protected_repository_with_an_issue(reader):
    """Merging and releasing refuse a simulated agent, so the scripted one is not declared as such."""
    world, config = reader.world, shown_config(reader, "landing: github")
    fake = reader.enter_context(FakeGitHub(world.root))
    as_if_live(world)
    world.env[config["github"]["credential_env"]] = TOKEN
    config["github"]["poll_seconds"] = 3600
    fake.protect(code_owners=True)
    fake.register(world, CODEOWNERS | {"dist/app.tar.gz": "An archive.\n"}, **config)
    issue = fake.open_issue("Greet people properly", "It says hi.")

    def a_merged_change():
        world.bob("trial", "maker")
        world.bob("grant", "merge", "release")
        change = world.reach("pr", world.bob("status")["changes"][-1])
        fake.approve(number(change))
        fake.check(number(change))
        return world.wait(change)["id"]

    reader.meanings |= {r"(?<=--issue )12": issue, r"\bID\b": a_merged_change}
