"""Environments through the real CLI and control plane. The agent is scripted, and the container engine simulated."""

import json
import shutil

from tests.environments.providers import StandIn
from tests.support.world import World, until


def test_a_provider_blocks_until_a_real_trial_of_its_settings_has_passed(world: World):
    engine = StandIn(world.root / "engine")
    world.env["PATH"] = f"{engine.folder}:{world.env['PATH']}"
    box = {"execution": "docker", "image": "dev"}
    world.register(environments={"default": box})
    assert "Run `bobsled trial`" in world.error("check", status=3)["message"]

    runner = next(iter(world.config["runners"]))
    suite = world.bob("trial", runner, status=1)["conformance"]
    assert (suite["passed"], suite["simulated"]) == (True, True)
    assert "Run `bobsled trial`" in world.error("new", "Say hello", status=3)["message"]

    assert "The environment default (docker): passed" in world.run("trial").stdout
    world.bob("stop")
    world.configure(checks={"test": ["sh", "-c", 'test "$FROM_IMAGE"']})
    world.bob("check")

    engine.fail("run", "the daemon has gone")
    assert not world.bob("trial", status=1)["passed"]
    assert "Run `bobsled trial`" in world.error("check", status=3)["message"]


def test_a_change_shows_its_limits_and_what_was_emulated(world: World):
    # The label is under test here, and moto itself in test_resources.py.
    listen = "import socket, sys, time; s = socket.create_server(('127.0.0.1', int(sys.argv[-1]))); time.sleep(99)"
    aws = {"kind": "aws", "command": [shutil.which("python3", path="/usr/bin"), "-ISc", listen]}
    default = {"test_resources": ["cloud"], "memory_mb": 1024}
    world.register(resources={"cloud": aws}, environments={"default": default, "big": {"cpu": 2}})
    change = world.reach("pr", world.new("--quick"))
    assert [receipt["emulated"] for receipt in change["receipts"] if receipt["kind"] == "check"] == [["aws"]]
    assert (change["controls"]["memory_limit"], "cpu_limit" in change["controls"]) == ("advisory", False)
    assert "[emulated aws]" in world.run("evidence", change["id"]).stdout
    assert "Use: default, big" in world.error("trial", "--environment", "bog", status=2)["message"]

    world.configure(resources={})
    assert "no test resource named cloud" in world.error("new", "Another", status=3)["message"]


def test_a_metrics_command_waits_for_the_trial_too(world: World):
    world.env["PATH"] = f"{StandIn(world.root / 'engine').folder}:{world.env['PATH']}"
    box = {"execution": "docker", "image": "dev"}
    world.register(environments={"default": box}, metrics={"errors": {"command": ["echo", "3"]}})
    assert "bobsled trial" in world.run("metrics", "poll", "--json").stdout


def test_a_resources_secret_stays_in_memory_and_is_searched_for_after_a_crash(world: World):
    secret = "a-database-password"
    db = {"kind": "port", "port": 5432, "env": {"PGPASSWORD": "${DB_PASSWORD}"}}
    world.env["DB_PASSWORD"] = secret
    world.register(redact=["DB_PASSWORD"], resources={"db": db}, environments={"default": {"test_resources": "db"}})
    world.script(build={"sh": "echo $PGPASSWORD > src/greeting.txt; touch began; sleep 60"})
    world.approve(world.reach("plan", world.new("--quick")))
    until(lambda: [*world.home.glob("work/*/run/workspace/began")])
    world.crash()
    holders = [path.name for path in world.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert holders == ["greeting.txt"]
    [request] = world.home.glob("work/*/run/request.json")
    assert json.loads(request.read_text())["secrets_given"] == ["DB_PASSWORD"]
