import os
from pathlib import Path

import pytest

from bobsled.attempts.preflight import check_environment, check_runner
from bobsled.contracts.config import Environment, Runner
from bobsled.errors import Refusal
from tests.support.clis import CLIS, pinned_cli
from tests.support.sites import NATIVE, write_program


def test_a_sandbox_that_cannot_start_is_refused_with_its_words_and_the_remedy(tmp_path: Path):
    write_program(tmp_path / "bwrap", "echo 'loopback: Failed RTM_NEWADDR' >&2; exit 1")
    with pytest.raises(Refusal, match=r"RTM_NEWADDR.*apparmor_parser -r") as refusal:
        check_environment(Environment(), str(tmp_path))
    assert refusal.value.code == "environment"
    check_environment(NATIVE, str(tmp_path))


@pytest.mark.parametrize(
    ("environment", "said"),
    [
        (Environment(), "apt-get install bubblewrap"),
        (Environment(execution="sbx"), "planned"),
        (Environment(allow_hosts=("https://example.com/",)), "host:port"),
    ],
)
def test_an_unavailable_environment_is_refused(tmp_path: Path, environment: Environment, said: str):
    with pytest.raises(Refusal, match=said):
        check_environment(environment, str(tmp_path))


def test_a_missing_program_is_reported_before_a_missing_key(tmp_path: Path):
    with pytest.raises(Refusal, match="npm install -g @openai/codex") as refusal:
        check_runner("codex", Runner(kind="codex"), str(tmp_path))
    assert refusal.value.code == "environment"


def test_a_program_is_launched_once_until_it_changes(tmp_path: Path, monkeypatch):
    monkeypatch.setenv("INHERITED", "yes")
    runner, launches = Runner(kind="claude", credential_env="KEY"), tmp_path / "launches"
    write_program(tmp_path / "claude", f'echo "$1$INHERITED" >> {launches}')
    for _ in range(2):
        check_runner("claude", runner, str(tmp_path))
    assert launches.read_text() == "--version\n"
    write_program(tmp_path / "claude", "echo 'cannot find module' >&2; exit 1")
    with pytest.raises(Refusal, match=rf"{tmp_path}/claude --version.*cannot find module"):
        check_runner("claude", runner, str(tmp_path))


@pytest.mark.parametrize(("settings", "said"), [({}, "logins are planned"), ({"credential_env": "KEY"}, "base_url")])
def test_a_cli_needs_a_key_and_copilot_a_provider(tmp_path: Path, settings: dict[str, str], said: str):
    write_program(tmp_path / "copilot", "")
    with pytest.raises(Refusal, match=said) as refusal:
        check_runner("copilot", Runner(kind="copilot", **settings), str(tmp_path))
    assert refusal.value.code == "login"


def test_a_command_runner_only_has_to_exist(tmp_path: Path):
    write_program(tmp_path / "agent", "exit 1")
    for program in ("agent", "./in-the-repository"):
        check_runner("own", Runner(kind="command", command=(program,)), str(tmp_path))
    with pytest.raises(Refusal, match=r"runners\.own\.command"):
        check_runner("own", Runner(kind="command", command=("other",)), str(tmp_path))


@pytest.mark.parametrize("cli", CLIS)
def test_the_pinned_clis_pass(cli: str, tmp_path: Path, bubblewrap: None):
    # The wrapper only takes the network away.
    write_program(tmp_path / cli, f'exec bwrap --dev-bind / / --unshare-net {pinned_cli(cli)} "$@"')
    runner = Runner(kind=cli, executable=str(tmp_path / cli), credential_env="KEY", base_url="http://127.0.0.1/v1")
    check_runner(cli, runner, os.environ["PATH"])
