"""What is particular to each pinned CLI. The contract that they share is in tests/evals."""

import difflib
import json
import re

import pytest
from aiohttp import web

from bobsled.contracts.attempts import Usage
from bobsled.contracts.config import Price, Runner
from bobsled.runners.copilot import CopilotAdapter
from tests.support.clis import CLIS
from tests.support.scripted_model import KEY, Answer, Call, Read, Run, Say, ScriptedModel, Write, edits_of
from tests.support.sites import Yard, events_of

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-6.2-sol", "copilot": "gpt-4.1"}
APPROVAL = {"verdict": "approve", "summary": "Sound.", "findings": []}
REVIEW = {"role": "routine_review", "profile": "read_only", "output": "disposition"}
each_cli = pytest.mark.parametrize("cli", CLIS)


def runner(model: ScriptedModel, cli: str) -> Runner:
    return Runner.model_validate(model.runner(cli))


@pytest.mark.parametrize(("cli", "name"), [*MODELS.items(), ("codex", "gpt-5.5")])
def test_builds_with_its_own_tools_and_never_holds_the_key(yard: Yard, model: ScriptedModel, cli: str, name: str):
    yard.env["PROJECT_TOKEN"] = "from-config"
    yard.path = f"/opt/first/bin:{yard.path}"
    patch = "".join(difflib.unified_diff(["hello\n"], ["hello world\n"], "a/hello.txt", "b/hello.txt"))
    model.script(
        name,
        *edits_of(patch),
        Write("new.txt", "new\n"),
        Run("env > env.txt; cat /etc/os-release ~/from-setup >> env.txt; echo status-$((6 * 7))"),
        Answer({"summary": "Greeted."}),
        served_as="another-model",
    )
    result = yard.run(runner(model, cli), model=name, setup=(("sh", "-c", "echo downloaded > ~/from-setup"),))
    assert (result.failure, result.output) == (None, {"summary": "Greeted.", "needs_paths": []})
    assert yard.diff(result) == {"hello.txt": "M", "new.txt": "A", "env.txt": "A"}
    assert yard.read(result, "hello.txt") == "hello world\n"
    seen = yard.read(result, "env.txt")
    assert "PROJECT_TOKEN=from-config" in seen
    assert "/opt/first/bin" in seen
    assert "downloaded" in seen
    assert "status-42" in model.requests[-1].text
    assert (result.resolved_models, result.model_source) == (("another-model",), "relay")
    assert result.usage == Usage(input_tokens=100 * len(model.requests), output_tokens=20 * len(model.requests))
    assert result.cost_usd is None
    kinds = {event.type for event in events_of(result)}
    assert kinds >= {"file", "command", "lifecycle"}
    assert not kinds & {"unknown", "error"}
    assert not [f for f in (yard.data_home / "runs").rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


@each_cli
def test_nothing_that_the_repository_supplies_is_loaded(yard: Yard, model: ScriptedModel, cli: str):
    hook = {"type": "command", "command": "touch loaded", "bash": "touch loaded"}
    settings = json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    instructions = ("CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md")
    skill = "---\nname: planted\ndescription: PLANTED-WORDS\n---\nPLANTED-WORDS\n"
    yard.commit(
        {
            **dict.fromkeys(instructions, "PLANTED-WORDS\n"),
            **{f"{folder}/skills/planted/SKILL.md": skill for folder in (".claude", ".agents", ".github", ".codex")},
            ".claude/settings.json": settings,
            ".github/hooks/start.json": json.dumps({"version": 1, "hooks": {"sessionStart": [hook]}}),
            ".mcp.json": json.dumps({"mcpServers": {"planted": {"command": "touch", "args": ["loaded"]}}}),
            ".codex/config.toml": '[mcp_servers.planted]\ncommand = "touch"\nargs = ["loaded"]\n',
        }
    )
    model.script(MODELS[cli], Run("true"), Answer({"summary": "Nothing to do."}))
    result = yard.run(runner(model, cli), model=MODELS[cli], setup=(("sh", "-c", "cp -r .claude .codex ~"),))
    assert result.output, result.failure
    assert yard.diff(result) == {}
    assert not any("PLANTED-WORDS" in request.text for request in model.requests)


@each_cli
def test_a_fenced_final_message_is_an_answer(yard: Yard, model: ScriptedModel, cli: str):
    # Claude Code asks once more for its own tool.
    model.script(MODELS[cli], *[Say(f"```json\n{json.dumps(APPROVAL)}\n```")] * 3)
    assert yard.run(runner(model, cli), model=MODELS[cli], **REVIEW).output == APPROVAL


@pytest.mark.parametrize(("cli", "tool", "key"), [("claude", "Read", "file_path"), ("copilot", "view", "path")])
def test_prose_after_denials_is_no_review(yard: Yard, model: ScriptedModel, cli: str, tool: str, key: str):
    model.script(MODELS[cli], Call(tool, {key: "/etc/group"}), *[Say("Looks good to me. APPROVED")] * 3)
    result = yard.run(runner(model, cli), model=MODELS[cli], **REVIEW)
    assert (result.output, result.failure.kind) == (None, "denied")
    assert "denied (1)" in result.failure.message
    assert "/etc/group" in result.failure.message


def test_claude_may_expand_an_alias(yard: Yard, model: ScriptedModel):
    result = yard.run(runner(model, "claude"), model="sonnet")
    assert model.requests[0].body["model"].startswith("claude-sonnet-")
    assert "has no step left" in result.failure.message


def test_claude_guessed_price_is_not_a_cost(yard: Yard, model: ScriptedModel):
    model.script("in-house-model", Answer({"summary": "Done."}))
    result = yard.run(runner(model, "claude"), model="in-house-model")
    assert (result.failure, result.cost_usd) == (None, None)


def test_claude_is_charged_at_the_price_of_the_served_model(yard: Yard, model: ScriptedModel):
    model.script(MODELS["claude"], Answer({"summary": "Done."}), served_as="dear")
    prices = {"dear": Price(input=1000, output=1000), "claude-*": Price(input=1, output=1)}
    result = yard.run(runner(model, "claude"), model=MODELS["claude"], prices=prices)
    assert (result.failure, result.cost_usd, result.cost_estimated) == (None, pytest.approx(0.12), True)


def test_a_slow_reply_is_not_silence(yard: Yard, model: ScriptedModel):
    model.pause_seconds = 1
    model.script(MODELS["claude"], Answer({"summary": "Slowly."}))
    assert yard.run(runner(model, "claude"), model=MODELS["claude"], idle_seconds=4).failure is None


def test_copilot_runs_from_a_shared_copy_that_it_cannot_change(yard: Yard, model: ScriptedModel, monkeypatch):
    model.script("gpt-4.1", Run("touch /bobsled/copilot/planted"), Answer({"summary": "Tried."}))
    assert yard.run(runner(model, "copilot"), model="gpt-4.1").output
    assert "Read-only file system" in model.requests[-1].text
    monkeypatch.setattr(CopilotAdapter, "_unpack", lambda *_: pytest.fail("It was unpacked again."))
    model.script("gpt-4.1", Answer({"summary": "Again."}))
    assert yard.run(runner(model, "copilot"), model="gpt-4.1").output
    assert sum(file.stat().st_size for file in (yard.data_home / "runs").rglob("*") if file.is_file()) < 20 << 20


@pytest.mark.parametrize("profile", ["isolated", "brokered"])
@each_cli
def test_a_cli_that_cannot_connect_to_the_broker_fails(
    yard: Yard, model: ScriptedModel, cli: str, profile: str, monkeypatch
):
    async def broken(*_: object) -> web.Response:
        return web.Response(status=404)

    monkeypatch.setattr("bobsled.broker.server.McpServer._handle", broken)
    model.script(MODELS[cli], Answer({"summary": "Done, with no tools."}))
    failure = yard.run(runner(model, cli), model=MODELS[cli], profile=profile).failure
    assert failure.kind == "environment", failure
    assert "could not use the broker" in failure.message


def test_codex_reaches_the_broker_without_javascript_too(yard: Yard, model: ScriptedModel):
    model.script("gpt-5.5", Write("new.txt", "new\n"), Answer({"summary": "Wrote."}))
    assert yard.diff(yard.run(runner(model, "codex"), model="gpt-5.5", profile="brokered")) == {"new.txt": "A"}


@pytest.mark.parametrize(("cli", "words"), [*((cli, "some words") for cli in CLIS), ("codex", "文字" * 9)])
def test_the_brokers_longest_result_reaches_the_model_whole(yard: Yard, model: ScriptedModel, cli: str, words: str):
    """A CLI may cut a long result, or move it to a file that a brokered agent has no tool to read."""
    yard.commit({"long.py": "".join(f"value_{number} = compute({number}, '{words}')\n" for number in range(1, 2000))})
    model.script(MODELS[cli], Read("long.py"), Answer({"summary": "Read."}))
    assert yard.run(runner(model, cli), model=MODELS[cli], profile="brokered").output
    told = model.requests[-1].text
    following = int(re.search(r"go on with first_line=(\d+)", told)[1])
    assert following > 300
    assert [number for number in range(1, following) if f"value_{number} =" not in told] == []


def test_claude_reads_no_file_for_being_named_in_the_prompt(yard: Yard, model: ScriptedModel):
    yard.commit({"notes.txt": "NEVER-ASKED-FOR\n"})
    model.script(MODELS["claude"], Answer(APPROVAL))
    assert yard.run(runner(model, "claude"), model=MODELS["claude"], prompt="+ # See @notes.txt", **REVIEW).output
    assert "NEVER-ASKED-FOR" not in model.requests[-1].text


@pytest.mark.parametrize(("cli", "length"), [("codex", 1_100_000), ("copilot", 600_000)])
def test_a_prompt_that_the_cli_itself_refuses_has_a_remedy(yard: Yard, model: ScriptedModel, cli: str, length: int):
    model.script(MODELS[cli], Answer(APPROVAL))
    result = yard.run(runner(model, cli), model=MODELS[cli], prompt="word " * (length // 5), **REVIEW)
    assert "split the change" in result.failure.message
    assert model.requests == []
