"""The control plane: one per folder, killed, restarted and replaced."""

import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import bobsled
from bobsled.client.protocol import socket_address
from tests.support.world import BOBSLED, roles, until

SLOW = {"sh": "echo once >> src/calls.txt; echo new > src/untracked.txt; sleep 300"}
NATIVE = {"default": {"execution": "native", "allow_native": True}}


def mid_build(world, **config):
    world.script(build=SLOW)
    change = world.approve(world.register(**config).reach("plan"))
    until(lambda: list(world.home.glob("work/*/run/workspace/src/untracked.txt")))
    return change, world.planes()[0].children(recursive=True)


def all_ended(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


@pytest.mark.parametrize("environments", [{}, NATIVE], ids=["sandbox", "native"])
def test_kill_9_mid_build_repeats_no_call_and_loses_no_edit(world, environments):
    (temporary := world.root / "tmp").mkdir()
    world.env["TMPDIR"], world.cold = str(temporary), True
    change, children = mid_build(world, environments=environments)
    assert world.planes()[0].environ()["TMPDIR"] == str(temporary)
    world.crash()
    shutil.rmtree(temporary)
    temporary.mkdir()
    change = world.wait(change, status=3)
    assert (change["blocked"]["reason"], roles(change).count("build")) == ("interrupted", 1)
    until(lambda: all_ended(children))
    world.script(build={"sh": "true"})
    world.bob("resume", change["id"])
    assert world.reach(None, change)["state"] == "completed"
    assert (world.repo / "src/calls.txt").read_text() + (world.repo / "src/untracked.txt").read_text() == "once\nnew\n"
    assert world.bob("ledger", "rebuild")["identical"]
    until(lambda: not list(world.home.glob("work/*")))


def test_kill_9_during_a_check_runs_it_again(world):
    change = world.approve(world.register(checks={"test": "sh -c 'touch begun; sleep 2'"}).reach("plan"))
    until(lambda: list(world.home.glob("work/check-*/run/workspace/begun")))
    world.crash()
    change = world.reach("pr", change)
    assert (roles(change).count("build"), change["checks"]) == (1, {"test": "passed"})


@pytest.mark.parametrize("moment", ["before", "after"])
def test_kill_9_around_the_landing_lands_once(world, moment):
    # git itself kills its parent, the control plane, on either side of moving the target.
    shim = world.root / "bin/git"
    shim.parent.mkdir()
    real, armed = shutil.which("git"), world.root / "armed"
    act = f'{real} "$@"; ' * (moment == "after")
    strike = f"rm {armed} 2>/dev/null && {{ {act}kill -9 $PPID; exit; }}"
    shim.write_text(f'#!/bin/sh\ncase "$*" in *--ff-only*) {strike};; esac\nexec {real} "$@"\n')
    shim.chmod(0o755)
    world.env["PATH"] = f"{shim.parent}:{world.env['PATH']}"
    change = world.register().reach("pr")
    armed.touch()
    assert (
        world.error("approve", change["id"], "--digest", change["gate"]["digest"], status=1)["code"] == "control_plane"
    )
    change = world.wait(change)
    assert (change["state"], len(change["approvals"])) == ("completed", 4)
    assert world.git("rev-list", "--merges", "main") == change["landed_commit"]


def test_cancel_ends_the_agent_and_keeps_its_work_under_a_ref(world):
    change, children = mid_build(world)
    change = world.bob("cancel", change["id"])
    assert (change["state"], change["attempts"][-1]["outcome"]) == ("cancelled", "cancelled")
    assert all_ended(children)
    until(lambda: not list(world.home.glob("work/*")))
    assert (
        world.git("show", f"refs/bobsled/saved/{change['id']}/{change['attempts'][-1]['id']}:src/untracked.txt")
        == "new"
    )


def test_cancel_keeps_the_branchs_commit_the_agents_own_and_an_untracked_file(world):
    commits = "echo mine > src/committed.txt; git add src; git commit -qm Mine && echo new > src/untracked.txt"
    world.script(build=[{}, {"when": "Go on", "sh": f"{commits}; sleep 300"}])
    change = world.register().reach("pr")
    built = world.git("log", "-1", "--format=%H", change["branch"], "--", "src")
    world.rework(change, "Go on")
    until(lambda: list(world.home.glob("work/*/run/workspace/src/untracked.txt")))
    saved = f"refs/bobsled/saved/{change['id']}/{world.bob('cancel', change['id'])['attempts'][-1]['id']}"
    until(lambda: not list(world.home.glob("work/*")))
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")
    world.git("merge-base", "--is-ancestor", built, change["branch"])
    texts = [world.git("show", f"{saved}:src/{name}.txt") for name in ("greeting", "committed", "untracked")]
    assert texts == ["hello", "mine", "new"]


def test_an_edit_takes_the_lease_from_a_running_agent(world):
    change, children = mid_build(world)
    change = world.bob("edit", change["id"], "spec", "--file", "-", stdin="Something else.")
    until(lambda: all_ended(children) and world.bob("show", change["id"])["attempts"][-1]["ended_at"])
    assert world.bob("show", change["id"])["gate"]["digest"] == change["gate"]["digest"]
    assert world.bob("diff", change["id"])["paths"] == []


def test_stop_interrupts_agents_and_says_which(world):
    change, children = mid_build(world)
    assert world.bob("stop") == {"stopped": True, "interrupted": [change["id"]]}
    assert all_ended(children)
    assert not world.bob("stop")["stopped"]
    assert "edits are kept" in world.blocked("interrupted", change)["blocked"]["message"]


def test_a_secret_is_gone_after_a_restart_and_a_plain_variable_is_not(world):
    given = {"AGENT_KEY": "dummy-key-1234", "MODEL": "gpt-5"}
    world.env |= given
    runners = world.config["runners"] | {"maker": world.config["runners"]["maker"] | {"credential_env": "AGENT_KEY"}}
    change = world.register(runners=runners, routes={"default": {"runner": "maker", "model": "${MODEL}"}}).reach(
        "intent"
    )
    for name in given:
        del world.env[name]
    world.crash()
    assert "AGENT_KEY" in world.blocked("login", change)["blocked"]["message"]
    world.bob("resume", change["id"])
    world.blocked("login", change)
    world.bob("resume", change["id"], env={"AGENT_KEY": "dummy-key-1234"})
    assert world.reach("spec", change)["attempts"][-1]["model"] == "gpt-5"


def test_ten_racing_commands_start_one_control_plane(world):
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: world.bob("repo", "list"), range(10)))
    assert answers == [{"repositories": []}] * 10
    assert len(world.planes()) == 1
    assert (world.home / "control.sock").stat().st_mode & 0o777 == 0o600
    assert world.error("serve", status=3)["code"] == "already_running"


