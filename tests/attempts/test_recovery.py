"""What is left of a run after `kill -9` of the process that supervised it."""

import subprocess
import sys
from pathlib import Path

import pytest

from bobsled.attempts.agent import begin_run, collect_agent, run_agent, transcript_path
from bobsled.attempts.site import SiteFolder, remove_site
from bobsled.contracts.attempts import AgentRequest
from bobsled.contracts.environments import Environment
from tests.support.sites import NATIVE, Yard, events_of, is_running, unique_sleep, wait_until

_SUPERVISOR = """
import sys, threading
from bobsled.attempts.agent import run_agent
from bobsled.attempts.runtime import Context, Runtime
from bobsled.contracts.attempts import AgentRequest
context = Context(Runtime(b"key"), {}, {"OWN_KEY": "dummy-own-key"}, threading.Event())
run_agent(AgentRequest.model_validate_json(sys.argv[1]), context)
"""


def crash(request: AgentRequest, once_logged: str) -> Path:
    directory = Path(request.site.directory)
    log = SiteFolder(directory).raw_log
    with subprocess.Popen([sys.executable, "-c", _SUPERVISOR, request.model_dump_json()]) as supervisor:
        try:
            wait_until(lambda: log.exists() and once_logged in log.read_text())
        finally:
            supervisor.kill()
    return directory


@pytest.mark.parametrize("environment", [Environment(), NATIVE], ids=["sandbox", "native"])
def test_an_interrupted_run_keeps_its_edits_and_session(yard: Yard, environment: Environment):
    sleep = unique_sleep()
    script = f"emit(type='text', text='begun', session_id='s1'); sh('touch new; setsid {sleep} & echo ready; wait')"
    directory = crash(yard.request(script, environment=environment), "ready")
    if environment == NATIVE:
        wait_until(lambda: is_running(sleep))
    else:
        wait_until(lambda: not is_running(sleep))
    result = collect_agent(directory)
    assert not is_running(sleep)
    assert (result.failure.kind, result.session_id) == ("interrupted", "s1")
    assert yard.diff(result) == {"new": "A"}
    assert "begun" in [event.text for event in events_of(result)]
    assert collect_agent(directory) == result


def test_a_result_that_was_printed_is_collected(yard: Yard):
    directory = crash(yard.request("sh('touch new'); done('whole', resolved_model='m'); time.sleep(100)"), "whole")
    result = collect_agent(directory)
    assert (result.output["summary"], result.resolved_models) == ("whole", ("m",))
    assert yard.diff(result) == {"new": "A"}


@pytest.mark.parametrize(
    ("secrets", "said"), [({"OWN_KEY": "dummy-own-key"}, "new: it holds"), (None, "could not be searched")]
)
def test_a_crash_does_not_let_a_secret_through(yard: Yard, secrets: dict[str, str] | None, said: str):
    runner = yard.script("sh('echo $OWN_KEY > new; echo ready; sleep 100')").but(credential_env="OWN_KEY")
    [refusal] = collect_agent(crash(yard.request(runner), "ready"), secrets).harvest.refused
    assert said in refusal


def test_a_runner_that_reads_to_the_end_does_not_wait_for_the_supervisors_input(yard: Yard):
    request = yard.request("sys.stdin.read(); done()")
    argv = [sys.executable, "-c", _SUPERVISOR, request.model_dump_json()]
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as supervisor:
        assert supervisor.wait(30) == 0
    assert collect_agent(Path(request.site.directory)).output


def test_a_crash_ends_the_brokers_command_too(yard: Yard):
    sleep = unique_sleep()
    script = f"""
        import threading
        threading.Thread(target=lambda: call("run", argv=["sh", "-c", "touch new; {sleep}"])).start()
        while not os.path.exists("new"): time.sleep(0.02)
        time.sleep(0.2); print("ready", flush=True)
    """
    directory = crash(yard.request(script, profile="brokered", environment=NATIVE), "ready")
    wait_until(lambda: is_running(sleep))
    assert yard.diff(collect_agent(directory)) == {"new": "A"}
    assert not is_running(sleep)


def test_a_half_made_workspace_is_never_harvested(yard: Yard):
    request = yard.request("done()", setup=(("sh", "-c", "rm hello.txt; echo $((6 * 7))nd; sleep 100"),))
    result = collect_agent(crash(request, "42nd"))
    assert (result.failure.kind, result.harvest) == ("interrupted", None)


def test_a_missing_folder_is_an_interruption(tmp_path: Path):
    result = collect_agent(tmp_path / "absent")
    assert (result.failure.kind, result.harvest, result.transcript) == ("interrupted", None, None)


def test_an_earlier_result_is_never_taken_for_a_new_runs(yard: Yard):
    request = yard.request("sh('touch new'); done()")
    directory = Path(request.site.directory)
    assert run_agent(request, yard.context) == collect_agent(directory)
    begin_run(directory)
    assert not transcript_path(directory).exists()
    result = collect_agent(directory)
    assert (result.failure.kind, result.harvest) == ("interrupted", None)


def test_removal_copes_with_whatever_was_left_and_follows_no_link(yard: Yard, tmp_path: Path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "precious").touch()
    request = yard.request(f"""
        sh("cd; ln -s {outside} link; mkdir -p a/b; touch a/b/c; chmod 0 a/b a")
        os.chdir(os.environ["HOME"])
        for _ in range(1500): os.mkdir("deep"); os.chdir("deep")
        done()
    """)
    assert run_agent(request, yard.context).output
    for _ in range(2):
        remove_site(Path(request.site.directory))
    assert not Path(request.site.directory).exists()
    assert (outside / "precious").exists()
