"""`bobsled hook`, and the line of shell that calls it."""

import json
import subprocess

import pytest

from bobsled.onboarding.gate_commands import GATE_COMMANDS, gate_command_in
from bobsled.onboarding.hook import ACTIVITY_FILE


def event(world, tool, name="PreToolUse", **given):
    return json.dumps({"hook_event_name": name, "cwd": str(world.repo), "tool_name": tool, "tool_input": given})


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("cd web && .venv/bin/bobsled --repo ../x --json reject x", "reject"),
        ("# it's time\nA=1 timeout 5 uv run bobsled \\\n  waive x test 2>&1 | tail", "waive"),
        ("bash -lc 'bobsled status; bobsled resume x'", "resume"),
        ('echo "$(bobsled approve x)"', "approve"),
        ("for c in a b; do bobsled rework $c; done", "rework"),
        ("bobsled repo add 'my repo' --trust", "repo add --trust"),
        ("cat <<EOF\nIt's text.\nEOF\nbobsled review x", "review"),
        ("bobsled repo add .", None),
        ("bobsled approve --help", None),
        ("bobsled new approve; bobsled --repo review status", None),
        ("git commit -m 'Explain it; bobsled approve lands' # bobsled approve", None),
        ("grep -rn bobsled review", None),
        ("cat > notes.md <<'EOF'\nbobsled approve ID\nEOF", None),
        ("echo 'unclosed", None),
    ],
)
def test_gate_commands_are_found_where_they_would_run(script, found):
    assert gate_command_in(script) == found


@pytest.mark.parametrize("command", GATE_COMMANDS)
def test_each_denied_command_exists(world, command):
    assert world.run(*command.split(), "--help").returncode == 0


def test_it_denies_without_loading_pydantic_and_records_no_arguments(world):
    given = event(world, "Bash", command="bobsled approve x --comment hunter2")
    done = world.run("hook", "claude", stdin=given, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert ("gate_commands" in done.stderr, "pydantic" in done.stderr) == (True, False)
    log = (world.repo / ".git" / ACTIVITY_FILE).read_text()
    assert ("approve" in log, "hunter2" in log) == (True, False)


def test_edits_are_judged_by_their_paths_and_not_their_text(world):
    patch = "*** Begin Patch\n*** Update File: a.md\n{}+bobsled approve x\n+.bobsled/changes/x\n*** End Patch\n"
    assert world.bob("hook", "codex", stdin=event(world, "apply_patch", command=patch.format(""))) == {}
    moved = patch.format("*** Move to: src/../.bobsled/changes/x/spec.md\n")
    assert "deny" in world.run("hook", "codex", stdin=event(world, "apply_patch", command=moved)).stdout


@pytest.mark.parametrize("given", ["", "[]", '{"toolName": 1, "toolArgs": {}}'])
def test_other_input_gets_a_message(world, given):
    assert "not a copilot hook's JSON" in world.error("hook", "copilot", stdin=given, status=2)["message"]


def test_a_teammate_without_bobsled_notices_nothing(world):
    world.bob("project")
    hooks = json.loads((world.repo / ".claude/settings.json").read_text())["hooks"]
    argv = ["/bin/sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]]
    given = event(world, "Bash", command="bobsled approve x")
    done = subprocess.run(argv, env=world.env, input=given, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
