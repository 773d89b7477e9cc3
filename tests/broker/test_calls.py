"""The broker's tools, called over MCP by a `command` runner in the real sandbox."""

import json
import threading
import time
from pathlib import Path

import pytest

from bobsled.attempts.agent import run_agent
from bobsled.contracts.attempts import Action, AgentResult
from bobsled.contracts.base import digest_bytes
from bobsled.contracts.environments import Environment
from tests.support.sites import NATIVE, Yard, events_of, is_running, unique_sleep, wait_until


def calling(yard: Yard, *calls: tuple[str, dict[str, object]], **changes: object) -> tuple[AgentResult, list[str]]:
    script = f"done(json.dumps([call(tool, **given) for tool, given in {calls!r}]))"
    result = yard.run(script, **{"profile": "brokered", **changes})
    assert result.output, result.failure
    return result, json.loads(result.output["summary"])


def shell(script: str, **more: object) -> tuple[str, dict[str, object]]:
    return "run", {"argv": ["sh", "-c", script], **more}


@pytest.mark.parametrize("environment", [Environment(), NATIVE], ids=["sandbox", "native"])
def test_each_tool_works_and_is_recorded(yard: Yard, environment: Environment):
    yard.commit({"bin/tool": ("100755", "one\r\ntwo\r\nthree\r\n")})
    result, said = calling(
        yard,
        ("read", {"path": "bin/tool", "first_line": 2, "lines": 1}),
        ("write", {"path": "new/deep/a.txt", "content": "needle\n"}),
        ("patch", {"path": "bin/tool", "old": "one\ntwo", "new": "1\n2"}),
        ("delete", {"path": "README.md"}),
        ("list", {}),
        ("search", {"pattern": "NEE+DLE", "ignore_case": True, "glob": "*.txt"}),
        shell("test -x tool && cat tool; exit 3", cwd="bin"),
        environment=environment,
    )
    assert said[0] == "2\ttwo\r\n[3 lines in all; go on with first_line=3]"
    assert said[4:] == ["bin/\nhello.txt\nnew/", "./new/deep/a.txt:1:needle\n", "Exit status 3.\n1\r\n2\r\nthree\r\n"]
    assert yard.diff(result) == {"README.md": "D", "bin/tool": "M", "new/deep/a.txt": "A"}
    assert [denial for _, denial in yard.actions] == [None] * 7
    assert [action for action, _ in yard.actions][1:4:2] == [
        Action(tool="write", paths=("new/deep/a.txt",), content_digest=digest_bytes(b"needle\n")),
        Action(tool="patch", paths=("README.md",), deletes=("README.md",)),
    ]
    kinds = [event.type for event in events_of(result) if event.data.get("brokered")]
    assert kinds == ["tool", "file", "file", "file", "tool", "tool", "command"]


def test_a_call_is_authorized_and_then_recorded_before_it_runs(yard: Yard):
    request, steps = yard.request("call('write', path='new', content=''); done()", profile="brokered"), []
    file = Path(request.site.directory, "run/workspace/new")

    def step(name: str) -> None:
        steps.append((name, file.exists(), threading.current_thread().name == "bobsled-services"))

    yard.authorize, yard.record = lambda _: step("authorize"), lambda *_: step("record")
    assert yard.diff(run_agent(request, yard.context)) == {"new": "A"}
    assert steps == [("authorize", False, False), ("record", False, False)]


@pytest.mark.parametrize("broken", ["authorize", "record"])
def test_a_call_that_cannot_be_authorized_or_recorded_does_not_run(yard: Yard, broken: str):
    setattr(yard, broken, lambda *_: 1 / 0)
    result, said = calling(yard, ("write", {"path": "new", "content": ""}), shell("touch ran"))
    assert all(text.startswith("Denied: The call could not be") for text in said)
    assert yard.diff(result) == {}


def test_the_policy_is_asked_about_the_file_that_would_really_change(yard: Yard):
    yard.commit({"locked/a.txt": "kept\n", "mine/door": ("120000", "../locked")})
    yard.authorize = lambda action: "It is not yours." if any(p.startswith("locked") for p in action.paths) else None
    writes = [
        ("write", {"path": path, "content": "x"}) for path in ("mine/door/a.txt", "mine/../locked/a.txt", "mine/hard")
    ]
    result, said = calling(yard, shell("ln locked/a.txt mine/hard"), *writes, ("delete", {"path": "mine/door"}))
    assert said[1:3] == ["Denied: It is not yours."] * 2
    assert [(action.paths, denial) for action, denial in yard.actions[1:3]] == [
        (("locked/a.txt",), "It is not yours.")
    ] * 2
    assert yard.diff(result) == {"mine/door": "D", "mine/hard": "A"}


