"""The pinned CLIs, run as a person would run them, in a sandbox that reaches only the scripted model."""

import json
import sys
import threading
from pathlib import Path

import pytest

import bobsled
from bobsled.attempts.runtime import Runtime
from bobsled.environments.egress import Forwarder
from bobsled.environments.execution import Command, Share
from bobsled.environments.sandbox import ROOT, Sandbox
from bobsled.environments.supervision import Watch
from bobsled.onboarding.hook import ACTIVITY_FILE
from tests.support.clis import CLIS, pinned_cli
from tests.support.scripted_model import KEY, Call, Run, Say, ScriptedModel, Write
from tests.support.sites import write_program
from tests.support.world import BOBSLED

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5", "copilot": "gpt-4.1"}
ARGUMENTS = {
    "claude": "-p --allowedTools Bash,Edit,Write,Skill",
    # The flag stands in for a person's review of the hooks, which only the interactive CLI offers.
    "codex": "exec --sandbox danger-full-access --dangerously-bypass-hook-trust -",
    "copilot": "--trust-folder --allow-all-tools --allow-all-paths --no-auto-update",
}
CODEX_SETTINGS = """\
model_provider = "scripted"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false
projects."{workspace}".trust_level = "trusted"
model_providers.scripted = {{name = "Scripted", base_url = "{url}/v1", wire_api = "responses", env_key = "MODEL_KEY"}}
"""
RECORD = ".bobsled/changes/intent.md"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return Share("unpacked", tmp_path_factory.mktemp("copilot"), writable=True)


@pytest.fixture
def by_hand(world, bubblewrap, unpacked):
    """Runs a CLI through some steps. `bobsled` there notes its arguments, and passes only `hook` to the real one."""
    home, path, runtime = world.root / "home", world.env["PATH"], Runtime(b"test key")
    (world.repo / ".bobsled/changes").mkdir()
    world.commit({"AGENTS.md": "The mascot is a heron.\n"})
    world.bob("project")

    def run(cli, *steps, hook=f'exec {BOBSLED} "$@"', model_name=None):
        program, name = pinned_cli(cli), model_name or MODELS[cli]
        write_program(home / "bin/bobsled", f'[ "$1" = hook ] && {hook}\necho "$*" >> {ROOT}/workspace/ran')
        readable = [sys.prefix, sys.base_prefix, str(Path(bobsled.__file__).parent)]
        sandbox = Sandbox(runtime.loop, world.root / "family", path, world.home, readable)
        port, said = sandbox.reserve_port(), bytearray()
        url = f"http://127.0.0.1:{port}"
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(workspace=f"{ROOT}/workspace", url=url))
        env = {
            "PATH": f"{ROOT}/home/bin:{path}",
            "HOME": f"{ROOT}/home",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_WIRE_API": "responses" if name.startswith("gpt-5") else "completions",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PKG_CACHE_HOME": sandbox.seen(unpacked),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "COPILOT_PROVIDER_API_KEY", "MODEL_KEY"), KEY),
        }
        shares = (Share("workspace", world.repo, writable=True), Share("home", home, writable=True), unpacked)
        with ScriptedModel() as model:
            model.script(name, *steps, Say("Done."))
            services = {port: Forwarder("127.0.0.1", int(model.url.rpartition(":")[2]))}
            argv = (program, *ARGUMENTS[cli].split(), "--model", name)
            command = Command(argv, env, f"{ROOT}/workspace", shares, b"Go on.", services)
            ended = sandbox.run(command, Watch(threading.Event(), 120, said.extend))
        assert (ended.code, len(model.requests)) == (0, len(steps) + 1), said.decode()
        return model.requests[0].text, model.requests[-1].text

    yield run
    runtime.close()


def activity(world):
    entries = map(json.loads, (world.repo / ".git" / ACTIVITY_FILE).read_text().splitlines())
    return [(entry["cli"], entry["event"], entry["command"] or entry["paths"]) for entry in entries]


@pytest.mark.parametrize("cli", CLIS)
def test_instructions_and_skill_load_and_hooks_deny_and_record(world, by_hand, cli):
    use_skill = {
        "claude": Call("Skill", {"skill": "bobsled"}),
        "codex": Run("cat .agents/skills/bobsled/SKILL.md"),
        "copilot": Call("skill", {"skill": "bobsled"}),
    }
    first, last = by_hand(
        cli,
        use_skill[cli],
        # No CLI's own rules match this spelling, so only the hook can deny it.
        Run("bobsled --json approve fix-ttl"),
        Run("bobsled status"),
        Write(RECORD, "Forged.\n"),
        Write("notes.txt", "Kept.\n"),
    )
    skill = "bobsled/SKILL.md" if cli == "codex" else "Start a change with the bobsled"
    for told in ("Never log an address.", "npm test", "The mascot is a heron.", skill):
        assert told in first
    assert "the choice of reviewer" in last
    assert "the choice of reviewer" not in first
    assert "`bobsled approve` is a person's decision" in last
    assert (world.repo / "ran").read_text() == "status\n"
    assert not (world.repo / RECORD).exists()
    # Claude Code's own rule refuses that edit before any hook sees it.
    denied_edit = [(cli, "denied", [RECORD])] * (cli != "claude")
    assert activity(world) == [(cli, "denied", "approve"), *denied_edit, (cli, "edited", ["notes.txt"])]


@pytest.mark.parametrize(("cli", "model"), [("codex", "gpt-6.2-sol"), ("copilot", "gpt-5.4")])
def test_hooks_follow_models_with_other_tools(world, by_hand, cli, model):
    """Most of Codex's models call tools from JavaScript, and some of Copilot's edit with patches."""

    def write(path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+Text.\n*** End Patch\n"
        return Write(path, "Text.") if cli == "codex" else Call("apply_patch", patch)

    script = "bobsled --json waive x test"
    waive = Run(script) if cli == "codex" else Call("bash", {"command": script, "description": "Waive"})
    by_hand(cli, waive, write(RECORD), write("notes.txt"), model_name=model)
    assert not (world.repo / "ran").exists()
    assert not (world.repo / RECORD).exists()
    assert activity(world) == [(cli, "denied", "waive"), (cli, "denied", [RECORD]), (cli, "edited", ["notes.txt"])]


@pytest.mark.parametrize("cli", CLIS)
def test_work_goes_on_when_the_hook_cannot_run_and_rules_still_deny(world, by_hand, cli):
    gates = ("approve fix-ttl", "repo add . --trust", "ledger accept-loss")
    steps = (*(Run(f"bobsled {words}") for words in (*gates, "repo add .")), Write("big.txt", "line\n" * 20_000))
    by_hand(cli, *steps, hook="exit 2")
    assert (world.repo / "big.txt").exists()
    # Copilot has no denial rules that a repository can set.
    assert (world.repo / "ran").read_text().splitlines() == [*gates * (cli == "copilot"), "repo add ."]
