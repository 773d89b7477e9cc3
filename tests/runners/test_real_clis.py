"""The pinned claude, codex and copilot, in the real sandbox, against a scripted model."""

import difflib
import json
from pathlib import Path

import pytest

from bobsled.attempts.agent import run_agent
from bobsled.contracts.attempts import Usage
from bobsled.contracts.config import Runner
from tests.support.clis import CLIS
from tests.support.scripted_model import KEY, Answer, Call, Fail, Read, Run, Say, ScriptedModel, Write, edits_of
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
    assert (result.cost_usd is not None) == (cli == "claude")
    kinds = {event.type for event in events_of(result)}
    assert kinds >= {"file", "command", "lifecycle"}
    assert not kinds & {"unknown", "error"}
    assert not [f for f in (yard.data_home / "runs").rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


@each_cli
def test_reviews_read_only(yard: Yard, model: ScriptedModel, cli: str):
    yard.commit({"notes.txt": "something to review\n"})
    steps = Read("notes.txt"), Write("made.txt", "x\n"), Run("touch ran.txt"), Answer(APPROVAL)
    model.script(MODELS[cli], *steps)
    request = yard.request(runner(model, cli), model=MODELS[cli], **REVIEW)
    result = run_agent(request, yard.context)
    assert (result.failure, result.output) == (None, APPROVAL)
    assert "something to review" in model.requests[-1].text
    assert not [file for name in ("made.txt", "ran.txt") for file in Path(request.site.directory).rglob(name)]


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
def test_a_question_is_continued_and_nothing_is_counted_twice(yard: Yard, model: ScriptedModel, cli: str):
    model.script(MODELS[cli], Answer({"question": "Tabs or spaces?"}), Answer({"summary": "Spaces."}))
    first = yard.request(runner(model, cli), model=MODELS[cli])
    asked = run_agent(first, yard.context)
    assert (asked.failure, asked.output) == (None, {"question": "Tabs or spaces?"})
    answered = run_agent(first.but(session_id=asked.session_id, prompt="Use spaces."), yard.context)
    assert (answered.failure, answered.session_id) == (None, asked.session_id)
    assert "Tabs or spaces?" in model.requests[-1].text
    assert answered.usage == asked.usage == Usage(input_tokens=100, output_tokens=20)
    assert answered.cost_usd == pytest.approx(asked.cost_usd)


@each_cli
def test_a_fenced_final_message_is_an_answer(yard: Yard, model: ScriptedModel, cli: str):
    # Claude Code asks once more for its own tool.
    model.script(MODELS[cli], *[Say(f"```json\n{json.dumps(APPROVAL)}\n```")] * 3)
    assert yard.run(runner(model, cli), model=MODELS[cli], **REVIEW).output == APPROVAL


@pytest.mark.parametrize(("cli", "tool", "key"), [("claude", "Read", "file_path"), ("copilot", "view", "path")])
def test_prose_after_denials_is_no_review(yard: Yard, model: ScriptedModel, cli: str, tool: str, key: str):
    model.script(MODELS[cli], Call(tool, {key: "/etc/group"}), *[Say("Looks good to me. APPROVED")] * 3)
    result = yard.run(runner(model, cli), model=MODELS[cli], **REVIEW)
    assert (result.output, result.failure.kind) == (None, "invalid_output")
    assert "denied (1)" in result.failure.message
    assert "/etc/group" in result.failure.message


@pytest.mark.parametrize(
    ("cli", "status", "kind"),
    [
        *((cli, 401, "login") for cli in CLIS),
        ("claude", 429, "quota"),
        ("codex", 429, "quota"),
        ("claude", 529, "overload"),
    ],
)
def test_a_provider_error_is_typed(yard: Yard, model: ScriptedModel, cli: str, status: int, kind: str):
    model.script(MODELS[cli], Fail(status, f"No, not with {KEY}."))
    result = yard.run(runner(model, cli), model=MODELS[cli])
    assert (result.output, result.failure.kind) == (None, kind)
    assert (result.resolved_models, result.cost_usd) == ((), None)
    assert not [f for f in (yard.data_home / "runs").rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


def test_claude_may_expand_an_alias(yard: Yard, model: ScriptedModel):
    result = yard.run(runner(model, "claude"), model="sonnet")
    assert model.requests[0].body["model"].startswith("claude-sonnet-")
    assert "has no step left" in result.failure.message


def test_claude_guessed_price_is_not_a_cost(yard: Yard, model: ScriptedModel):
    model.script("in-house-model", Answer({"summary": "Done."}))
    result = yard.run(runner(model, "claude"), model="in-house-model")
    assert (result.failure, result.cost_usd) == (None, None)


def test_a_slow_reply_is_not_silence(yard: Yard, model: ScriptedModel):
    model.pause_seconds = 1
    model.script(MODELS["claude"], Answer({"summary": "Slowly."}))
    assert yard.run(runner(model, "claude"), model=MODELS["claude"], idle_seconds=4).failure is None


def test_copilot_runs_from_a_shared_copy_that_it_cannot_change(yard: Yard, model: ScriptedModel):
    model.script("gpt-4.1", Run("touch /bobsled/copilot/planted"), Answer({"summary": "Tried."}))
    assert yard.run(runner(model, "copilot"), model="gpt-4.1").output
    assert "Read-only file system" in model.requests[-1].text
    assert sum(file.stat().st_size for file in (yard.data_home / "runs").rglob("*") if file.is_file()) < 20 << 20