def test_no_path_leads_out_and_each_try_is_recorded(yard: Yard, tmp_path: Path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").write_text("private words\n")
    links = {"absolute": str(outside), "relative": "../" * 5 + "outside", "git": ".git", "loop": "loop"}
    yard.commit({name: ("120000", target) for name, target in links.items()})
    paths = [*(f"{name}/private" for name in links), str(outside / "private"), "../index", ".git/config", "a/.GIT/x"]
    paths += ["/bobsled/workspace/../home/x", "/bobsled/workspace-other/x", "a\0b"]
    tools = {"read": {}, "list": {}, "search": {"pattern": ""}, "write": {"content": "x"}, "delete": {}}
    result, said = calling(yard, *((tool, {"path": path, **more}) for path in paths for tool, more in tools.items()))
    assert all(text.startswith("Denied: ") for text in said)
    assert [bool(denial) for _, denial in yard.actions] == [True] * len(said)
    assert ((outside / "private").read_text(), yard.diff(result)) == ("private words\n", {})


def test_a_command_is_not_shown_a_file_for_naming_it(yard: Yard, tmp_path: Path):
    (private := tmp_path / "private.txt").write_text("private words\n")
    _, [said] = calling(yard, ("run", {"argv": ["cat", str(private)]}))
    assert "No such file" in said


def test_special_files_and_bad_arguments_fail_without_hanging(yard: Yard):
    _, said = calling(
        yard,
        shell("mkfifo pipe; head -c 9000000 /dev/zero > big; head -c 9 /dev/zero > binary"),
        ("read", {"path": "pipe"}),
        ("write", {"path": "pipe", "content": "x"}),
        ("search", {"pattern": "x", "path": "pipe"}),
        ("read", {"path": "big"}),
        ("read", {"path": "binary"}),
        ("read", {"path": "absent"}),
        ("write", {"path": ".", "content": ""}),
        ("patch", {"path": "hello.txt", "old": "l", "new": "L"}),
        ("search", {"pattern": "("}),
        ("run", {"argv": "ls -l"}),
        ("run", {"argv": ["no-such-program"]}),
        ("format_disk", {}),
    )
    expected = ("regular", "regular", "no match", "larger", "not a text", "No such", "regular", "2 times", "grep:")
    for text, words in zip(said[1:], (*expected, "argv", "127", "no tool named"), strict=True):
        assert words in text


def test_a_call_that_cannot_be_understood_is_recorded(yard: Yard):
    yard.secrets["PASSWORD"] = "dummy-password"
    _, said = calling(yard, ("run", {"argv": "ls -l"}), ("format_disk", {}), ("x" * 90 + "dummy-password", {}))
    assert [(action.tool, *action.argv) for action, _ in yard.actions[:2]] == [
        ("invalid", "run"),
        ("invalid", "format_disk"),
    ]
    assert [denial for _, denial in yard.actions] == said
    assert "dummy" not in str(yard.actions)


def test_a_file_written_by_name_is_kept_even_in_a_folder_that_set_up_made(yard: Yard):
    setup = ("sh", "-c", "mkdir -p gen; echo x > gen/auto.txt")
    write = ("write", {"path": "gen/mine.txt", "content": "mine\n"})
    result, _ = calling(yard, write, shell("touch gen/cache"), ("sync_dependencies", {}), setup=(setup,))
    assert yard.diff(result) == {"gen/mine.txt": "A"}


def test_the_runner_cannot_write_and_the_isolated_profile_has_only_sync(yard: Yard):
    script = "done(str([os.access(path, os.W_OK) for path in ('.', 'hello.txt', '.git')]))"
    assert yard.run(script, profile="brokered").output["summary"] == "[False, False, False]"
    result, [said] = calling(yard, ("write", {"path": "new", "content": ""}), profile="isolated")
    assert said == f"Denied: {yard.actions[0][1]}" == "Denied: `write` is not offered in the isolated profile."
    assert yard.diff(result) == {}
    assert yard.run("done(str(task['broker']))", profile="read_only").output["summary"] == "None"


def test_a_command_has_no_credential_and_no_way_to_the_broker(yard: Yard):
    yard.secrets["OWN_KEY"] = "dummy-own-key"
    runner = yard.script("""
        seen = call("run", argv=["sh", "-c", "env; cat /proc/[0-9]*/environ; readlink /proc/self/ns/net"])
        network = os.readlink("/proc/self/ns/net")
        done(str([word in seen for word in ("net:[", "OWN_KEY", task["broker"]["token"], network)]))
    """).but(credential_env="OWN_KEY")
    assert yard.run(runner, profile="brokered").output["summary"] == "[True, False, False, False]"


def test_another_token_is_turned_away(yard: Yard):
    result = yard.run("task['broker']['token'] += 'x'; call('list')", profile="brokered")
    assert "401" in result.failure.message
    assert yard.actions == []


def test_secrets_are_redacted_in_records_and_results(yard: Yard):
    yard.secrets["PASSWORD"] = "dummy-password"
    yard.commit({"settings": "dummy-password\n"})
    script = """done(call("read", path="settings").upper() + call("run", argv=["echo", "dummy-password"]).upper())"""
    assert yard.run(script, profile="brokered").output["summary"].count("[REDACTED:PASSWORD:") == 2
    assert yard.actions[1][0].argv[1].startswith("[redacted:PASSWORD:")


def test_a_command_is_bounded_in_time_and_output_and_is_not_silence(yard: Yard):
    calls = shell("sleep 100", timeout_seconds=4), shell("echo first; yes | head -c 5000000; echo last")
    _, [slow, loud] = calling(yard, *calls, idle_seconds=2.5)
    assert "was stopped after 4 seconds" in slow
    assert len(loud) < 40_000
    assert loud.startswith("Exit status 0.\nfirst")
    assert loud.endswith("last\n")


def test_cancel_ends_a_running_command_and_keeps_its_edits(yard: Yard):
    sleep = unique_sleep()
    threading.Thread(target=lambda: (wait_until(lambda: is_running(sleep)), yard.cancel.set())).start()
    started = time.monotonic()
    result = yard.run(f"call('run', argv=['sh', '-c', 'touch new; {sleep}'])", profile="brokered")
    assert (result.failure.kind, yard.diff(result), is_running(sleep)) == ("cancelled", {"new": "A"}, False)
    assert time.monotonic() - started < 30


def test_a_broker_that_cannot_start_fails_the_attempt(yard: Yard, monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setattr("bobsled.broker.server.serving_http", lambda *_: 1 / 0)
    failure = yard.run("call('list'); done()", profile="brokered").failure
    assert failure.kind == "environment"
    assert "could not use the broker: ZeroDivisionError" in failure.message


def test_a_web_page_is_turned_away(yard: Yard):
    script = """
        import http.client, urllib.parse
        broker = http.client.HTTPConnection(urllib.parse.urlsplit(task["broker"]["url"]).netloc)
        headers = {"Authorization": "Bearer " + task["broker"]["token"], "Origin": "https://page.test"}
        broker.request("POST", "/mcp", "{}", headers)
        done(str(broker.getresponse().status))
    """
    assert yard.run(script).output["summary"] == "403"


@pytest.mark.parametrize(
    "cancel", ["first.close()", "post(method='notifications/cancelled', params={'requestId': 77})"]
)
def test_a_cancelled_command_does_not_hold_up_the_next_call(yard: Yard, cancel: str):
    script = f"""
        import http.client, os, time, urllib.parse
        def post(**message):
            broker = http.client.HTTPConnection(urllib.parse.urlsplit(task["broker"]["url"]).netloc)
            headers = dict.fromkeys(["Accept", "Content-Type"], "application/json")
            headers["Authorization"] = "Bearer " + task["broker"]["token"]
            broker.request("POST", "/mcp", json.dumps(dict(message, jsonrpc="2.0")), headers)
            return broker
        slow = dict(name="run", arguments=dict(argv=["sh", "-c", "touch begun; sleep 600"]))
        first = post(id=77, method="tools/call", params=slow)
        while not os.path.exists("begun"):
            time.sleep(0.02)
        kept = {cancel}
        done(call("list"))
    """
    result = yard.run(script, profile="brokered", timeout_seconds=30)
    assert result.output, result.failure
    assert "begun" in result.output["summary"]
