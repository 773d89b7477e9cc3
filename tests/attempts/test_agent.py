"""The `command` runner's contract, and supervision, in both executions."""

import json
import threading
import time
from pathlib import Path

import pytest

from bobsled.attempts.agent import run_agent, transcript_path
from bobsled.contracts.attempts import Usage
from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from tests.support.sites import NATIVE, Yard, events_of, is_running, unique_sleep, wait_until

everywhere = pytest.mark.parametrize("environment", [Environment(), NATIVE], ids=["sandbox", "native"])


@everywhere
def test_a_runner_gets_its_task_and_its_edits_are_harvested(yard: Yard, environment: Environment, monkeypatch):
    monkeypatch.setenv("INHERITED", "yes")
    yard.env["MODE"] = "test"
    result = yard.run(
        """
        pathlib.Path("task.json").write_text(json.dumps({**task, "env": dict(os.environ)}))
        print("plain words")
        emit(type="novel", size=3)
        emit(type="command", text="make")
        done(resolved_model="served", cost_usd=0.25, usage={"input_tokens": 7, "output_tokens": 2})
        """,
        environment=environment,
        change_id="fix-1",
        prompt="x" * 1_000_000,
    )
    assert (result.failure, result.output) == (None, {"summary": "done", "needs_paths": []})
    assert (result.resolved_models, result.model_source, result.cost_usd) == (("served",), "runner", 0.25)
    assert result.usage == Usage(input_tokens=7, output_tokens=2)
    task = json.loads(yard.read(result, "task.json"))
    assert (task["role"], task["model"], task["change_id"], task["session_id"]) == ("build", "asked-for", "fix-1", None)
    assert len(task["prompt"]) == 1_000_000
    assert "summary" in task["output_schema"]["properties"]
    assert (task["env"]["MODE"], task["env"]["BOBSLED_BASE"]) == ("test", yard.base)
    assert "INHERITED" not in task["env"]
    assert task["env"]["HOME"] != str(Path.home())
    seen = [(event.type, event.text) for event in events_of(result)]
    assert seen[1:4] == [("text", "plain words"), ("unknown", "novel"), ("command", "make")]


def test_what_a_runner_does_not_report_stays_unknown(yard: Yard):
    result = yard.run("done(resolved_model='<synthetic>', cost_usd=float('nan'))")
    assert result.output
    assert (result.resolved_models, result.model_source) == ((), "unreported")
    assert (result.cost_usd, result.usage) == (None, Usage())


def test_a_question_is_continued_with_the_same_home_and_a_fresh_workspace(yard: Yard):
    first = yard.request("sh('echo kept > ~/memory; touch stray'); emit(type='result', output={'question': 'Which?'})")
    asked = run_agent(first, yard.context)
    assert asked.output == {"question": "Which?"}
    assert asked.session_id
    script = "done(open(os.path.expanduser('~/memory')).read() + task['session_id'])"
    answered = yard.run(script, directory=first.site.directory, session_id=asked.session_id)
    assert answered.output["summary"] == f"kept\n{asked.session_id}"
    assert answered.session_id == asked.session_id
    assert yard.diff(answered) == {}


@pytest.mark.parametrize(
    ("script", "kind", "said"),
    [
        ("pass", "runner_error", "sign in"),
        ("emit(type='text', text='hm'); sys.exit('out of memory')", "runner_error", "out of memory"),
        ("emit(type='text', text='hm')", "incomplete_output", "before giving a result"),
        ("""print('{"type": "result", "output": {"summ', end='')""", "incomplete_output", "middle of a line"),
        ("emit(type='result', output={'verdict': 'approve'})", "invalid_output", "summary: Field required"),
        ("emit(type='result', output='fine', permission_denials=['Bash ls'])", "denied", "Bash ls"),
        ("done(is_error=True, api_error_status=429, result='Slow down')", "quota", "Slow down"),
        ("done(is_error=True, api_error_status=403, result='No')", "login", "403"),
        ("done(is_error=True, api_error_status=529)", "overload", "resume later"),
        ("print('[' * 100000); print('{\"a\":' * 500 + '1' + '}' * 500)", "incomplete_output", "before giving"),
    ],
)
def test_bad_output_is_a_typed_failure(yard: Yard, script: str, kind: str, said: str):
    result = yard.run(script)
    assert result.output is None
    assert result.failure.kind == kind
    assert said in result.failure.message


def test_a_five_megabyte_line_with_no_newline_parses(yard: Yard):
    result = yard.run("sys.stdout.write(json.dumps({'type': 'result', 'output': {'summary': 'é' * 1_000_000}}))")
    assert result.output["summary"] == "é" * 1_000_000


def test_half_a_surrogate_pair_does_not_break_the_record(yard: Yard):
    result = yard.run(r"emit(type='text', text='a\ud83d'); done('b\ud83d')")
    assert result.output["summary"].startswith("b")
    assert result.model_dump_json()


