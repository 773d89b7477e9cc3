"""Test resources, against the real redis-server and moto."""

import shutil
import socket
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from bobsled.contracts.config import Config
from bobsled.contracts.environments import Environment, Resource
from bobsled.environments.execution import free_port
from bobsled.environments.providers import require_available
from bobsled.errors import InvalidInput, Refusal
from bobsled.project.config_file import ConfigFile
from tests.environments.providers import TOOLS
from tests.support.programs import require
from tests.support.sites import NATIVE, Yard, is_running, unique_sleep

SANDBOX = Environment()
BROKEN = Resource(kind="service", port=7000, command="sh -c 'echo no licence; exit 4'")


def using(environment: Environment = SANDBOX, **resources: Resource) -> dict:
    return {"environment": environment.but(test_resources=tuple(resources)), "resources": resources}


@pytest.fixture
def redis() -> Resource:
    require(shutil.which("redis-server") is not None, "redis-server", "sudo apt-get install redis-server")
    return Resource(kind="service", port=6379, command="redis-server", ready="redis-cli ping", env={"DB": "redis:"})


def test_each_check_gets_a_new_redis_and_set_up_gets_none(yard: Yard, redis: Resource):
    count = ["sh", "-ec", 'echo "$DB" "$(redis-cli incr runs)"; redis-cli save; git status --porcelain']
    results = yard.checks({"one": count, "two": count}, setup=(("sh", "-c", "! redis-cli ping"),), **using(db=redis))
    assert [Path(result.log).read_text() for result in results] == ["redis: 1\nOK\n"] * 2


def test_an_agent_and_the_brokers_commands_have_it(yard: Yard, redis: Resource):
    own = yard.run("done(subprocess.getoutput('redis-cli ping'))", **using(db=redis))
    assert own.output["summary"] == "PONG"
    script = "done(str(subprocess.call(['redis-cli', 'ping'])) + call('run', argv=['redis-cli', 'ping']))"
    brokered = yard.run(script, profile="brokered", **using(db=redis))
    assert brokered.output["summary"].startswith("1")
    assert "PONG" in brokered.output["summary"]


def test_aws_is_emulated_and_real_keys_are_set_aside(yard: Yard):
    require((TOOLS / "moto/bin/moto_server").exists(), "moto", "make test")
    yard.path, yard.env["AWS_ACCESS_KEY_ID"] = f"{TOOLS}/moto/bin:{yard.path}", "from-the-config"
    script = """
import boto3, os
s3 = boto3.client("s3")
s3.create_bucket(Bucket="invoices"); s3.put_object(Bucket="invoices", Key="1", Body=b"paid")
print(s3.get_object(Bucket="invoices", Key="1")["Body"].read(), os.environ["AWS_ACCESS_KEY_ID"])
"""
    [result] = yard.checks({"test": ["python", "-c", script]}, **using(aws=Resource(kind="aws")))
    assert Path(result.log).read_text() == "[bobsled] AWS is emulated, by moto.\nb'paid' emulated\n"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, r"db did not come up: `sh .*` exited with 4. Its output ends:\nno licence"),
        ({"command": ("no-such-server",)}, "no-such-server: No such file"),
        ({"prepare": (("false",),)}, "`false` exited with 1"),
        ({"command": ("sleep", "30"), "ready_seconds": 0.1}, "nothing listens on its port"),
    ],
)
def test_a_resource_that_does_not_come_up_fails_no_check(yard: Yard, changes: dict, said: str):
    with pytest.raises(Refusal, match=said) as refusal:
        yard.shell("true", **using(db=BROKEN.but(**changes)))
    assert refusal.value.code == "environment"


def test_an_open_port_is_not_enough_when_there_is_a_readiness_check(yard: Yard, redis: Resource):
    with pytest.raises(Refusal, match="`ready` command does not pass"):
        yard.shell("true", **using(db=redis.but(ready=("false",), ready_seconds=1.5)))


@pytest.mark.parametrize(
    ("script", "profile"), [("done()", "isolated"), ("call('run', argv=['true']); done()", "brokered")]
)
def test_nor_is_it_the_agents_failure(yard: Yard, script: str, profile: str):
    failure = yard.run(script, profile=profile, **using(db=BROKEN)).failure
    assert (failure.kind, "no licence" in failure.message) == ("environment", True)


