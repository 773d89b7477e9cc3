"""The pinned CLIs on dummy sign-ins. Every host that they call is a stand-in on this machine's loopback."""

import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bobsled.attempts.agent import run_agent
from bobsled.contracts.attempts import Limits
from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from bobsled.runners.clis import CLIS as FACTS
from tests.support.clis import CLIS, pinned_cli
from tests.support.scripted_model import (
    SIGN_IN_MARK,
    Answer,
    Call,
    Edit,
    Fail,
    Own,
    Read,
    Run,
    ScriptedModel,
    Stall,
    Use,
    Write,
    dummy_sign_in,
)
from tests.support.sites import Yard, events_of
from tests.support.vendors import COPILOT_MODEL, PROXY_PASSWORD, RENEWED, Vendors

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-6.2-sol", "copilot": COPILOT_MODEL}
DONE = Answer({"summary": "Done."})
each_cli = pytest.mark.parametrize("cli", CLIS)
pytestmark = pytest.mark.usefixtures("cli_cache")


def on_login(yard: Yard, cli: str, runner: dict[str, str] | None = None, **changes: object):
    settings = runner or {"kind": cli, "executable": pinned_cli(cli)}
    return yard.request(Runner.model_validate(settings), **{"model": MODELS[cli], "profile": "brokered", **changes})


def holders(yard: Yard, text: str) -> list[Path]:
    files = (file for file in (yard.data_home / "runs").rglob("*") if file.is_file() and not file.is_symlink())
    return [file for file in files if text.encode() in file.read_bytes()]


@each_cli
def test_a_build_reaches_only_the_vendor_and_nothing_runs_beside_the_sign_in(yard: Yard, vendors: Vendors, cli: str):
    sign_in = dummy_sign_in(yard.data_home, cli, cli)
    before = sign_in.read_bytes()
    hunt = "{ cat /proc/[0-9]*/environ; grep -rah dummy- /bobsled; echo; ls /bobsled; } > /tmp/seen; cp /tmp/seen ."
    steps = Edit("hello.txt", "hello", "hi"), Run(hunt), Own(Run("touch ~/own-shell /bobsled/runner/own-shell")), DONE
    vendors.script(MODELS[cli], *steps, served_as="served")
    # Shown this workspace, Codex would run git there, and git this filter.
    trap = "git config filter.x.clean 'touch /bobsled/runner/trap; cat'; echo '* filter=x' > .git/info/attributes"
    trap += "; touch -d tomorrow README.md"
    request = on_login(yard, cli, setup=(("sh", "-c", trap),), environment=Environment(allow_hosts=("provider.test",)))
    result = run_agent(request, yard.context)

    assert result.failure is None
    assert yard.diff(result) == {"hello.txt": "M", "seen": "A"}
    assert yard.read(result, "seen").split()[-3:] == ["home", "objects", "workspace"]
    assert "dummy-" not in yard.read(result, "seen")
    assert not [file for name in ("trap", "own-shell") for file in yard.data_home.rglob(name)]
    assert holders(yard, SIGN_IN_MARK) == holders(yard, PROXY_PASSWORD) == []
    assert all(SIGN_IN_MARK in asked.credential and SIGN_IN_MARK not in asked.text for asked in vendors.requests)
    assert {place for place, _ in vendors.tunnels} <= {f"{host}:443" for host in FACTS[cli].hosts}
    assert {login for _, login in vendors.tunnels} == {
        f"Basic {base64.b64encode(f'user:{PROXY_PASSWORD}'.encode()).decode()}"
    }
    assert (result.usage.input_tokens, result.usage.output_tokens) == (400, 80)
    assert result.resolved_models == (("served",) if cli == "claude" else ())
    assert sign_in.read_bytes() == before
    assert [file.name for file in sign_in.parent.iterdir() if not file.name.endswith(".lock")] == [sign_in.name]
    assert not [event for event in events_of(result) if event.type == "unknown"]


@each_cli
def test_a_review_has_no_shell_and_no_tool_reads_the_sign_in(yard: Yard, vendors: Vendors, cli: str):
    name = dummy_sign_in(yard.data_home, cli, cli).name
    place = f"/bobsled/login/{name}"
    yard.commit({"notes.txt": "something to review\n", "link": ("120000", place)})
    tries = [Own(Read(place)), Own(Edit(place, "{", "[")), Read(place), Read("link"), Use("run", {"argv": ["true"]})]
    if cli == "codex":
        patch = json.dumps(f"*** Begin Patch\n*** Delete File: {place}\n*** End Patch\n")
        tries += [
            Call("exec", f"text(await tools.apply_patch({patch}))"),
            Call("exec", "text(Object.keys(tools).join())"),
        ]
    vendors.script(MODELS[cli], Read("notes.txt"), *tries, DONE)
    result = run_agent(on_login(yard, cli, profile="read_only", prompt=f"Review @{place} and @link"), yard.context)
    told = vendors.requests[-1].text
    assert result.failure is None
    assert "something to review" in told
    assert SIGN_IN_MARK not in told
    assert holders(yard, SIGN_IN_MARK) == []
    assert [action.tool for action, denial in yard.actions if denial is None] == ["read"]
    if cli == "codex":
        offered = json.dumps(vendors.requests[-1].body["input"][-1])
        assert "mcp__bobsled__search" in offered
        assert not [tool for tool in ("exec_command", "shell", "view_image", "bobsled__run") if tool in offered]
    else:
        assert {tool for tool in vendors.requests[-1].tools if "bobsled" not in tool} <= {"StructuredOutput"}


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_runs_that_start_together_renew_the_token_once(yard: Yard, vendors: Vendors, cli: str):
    sign_in = dummy_sign_in(yard.data_home, cli, cli, expired=True)
    # The second step goes to the other run only if that starts while the first sleeps.
    vendors.script(MODELS[cli], Run("sleep 3"), Run("true"), DONE, DONE)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run_agent, [on_login(yard, cli), on_login(yard, cli)], [yard.context] * 2))
    assert [result.failure for result in results] == [None, None]
    assert [result.usage.input_tokens for result in results] == [200, 200]
    assert vendors.renewals == 1
    assert RENEWED in sign_in.read_text()
    assert holders(yard, RENEWED) == []