@everywhere
def test_a_result_followed_by_a_hang_is_kept_and_no_child_is_left(yard: Yard, environment: Environment):
    detached, bare = unique_sleep(), unique_sleep()
    script = f"sh('setsid {detached} & env -i {bare} &'); done(); time.sleep(100)"
    started = time.monotonic()
    result = yard.run(script, environment=environment)
    assert result.output
    assert time.monotonic() - started < 15
    assert not is_running(detached)
    assert not is_running(bare)


@everywhere
def test_a_child_that_holds_the_output_open_does_not_delay_the_end(yard: Yard, environment: Environment):
    sleep = unique_sleep()
    result = yard.run(f"sh('setsid {sleep} &'); time.sleep(0.1)", environment=environment)
    assert result.failure.kind == "runner_error"
    assert not is_running(sleep)


def test_silence_ends_the_run_and_the_failure_quotes_the_prompt(yard: Yard):
    script = "sh('touch new'); print('Trust this folder? [y/N]', end='', flush=True); time.sleep(100)"
    result = yard.run(script, idle_seconds=1.5)
    assert result.failure.kind == "idle"
    assert "Trust this folder? [y/N]" in result.failure.message
    assert yard.diff(result) == {"new": "A"}


def test_a_talkative_runner_still_meets_the_time_limit(yard: Yard):
    result = yard.run("while True: emit(type='text', text='on'); time.sleep(0.05)", timeout_seconds=2, idle_seconds=1.5)
    assert result.failure.kind == "timeout"
    assert any(event.text == "on" for event in events_of(result))


@everywhere
def test_cancel_is_prompt_and_keeps_the_edits(yard: Yard, environment: Environment):
    request = yard.request("sh('touch new'); emit(type='text', text='live'); time.sleep(100)", environment=environment)
    transcript, cancelled_at = transcript_path(Path(request.site.directory)), []

    def cancel_once_live() -> None:
        wait_until(lambda: transcript.exists() and '"live"' in transcript.read_text())
        cancelled_at.append(time.monotonic())
        yard.cancel.set()

    threading.Thread(target=cancel_once_live).start()
    result = run_agent(request, yard.context)
    assert time.monotonic() - cancelled_at[0] < 2
    assert result.failure.kind == "cancelled"
    assert yard.diff(result) == {"new": "A"}


def test_a_read_only_run_has_no_set_up_and_cannot_write(yard: Yard):
    script = "done(str([os.access(path, os.W_OK) for path in ('.', 'hello.txt', '.git', os.environ['HOME'])]))"
    result = yard.run(script, profile="read_only", setup=(("false",),))
    assert result.output["summary"] == "[False, False, False, True]"
    assert result.harvest is None


def test_failed_set_up_stops_the_run_unless_the_agent_is_to_repair_it(yard: Yard):
    setup = (("sh", "-c", "echo no such $((6 * 7)); exit 3"),)
    stopped = yard.run("sh('touch ran'); done()", setup=setup)
    assert stopped.failure.kind == "setup"
    assert "no such 42" in stopped.failure.message
    assert yard.diff(stopped) == {}
    told = yard.run("done(task['prompt'])", setup=setup, setup_must_pass=False)
    assert "no such 42" in told.output["summary"]


def test_a_secret_reaches_only_its_runner_and_no_file(yard: Yard):
    yard.secrets |= {"OWN_KEY": 'dummy"own-key', "OTHER_KEY": "dummy-other-key"}
    runner = yard.script("""
        key = os.environ["OWN_KEY"]
        for piece in (key[:6], key[6:] + "\\n"):
            sys.stderr.write(piece); sys.stderr.flush(); time.sleep(0.05)
        emit(type="tool", text=key, data={key: [key]})
        done(f"{key} {os.environ.get('OTHER_KEY')}", session_id=key)
    """).but(credential_env="OWN_KEY")
    result = yard.run(runner, setup=(("sh", "-c", 'test -z "$OWN_KEY"'),))
    assert result.output["summary"].startswith("[redacted:OWN_KEY:")
    assert result.output["summary"].endswith("] None")
    assert not [file for file in yard.data_home.rglob("*") if file.is_file() and b"own-key" in file.read_bytes()]


@pytest.mark.parametrize(
    ("changes", "kind", "said"),
    [
        ({"commit": "1" * 40}, "environment", "read-tree"),
        ({"runner": Runner(kind="command", command=("no-such-agent",))}, "environment", "not on PATH"),
        ({"runner": Runner(kind="command", command=("./missing",))}, "environment", "could not be started"),
        ({"runner": Runner(kind="command", command=("true",), credential_env="UNSET")}, "login", "UNSET"),
    ],
)
def test_what_cannot_start_is_a_typed_failure(yard: Yard, changes: dict, kind: str, said: str):
    result = yard.run(**{"runner": "done()", **changes})
    assert result.failure.kind == kind
    assert said in result.failure.message
    assert result.harvest is None or yard.diff(result) == {}