def test_an_upgrade_replaces_the_control_plane_but_not_under_a_running_agent(world):
    newer = world.root / "newer"
    shutil.copytree(Path(bobsled.__file__).parent, newer / "bobsled")
    init = newer / "bobsled/__init__.py"
    init.write_text(init.read_text().replace(bobsled.__version__, "99.0.0"))
    change = world.register().reach("pr")
    world.script(build={"sh": "sleep 3; echo hey > src/greeting.txt"})
    world.rework(change, "Again.")
    (old,) = world.planes()
    world.env["PYTHONPATH"] = str(newer)
    assert world.bob("status")["changes"][0]["state"] == "building"
    assert world.planes() == [old]
    change = world.reach("pr", change)
    until(lambda: world.bob("status") and old not in world.planes())
    change = world.reach("pr", change)
    assert {attempt["outcome"] for attempt in change["attempts"]} == {"succeeded"}
    assert change["receipts"][-1]["binding"]["version"] == "99.0.0"


def test_serve_runs_in_the_foreground_in_a_deep_folder(world):
    world.env["BOBSLED_HOME"] = str(deep := world.root / ("deep" * 40))
    with subprocess.Popen([BOBSLED, "serve", "--json"], env=world.env, stdout=subprocess.PIPE) as server:
        try:
            until((deep / "control.sock").exists)
            assert world.bob("repo", "list") == {"repositories": []}
            world.bob("stop")
            assert json.loads(server.communicate(timeout=30)[0])["stopped"]
        finally:
            server.kill()
    assert server.returncode == 0


def test_the_control_plane_ends_when_its_folder_is_deleted(world):
    world.bob("repo", "list")
    shutil.rmtree(world.home)
    until(lambda: not world.planes())


def test_commands_on_the_hot_path_load_no_heavy_library(world):
    world.register()
    script = "import sys; from bobsled.cli.main import _run; _run(); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "status", "--json"],
        env=world.env,
        cwd=world.repo,
        capture_output=True,
        text=True,
    )
    loaded = set(done.stdout.split(os.linesep)[1].split())
    assert "click" in loaded
    assert not loaded & {"pydantic", "duckdb", "rich", "aiohttp", "pandas", "asyncio"}


def test_a_client_that_is_ended_while_asking_leaves_no_fault_in_the_log(world):
    world.register()
    with socket_address(world.home) as address, socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        client.sendall(b"POST /v1/status HTTP/1.1\r\nHost: bobsled\r\nContent-Length: 2\r\n\r\n")
        world.bob("status")
    assert (world.bob("status")["changes"], "Traceback" in world.plane_log()) == ([], False)