def test_a_read_only_role_starts_none(yard: Yard):
    assert yard.run("done()", profile="read_only", **using(db=BROKEN)).failure is None


def test_a_command_keeps_its_own_outcome(yard: Yard):
    forged = ["sh", "-c", "echo The test resource web did not come up; exit 1"]
    checks = {"forged": forged, "missing": ["no-such-program"], "lost": {"run": "true", "cwd": "nowhere"}}
    results = yard.checks(checks, **using(web=Resource(kind="port", port=8080)))
    assert [result.outcome for result in results] == ["failed", "unavailable", "unavailable"]


def test_on_a_shared_loopback_a_port_is_exclusive_and_must_be_free(yard: Yard):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        web = Resource(kind="port", port=theirs.getsockname()[1])
        with pytest.raises(Refusal, match=f"port {web.port} cannot be had"):
            yard.shell("true", **using(NATIVE, web=web))
        assert yard.shell("true", **using(web=web)) == ("passed", "")
    demands = [using(each, web=web)["environment"].demand({"web": web}).exclusive for each in (NATIVE, SANDBOX)]
    assert demands == [{f"port:{web.port}"}, set()]


def test_a_service_from_the_workspace_ends_with_its_command(yard: Yard):
    sleep, port = unique_sleep(), free_port()
    serve = f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); time.sleep(60)"
    yard.commit({"bin/serve": ("100755", f'#!/bin/sh\n{sleep} &\nexec python3 -c "{serve}"\n')})
    assert yard.shell("true", **using(NATIVE, api=Resource(kind="service", port=port, command="bin/serve")))[1] == ""
    assert not is_running(sleep)


@pytest.mark.parametrize(
    ("environment", "said"),
    [
        (Environment(test_resources="Db"), "no test resource named Db.*one of: db, twin"),
        (Environment(test_resources=("db", "twin")), "twin and db both use port 7000"),
        (Environment(test_resources="db", allow_hosts="localhost:7000"), "db and an allowed host"),
    ],
)
def test_what_cannot_be_provided_blocks(environment: Environment, said: str):
    with pytest.raises(Refusal, match=said):
        require_available(environment, "", {"db": BROKEN, "twin": BROKEN})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("resources: {db: {kind: mysql}}", "'port', 'service' or 'aws'"),
        ("resources: {db: {kind: service, port: 5432}}", "needs `command`"),
        ("resources: {web: {kind: port, port: 8080, command: serve}}", "`command` means nothing"),
        ("resources: {web: {kind: port, port: 80}}", "1024"),
        ("environments: {default: {image: python}}", "does not use `image`"),
        ("environments: {default: {engine: podman}}", "does not use `engine: podman`"),
        ("environments: {default: {execution: docker, image: --privileged}}", "image"),
        ("environments: {default: {execution: docker, image: dev, readable: /opt/x}}", "in the image"),
        ("environments: {default: {execution: openhands, url: 'http://127.0.0.1:1'}}", "needs `key_file`"),
        ("environments: {default: {memory_mb: 4}}", "64"),
    ],
)
def test_a_setting_that_would_be_ignored_or_misread_is_an_error(text: str, said: str):
    with pytest.raises(InvalidInput, match=said):
        ConfigFile(text.encode()).load({})


def test_a_port_that_is_held_only_on_the_ipv6_loopback_is_not_free(yard: Yard):
    try:
        theirs = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("This machine has no IPv6 loopback.")
    with theirs, pytest.raises(Refusal, match="cannot be had"):
        yard.shell("true", **using(NATIVE, web=Resource(kind="port", port=theirs.getsockname()[1])))


def test_names_and_commands_are_read_as_they_were_meant():
    text = """
environments:
  default:
    exclusive_resources: GPU, test-rig
resources:
  db:
    kind: service
    port: 7000
    command: serve\N{NO-BREAK SPACE}--name 'a\N{NO-BREAK SPACE}b' c#d
"""
    config = Config.model_validate(YAML(typ="safe").load(text))
    assert config.environment().demand({}).exclusive == {"gpu", "test-rig"}
    assert config.resources["db"].command == ("serve", "--name", "a\N{NO-BREAK SPACE}b", "c#d")
