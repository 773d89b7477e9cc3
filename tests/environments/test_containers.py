"""The command lines for Docker, Podman and sbx. The engine that reads them here is simulated."""

import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

import pytest

from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from bobsled.environments.processes import end_recorded
from bobsled.environments.providers import require_available
from bobsled.errors import Refusal
from tests.environments.providers import StandIn
from tests.support.sites import Yard, is_running, unique_sleep, wait_until

DOCKER = Environment(execution="docker", image="example/dev:1")
SBX = Environment(execution="sbx", image="example/dev:1")


def values(argv: list[str], flag: str) -> list[str]:
    return [value for word, value in pairwise(argv) if word == flag]


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_a_container_has_the_runs_folders_and_limits_and_nothing_more(yard: Yard, engine: StandIn, name: str):
    yard.env["TOKEN"] = "not-in-argv"
    environment = DOCKER.but(engine=name, cpu=1.5, memory_mb=512, max_processes=100)
    outcome = yard.shell('echo "$TOKEN $FROM_IMAGE $PATH $HOME"', environment=environment)
    assert outcome == ("passed", "not-in-argv yes /usr/bin /bobsled/home\n")
    [argv] = engine.calls("run")
    wanted = {"--network": "none", "--cap-drop": "ALL", "--security-opt": "no-new-privileges", "--pull": "never"}
    wanted |= {"--cpus": "1.5", "--memory": "512m", "--memory-swap": "512m", "--pids-limit": "100"}
    wanted |= {"--log-driver": "none", "--user": f"{os.getuid()}:{os.getgid()}"}
    assert {flag: values(argv, flag) for flag in wanted} == {flag: [value] for flag, value in wanted.items()}
    others = {"--rm", "--interactive", "--read-only", "--name", "--tmpfs", "--env", "--mount", "--entrypoint"}
    assert {word for word in argv if word.startswith("--")} - {"--userns"} == {*wanted, *others}
    sources = [Path(mount.split(",")[1].removeprefix("source=")) for mount in values(argv, "--mount")]
    assert [source.name for source in sources] == ["workspace", "home", "objects", ".git"]
    assert all(source.is_relative_to(yard.data_home) for source in sources)
    assert "not-in-argv" not in (engine.folder / "calls").read_text()
    assert engine.calls("rm") == [["rm", "--force", *values(argv, "--name")]]


def test_no_limit_is_applied_unless_it_is_set(yard: Yard, engine: StandIn):
    yard.shell("true", environment=DOCKER)
    assert not {"--cpus", "--memory", "--pids-limit"} & set(engine.calls("run")[0])
    assert (DOCKER.labels, DOCKER.demand({}).cpu, DOCKER.demand({}).memory_mb) == ({}, 1, 2048)


def test_a_vm_is_made_without_a_network_and_removed(yard: Yard, engine: StandIn):
    assert yard.shell("true", environment=SBX.but(cpu=1.5, memory_mb=2048, workspace="clone"))[0] == "passed"
    [argv] = engine.calls("create")
    flags = ("--template", "--deny-network", "--cpus", "--memory")
    assert [values(argv, flag) for flag in flags] == [["example/dev:1"], ["**"], ["2"], ["2048m"]]
    paths = argv[argv.index("shell") + 1 :]
    assert (paths[0].endswith("/workspace"), paths[-1].endswith("/workspace/.git:ro")) == (True, True)
    assert engine.calls("rm") == [["rm", "--force", *values(argv, "--name")]]


def test_an_agent_reaches_the_broker_from_a_container(yard: Yard, engine: StandIn):
    source = Path(yard.script("done(call('run', argv=['sh', '-c', 'echo $FROM_IMAGE > made']))").command[-1])
    runner = Runner(kind="command", command=("python3", "-c", source.read_text()))
    result = yard.run(runner, environment=DOCKER, profile="brokered")
    assert (result.failure, yard.read(result, "made")) == (None, "yes\n")


def test_a_container_reaches_only_allowed_hosts(yard: Yard, engine: StandIn):
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        place = f"127.0.0.1:{server.server_port}"
        script = f"export no_proxy= NO_PROXY=; python3 -c \"import urllib.request as r; r.urlopen('http://{place}')\""
        logs = [yard.shell(script, environment=DOCKER.but(allow_hosts=hosts))[1] for hosts in ((), (place,))]
        server.shutdown()
    assert f"Refused a connection to {place}" in logs[0]
    assert "501: Unsupported method" in logs[1]


@pytest.mark.parametrize(
    ("environment", "verb", "said"),
    [(DOCKER, "info", "Start docker"), (DOCKER, "image", "docker pull example/dev:1"), (SBX, "ls", "sbx login")],
)
def test_an_engine_that_is_not_ready_gives_its_words_and_the_remedy(yard, engine: StandIn, environment, verb, said):
    engine.fail(verb, "it will not")
    with pytest.raises(Refusal, match=f"it will not.*{said}"):
        require_available(environment, yard.path)


@pytest.mark.parametrize(("environment", "verb"), [(DOCKER, "run"), (SBX, "create"), (SBX, "exec")])
def test_an_engines_failure_is_not_a_failed_check(yard: Yard, engine: StandIn, environment, verb: str):
    engine.fail(verb, "python3: executable file not found")
    with pytest.raises(Refusal, match="python3: executable file not found"):
        yard.shell("true", environment=environment)
    assert len(engine.calls("rm")) == 1


def test_a_command_dies_with_the_control_plane_and_recovery_removes_its_vm(yard: Yard, engine: StandIn):
    site, sleep = yard.site(environment=SBX), unique_sleep()
    script = f"""
import sys, threading
from bobsled.attempts.checks import Check, CheckRequest, Context, run_checks
from bobsled.attempts.runtime import Runtime
from bobsled.contracts.attempts import Site
request = CheckRequest(site=Site.model_validate_json(sys.argv[1]), checks={{"test": Check(run={sleep!r})}})
list(run_checks(request, Context(Runtime(b""), {{}}, {{}}, threading.Event())))
"""
    with subprocess.Popen([sys.executable, "-c", script, site.model_dump_json()]) as plane:
        try:
            wait_until(lambda: is_running(sleep))
        finally:
            plane.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_running(sleep))
    assert list(engine.folder.glob("bobsled-*"))
    end_recorded(next(Path(site.directory).rglob("family.json")))
    assert not list(engine.folder.glob("bobsled-*"))
