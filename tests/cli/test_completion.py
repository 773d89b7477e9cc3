"""Tab, in real shells that are set up as the manual says."""

import shutil
from pathlib import Path

import pexpect
import pytest

from tests.support.programs import require
from tests.support.world import BOBSLED, tools_in, until

START_UP = {
    "bash": (".bashrc", 'eval "$(bobsled completion bash)"\nPS1="ready> "'),
    "zsh": (".zshrc", 'autoload -U compinit && compinit -u\neval "$(bobsled completion zsh)"\nPS1="ready> "'),
    "fish": (".config/fish/config.fish", "bobsled completion fish | source\nfunction fish_prompt; echo 'ready> '; end"),
}


def offered(world, line):
    """What zsh would be given for a line: each value, and its description."""
    words = {"COMP_WORDS": f"bobsled {line}", "COMP_CWORD": str(len(line.split(" ")))}
    done = world.run(env={"_BOBSLED_COMPLETE": "zsh_complete", **words})
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    return dict(zip(lines[1::3], lines[2::3], strict=True))


@pytest.mark.parametrize("shell", START_UP)
def test_tab_completes_commands_options_choices_and_ids(world, shell):
    require(shutil.which(shell) is not None, shell, f"sudo apt-get install {shell}")
    (tools_in(Path(world.env["PATH"]), f"{shell} uname") / "bobsled").symlink_to(BOBSLED)
    name, text = START_UP[shell]
    (start_up := Path(world.env["HOME"], name)).parent.mkdir(parents=True, exist_ok=True)
    start_up.write_text(text)
    change = world.register().new()
    expected = {
        "eval rec\t": "eval recommend",
        "new --ri\thi\t": "new --risk high",
        "appr\tsay\t": f"approve {change['id']}",
    }
    with pexpect.spawn(shutil.which(shell), cwd=world.repo, env=world.env | {"TERM": "vt100"}, timeout=120) as terminal:
        terminal.expect("ready> ")
        for typed in expected:
            # Ctrl-A goes to the start of the line, so that it is written down and not run.
            terminal.send(f"bobsled {typed} >> ../lines; echo written$(echo down)\x01echo \r")
            terminal.expect("writtendown")
            terminal.expect("ready> ")
    assert (world.root / "lines").read_text().splitlines() == [f"bobsled {line}" for line in expected.values()]


def test_a_running_control_plane_gives_titles_and_suites_and_a_stopped_one_stays_stopped(world):
    change = world.register().reach("intent")
    (table := world.root / "results.csv").write_text("runner,model,task,resolved\nown,a,1,1\nown,b,1,0\n")
    world.bob("eval", "import", table, "--suite", "mine")
    assert offered(world, "show ") == {change["id"]: "Say hello (awaiting_intent_approval)"}
    assert offered(world, "eval compare ") == {"mine": "2 results"}
    world.bob("stop")
    until(lambda: not world.planes())
    assert list(offered(world, "show ")) == [change["id"]]
    assert offered(world, "eval compare ") == offered(world, f"--repo {world.root} show ") == {}
    assert not world.planes()


def test_names_come_from_the_repository_unless_a_shell_would_act_on_them(world):
    world.commit({".bobsled/config.yaml": "checks: {test: x, 'a;b': x}\nrunners: {own: {}}\n"})
    world.git("branch", "mend$(id)")
    assert list(offered(world, "check --only ")) == ["test"]
    assert list(offered(world, "new --branch m")) == ["main"]
    assert list(offered(world, "trial ")) == ["claude", "codex", "copilot", "own"]
    world.commit({".bobsled/config.yaml": "checks: ["})
    assert (offered(world, "check --only "), list(offered(world, "trial cl"))) == ({}, ["claude"])
    assert not world.home.exists()


def test_the_script_is_given_as_json_too(world):
    assert "complete --no-files --command bobsled" in world.bob("completion", "fish")["script"]
    assert "'bash', 'zsh', 'fish'" in world.error("completion", "tcsh", status=2)["message"]
