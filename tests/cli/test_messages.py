"""What a person reads, and is asked, in a day's work."""

import subprocess
import sys

import pexpect
import pytest

from bobsled.cli.main import _run
from tests.support.world import BOBSLED


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("aprove", "No such command 'aprove'. Did you mean 'approve'? See `bobsled --help`."),
        ("list", "Did you mean 'status'?"),
        ("eval compar", "Did you mean 'compare'? See `bobsled eval --help`."),
        ("zzz", "No such command 'zzz'. See"),
        ("status --jsn", "--json'? See `bobsled status --help`."),
        ("show", "`bobsled status` lists the changes."),
        ("help approve", "Usage: bobsled approve"),
        ("help wait x --timeout", "Usage: bobsled wait"),
        ("help", "Start here:"),
    ],
)
def test_a_slip_is_met_with_the_way_on(typed, said, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bobsled", *typed.split()])
    assert _run() == (0 if typed.startswith("help") else 2)
    assert said in "".join(capsys.readouterr())


def converse(world, command, *exchanges, **variables):
    """What the terminal showed, and the exit status."""
    env = world.env | {"TERM": "dumb"} | variables
    with pexpect.spawn(BOBSLED, command.split(), cwd=world.repo, env=env, timeout=120, encoding="utf-8") as terminal:
        shown = ""
        for prompt, answer in exchanges:
            terminal.expect_exact(prompt)
            shown += terminal.before
            terminal.sendline(answer)
        shown += terminal.read()
    return shown, terminal.exitstatus


def test_a_change_that_asks_fails_is_waived_and_is_rejected(world):
    breaks = {"when": "In English", "sh": "echo broken > src/greeting.txt"}
    world.script(build=[{"sh": "true", "output": {"question": "In which language?"}}, breaks])
    change = world.wait(world.register(budgets={"max_rework_rounds": 0}).new())
    name = change["id"]
    assert "nothing has been built" in world.run("diff", f"bobsled/{name}").stderr

    shown, status = converse(world, f"edit {name} intent", EDITOR="true")
    assert (status, "nothing was changed" in shown, "error" in shown) == (1, True, False)
    assert world.bob("show", name)["gate"]["digest"] == change["gate"]["digest"]

    world.blocked("question", change)
    assert "is blocked (question)" in world.error("approve", name, status=3)["message"]
    shown, status = converse(world, f"resume {name}", ("Answer:", "In English"))
    assert (status, "In which language?" in shown, f"approve {name}  # waits" in shown) == (0, True, True)

    world.blocked("rework_limit", change)
    shown = world.run("show", name).stdout
    assert "The end of test's log\n│ src/greeting.txt:broken" in shown
    assert f"waive {name} check:test --reason TEXT" in shown

    world.bob("waive", name, "check:test", "--reason", "Known.")
    assert "Files changed: 1\n  src/greeting.txt\n" in world.run("wait", name).stdout
    shown, status = converse(world, f"reject {name}", ("[y/N]:", "y"), ("Reason:", "Not this week"))
    assert status == 0
    assert "Rejected by Test Operator <operator@example.com>.\r\n│ Not this week" in shown


def test_everyday_commands_load_nothing_that_they_can_do_without(world):
    change = world.wait(world.register().new())
    slow = {"rich", "pydantic", "asyncio", "subprocess", "duckdb"}
    script = "import sys; from bobsled.cli.main import _run; assert not _run(); print(*sys.modules, file=sys.stderr)"
    approve = f"approve {change['id']} --digest {change['gate']['digest']}"
    for command in ("--help", "status", "inbox", f"show {change['id']}", approve):
        argv = [sys.executable, "-c", script, *command.split()]
        done = subprocess.run(argv, env=world.env, cwd=world.repo, capture_output=True, text=True, check=True)
        assert ("click" in done.stderr.split(), slow & set(done.stderr.split())) == (True, set()), command
