"""The demo, with and without a person at a terminal."""

import os
import pty
import signal
import subprocess

from bobsled.demo import agent
from tests.support.world import BOBSLED, roles, tools_in


def at_a_terminal(world, arguments, answers):
    """Runs a command on a pseudo-terminal, answering each question as it is asked, and ending any dashboard."""
    ours, theirs = pty.openpty()
    shown, answers, interrupted = b"", list(answers), False
    with subprocess.Popen(
        [BOBSLED, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=world.env, cwd=world.root
    ) as run:
        os.close(theirs)
        while True:
            try:
                shown += os.read(ours, 65536)
            except OSError:
                break
            if b"Ctrl-C" in shown and not interrupted:
                interrupted = True
                run.send_signal(signal.SIGINT)
            if shown.lower().endswith(b"[y/n]: "):
                os.write(ours, answers.pop(0).encode() + b"\n")
    os.close(ours)
    assert answers == []
    return run.returncode, shown.decode()


def test_a_person_takes_the_sample_through_every_gate(world):
    status, shown = at_a_terminal(world, ["demo", "--no-browser"], "yyyy")
    change, *others = world.bob("status", cwd=world.root)["changes"]
    assert "http://127.0.0.1:" in shown
    assert [(other["gate"] or other["blocked"]).get("name", "blocked") for other in others] == [
        "intent", "plan", "blocked", "pr", "blocked",
    ]  # fmt: skip
    assert not any(other["approvals"] for other in others)
    assert (status, change["state"], change["simulated"], change["rounds_used"]) == (0, "completed", True, 1)
    assert all(part in shown for part in ("simulated", "check test: failed", "check test: passed", "Landed on main"))


def test_with_no_terminal_it_stops_at_the_first_gate_and_prints_a_command_that_works(world):
    del world.env["BOBSLED_HOME"]
    world.env["XDG_DATA_HOME"] = str(world.root)
    world.home = world.root / "bobsled-demo"
    done = world.run("demo")
    command = next(line for line in done.stdout.splitlines() if " approve " in line)
    assert (done.returncode, "awaiting_intent_approval" in done.stdout) == (0, True)
    assert "designing" in subprocess.run(command, shell=True, env=world.env, capture_output=True, text=True).stdout
    assert not (world.root / "bobsled").exists()


def test_without_bubblewrap_the_sample_asks_for_native_and_says_so(world):
    world.env["PATH"] = str(tools_in(world.root / "few", "git"))
    assert "asks for `native`" in world.run("demo").stderr
    change = world.reach(None, world.bob("demo"))
    assert (change["state"], change["controls"]["isolation"]) == ("completed", "advisory")


def test_the_script_also_follows_what_a_curious_person_tries_next(world):
    world.bob("demo")
    [world.repo] = world.home.glob("sample-*/ttl-cache")
    quick = world.reach("plan", world.new("--quick", title=agent.FIX_EXPIRY))
    assert "Required behaviour" in world.git("show", f"{quick['branch']}:.bobsled/changes/{quick['id']}/spec.md")
    reviewed = world.reach(None, world.new("--risk", "high", title=agent.FIX_EXPIRY))
    assert (roles(reviewed)[-1], reviewed["attempts"][-1]["outcome"]) == ("security_review", "succeeded")
    asking = world.blocked("question", world.new(title=agent.LIMIT_SIZE))
    assert world.reach(None, world.bob("resume", asking["id"], "--comment", "Drop."))["state"] == "completed"


def test_approve_at_a_terminal_shows_the_artifact_and_asks(world):
    change = world.register().reach("intent")
    status, shown = at_a_terminal(world, ["approve", change["id"]], "n")
    assert (status, "Greet people properly." in shown, world.bob("show", change["id"])["approvals"]) == (1, True, [])
    assert at_a_terminal(world, ["approve", change["id"]], "y")[0] == 0
    assert world.wait(change)["approvals"][0]["digest"] == change["gate"]["digest"]


def test_every_reading_command_prints_text_for_a_person(world):
    change = world.register().reach("pr")
    expected = {"show": "digest", "wait": "approve", "evidence": "Controls", "diff": "+hello", "logs": "check test"}
    for command, part in expected.items():
        assert part in world.run(command, change["id"]).stdout
    assert "session=" in world.run("logs", change["id"], "--follow", "--json").stdout.splitlines()[1]
    for command, part in {
        "status": "pr gate",
        "inbox": "--digest",
        "check": "passed",
        "repo list": "main",
        "ledger verify": "whole",
    }.items():
        assert part in world.run(*command.split()).stdout