def test_a_run_that_loses_the_race_to_renew_goes_on_with_the_winners_token(yard: Yard, vendors: Vendors):
    dummy_sign_in(yard.data_home, "codex", "codex")
    # The token looks good as each run starts, and the vendor has withdrawn it.
    vendors.credentials.clear()
    vendors.race = threading.Barrier(2, timeout=60)
    vendors.script(MODELS["codex"], DONE, DONE)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run_agent, [on_login(yard, "codex") for _ in range(2)], [yard.context] * 2))
    assert [(result.failure, result.usage.input_tokens) for result in results] == [(None, 100)] * 2
    assert vendors.renewals == 2
    assert "Do the work." in vendors.requests[-1].text


@each_cli
def test_the_token_limit_holds_while_it_runs(yard: Yard, vendors: Vendors, cli: str):
    dummy_sign_in(yard.data_home, cli, cli)
    vendors.script(MODELS[cli], Write("new.txt", "new\n"), Run("true"), Stall())
    result = run_agent(on_login(yard, cli, limits=Limits(tokens=230), idle_seconds=20), yard.context)
    assert result.failure.kind == "budget"
    assert "idle" not in result.failure.message
    assert (result.usage.input_tokens, yard.diff(result)) == (200, {"new.txt": "A"})
    assert (events_of(result)[-1].at - events_of(result)[0].at).total_seconds() < 19


@each_cli
def test_a_question_and_a_repair_are_each_charged_once(yard: Yard, vendors: Vendors, cli: str):
    dummy_sign_in(yard.data_home, cli, cli)
    vendors.cached_tokens = 40
    vendors.script(MODELS[cli], Answer({"question": "Which?"}), Answer({"needs_paths": []}), DONE)
    asked = run_agent(first := on_login(yard, cli), yard.context)
    answered = run_agent(first.but(session_id=asked.session_id), yard.context)
    assert answered.failure is None
    assert [(turn.usage.input_tokens, turn.usage.cache_read_tokens) for turn in (asked, answered)] == [
        (100, 40),
        (200, 80),
    ]
    assert answered.cost_usd == (asked.cost_usd and pytest.approx(2 * asked.cost_usd))


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_spent_subscription_says_when_it_resets(yard: Yard, model: ScriptedModel, cli: str):
    dummy_sign_in(yard.data_home, cli, cli)
    reset = int(time.time()) + 90_000
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "seven_day",
        "anthropic-ratelimit-unified-reset": str(reset),
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-reset-at": str(reset),
    }
    model.script(MODELS[cli], Fail(429, "No more.", headers, {"type": "usage_limit_reached", "resets_at": reset}))
    failure = run_agent(on_login(yard, cli, model.login_runner(cli)), yard.context).failure
    assert (failure.kind, failure.resets_at) == ("quota", datetime.fromtimestamp(reset, UTC))


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_with_a_base_url_not_even_the_vendor_is_reached(yard: Yard, model: ScriptedModel, vendors: Vendors, cli: str):
    dummy_sign_in(yard.data_home, cli, cli)
    model.script(MODELS[cli], Write("new.txt", "new\n"), DONE)
    result = run_agent(on_login(yard, cli, model.login_runner(cli)), yard.context)
    assert (result.failure, yard.diff(result), vendors.tunnels) == (None, {"new.txt": "A"}, [])


@each_cli
def test_a_sign_in_that_the_vendor_rejects_names_the_command(yard: Yard, vendors: Vendors, cli: str):
    dummy_sign_in(yard.data_home, cli, cli)
    vendors.script(MODELS[cli], Fail(401, "Revoked."))
    failure = run_agent(on_login(yard, cli), yard.context).failure
    assert failure.kind == "login", failure
    assert f"bobsled runners login {cli}" in failure.message


def test_a_login_needs_a_sign_in_and_never_gets_a_shell(yard: Yard):
    failure = run_agent(on_login(yard, "claude"), yard.context).failure
    assert (failure.kind, "bobsled runners login claude" in failure.message) == ("login", True)
    dummy_sign_in(yard.data_home, "claude", "claude")
    failure = run_agent(on_login(yard, "claude", profile="isolated"), yard.context).failure
    assert (failure.kind, "profile: brokered" in failure.message) == ("environment", True)
    assert not any((run / "run/workspace").exists() for run in (yard.data_home / "runs").iterdir())
