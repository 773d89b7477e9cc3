import threading
from pathlib import Path

import pytest

from bobsled.contracts.environments import Environment
from bobsled.errors import Refusal
from tests.support.sites import NATIVE, Yard


@pytest.mark.parametrize(
    "environment",
    [Environment(), Environment(allow_hosts=("example.com",)), NATIVE],
    ids=["sandbox", "sandbox with a proxy", "native"],
)
def test_each_way_a_check_can_end(yard: Yard, environment: Environment):
    yard.commit({"web/page": "", "script": "not executable"})
    results = yard.checks(
        {
            "passes": {"run": "test -f page", "cwd": "web"},
            "fails": "false",
            "crashes": ["sh", "-c", "kill -SEGV $$"],
            "slow": {"run": "sleep 100", "timeout_minutes": 0.005},
            "missing": "no-such-program",
            "missing in a shell": ["sh", "-c", "no-such-program"],
            "not executable": "./script",
            "no folder": {"run": "true", "cwd": "absent"},
        },
        environment=environment,
    )
    assert [(result.outcome, result.exit_code) for result in results[:4]] == [
        ("passed", 0),
        ("failed", 1),
        ("failed", 139),
        ("timed_out", None),
    ]
    assert [result.outcome for result in results[4:]] == ["unavailable"] * 4
    assert "no-such-program" in Path(results[4].log).read_text()
    assert "absent" in Path(results[7].log).read_text()


def test_set_up_runs_once_and_shares_its_path_and_home_with_the_checks(yard: Yard):
    setup = (("sh", "-c", "pwd >> ~/places; echo built > out; echo more >> hello.txt"),)
    check = ["sh", "-ec", 'test "$(cat ~/places)" = "$PWD"; test -f out; echo x >> ~/count; wc -l < ~/count']
    first, second = yard.checks({"first": check, "second": check}, setup=setup)
    assert (first.outcome, second.outcome) == ("passed", "passed")
    assert Path(second.log).read_text() == "[bobsled] Set-up changed tracked files: hello.txt\n2\n"


def test_a_check_that_edits_tracked_files_does_not_help_the_next(yard: Yard):
    results = yard.checks(
        {
            "format": ["sh", "-c", "echo fixed > hello.txt; touch ~/left"],
            "test": ["sh", "-ec", "grep hello hello.txt; test -f out; test ! -e ~/left"],
        },
        setup=(("touch", "out"),),
    )
    assert [result.outcome for result in results] == ["passed", "passed"]


def test_failed_set_up_fails_every_check_with_its_log(yard: Yard):
    results = yard.checks({"a": "true", "b": "true"}, setup=(("sh", "-c", "echo broke $((6 * 7)); exit 4"),))
    assert [(result.outcome, result.exit_code) for result in results] == [("setup_failed", 4)] * 2
    assert "broke 42" in Path(results[1].log).read_text()


@pytest.mark.parametrize("workspace", ["worktree", "clone"])
def test_checks_get_a_read_only_repository_that_holds_the_base(yard: Yard, workspace: str):
    script = 'git diff --name-only "$BOBSLED_BASE"; git status --porcelain; test ! -w .git; git config x.y || echo none'
    setup = (("git", "config", "x.y", "planted"),)
    outcome, log = yard.shell(script, environment=Environment(workspace=workspace), setup=setup)
    assert (outcome, log) == ("passed", "hello.txt\nnone\n")


def test_a_clone_does_not_see_the_mirror(yard: Yard):
    script = "git fsck --no-progress; test ! -e .git/objects/info/alternates; test ! -e ../objects"
    assert yard.shell(script, environment=Environment(workspace="clone")) == ("passed", "")


def test_a_long_log_keeps_its_head_and_tail_and_no_secret(yard: Yard):
    yard.secrets["URL"] = yard.env["URL"] = "db://dummy-password"
    outcome, log = yard.shell('echo "first $URL"; seq 1000000; echo "last $URL"')
    assert outcome == "passed"
    assert len(log) < 2_200_000
    assert log.startswith("first [redacted:URL:")
    assert "\n1000000\nlast [redacted:URL:" in log
    assert "bytes of output are left out" in log


def test_cancel_gives_no_result_for_the_check_it_stopped(yard: Yard):
    threading.Timer(0.5, yard.cancel.set).start()
    assert yard.checks({"slow": "sleep 100", "next": "true"}) == []


def test_a_missing_sandbox_refuses(yard: Yard, tmp_path: Path):
    with pytest.raises(Refusal, match="apt-get install bubblewrap"):
        yard.checks({"test": "true"}, path=str(tmp_path))


def test_a_check_that_replaces_the_repository_does_not_choose_what_the_next_is_shown(yard: Yard, tmp_path: Path):
    """`.git` is mounted by its path. Run without a sandbox, in which that mount would be in the way."""
    (tmp_path / "elsewhere").mkdir()
    checks = {"first": ["sh", "-ec", f"mv .git old; ln -s {tmp_path}/elsewhere .git"], "second": "test ! -L .git"}
    assert [result.outcome for result in yard.checks(checks, environment=NATIVE)] == ["passed", "passed"]
