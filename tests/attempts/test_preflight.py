import json
import os
from pathlib import Path

import pytest

from bobsled.attempts.preflight import check_environment, check_runner, probe_runner, sign_in
from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from bobsled.errors import InvalidInput, Refusal
from bobsled.runners.clis import CLIS as FACTS
from tests.support.clis import CLIS, pinned_cli
from tests.support.sign_ins import dummy_sign_in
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
        (Environment(execution="sbx", image="dev"), "sbx is not on PATH"),
        (Environment(execution="docker", image="dev"), "engine: podman"),
        (Environment(engine="srt"), "npm install -g"),
        (NATIVE.but(private_network=True), "native cannot give a run a network of its own"),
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


@pytest.mark.parametrize("settings", [{"base_url": "http://127.0.0.1/v1"}, {"credential_env": "KEY"}])
def test_copilot_needs_a_key_and_a_provider_together(tmp_path: Path, settings: dict[str, str]):
    write_program(tmp_path / "copilot", "")
    with pytest.raises(Refusal, match="together") as refusal:
        check_runner("copilot", Runner(kind="copilot", **settings), str(tmp_path))
    assert refusal.value.code == "login"


def test_a_command_runner_only_has_to_exist(tmp_path: Path):
    write_program(tmp_path / "agent", "exit 1")
    for program in ("agent", "./in-the-repository"):
        check_runner("own", Runner(kind="command", command=(program,)), str(tmp_path))
    with pytest.raises(Refusal, match=r"runners\.own\.command"):
        check_runner("own", Runner(kind="command", command=("other",)), str(tmp_path))


def offline(folder: Path, cli: str) -> Runner:
    """The wrapper only takes the network away."""
    program = write_program(folder / cli, f'exec bwrap --dev-bind / / --unshare-net {pinned_cli(cli)} "$@"')
    return Runner(kind=cli, executable=str(program))


@pytest.mark.parametrize("cli", CLIS)
def test_a_pinned_cli_is_probed_and_needs_its_own_sign_in(
    cli: str, tmp_path: Path, private_home: Path, bubblewrap: None
):
    runner, path, data_home = offline(tmp_path, cli), os.environ["PATH"], tmp_path / "data"
    probe = probe_runner("mine", runner, path, data_home, has_key=False)
    assert (probe.tested, probe.auth, probe.signed_in, probe.profiles) == (
        True,
        "login",
        False,
        ("read_only", "brokered"),
    )
    assert any(("claude" if cli == "claude" else "gpt") in model for model in probe.models)
    with pytest.raises(Refusal, match="bobsled runners login mine") as refusal:
        check_runner("mine", runner, path, data_home)
    assert (refusal.value.code, refusal.value.message) == ("login", probe.problem)
    dummy_sign_in(data_home, "mine", cli)
    check_runner("mine", runner, path, data_home)
    assert probe_runner("mine", runner, path, data_home, has_key=False) == probe.but(signed_in=True, problem=None)
    assert [file.name for file in private_home.iterdir()] == [".gitconfig"]


def test_the_tested_versions_are_the_pinned_ones():
    pinned = json.loads((Path(__file__).parents[1] / "clis/package.json").read_text())["dependencies"]
    del pinned["@anthropic-ai/sandbox-runtime"]
    assert {cli.package: cli.tested_version for cli in FACTS.values()} == pinned


def test_a_probe_reports_what_is_wrong_and_never_raises(tmp_path: Path):
    runner, place = Runner(kind="codex", credential_env="KEY"), (str(tmp_path), tmp_path)
    assert "npm install" in probe_runner("codex", runner, *place, has_key=True).problem
    write_program(tmp_path / "codex", "echo codex-cli 9.0.0-alpha.1")
    probe = probe_runner("codex", runner, *place, has_key=False)
    assert (probe.version, probe.tested, probe.models, probe.signed_in) == ("9.0.0-alpha.1", False, (), False)
    assert "KEY" in probe.problem


def test_codex_signs_in_to_bobsleds_folder_alone(tmp_path: Path, private_home: Path, bubblewrap: None):
    runner = offline(tmp_path, "codex")
    typing = write_program(tmp_path / "typing", f'echo dummy-key | {runner.executable} "$@"')
    place = (os.environ["PATH"], tmp_path / "data")
    assert sign_in("mine", runner.but(executable=str(typing)), *place, ["--with-api-key"]) == 0
    check_runner("mine", runner, *place)
    assert (tmp_path / "data/logins/mine").stat().st_mode & 0o077 == 0
    assert [file.name for file in private_home.iterdir()] == [".gitconfig"]


@pytest.mark.parametrize("cli", CLIS)
def test_a_sign_in_sees_none_of_the_users_and_a_failed_one_leaves_none(cli: str, tmp_path: Path, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "dummy-everyday")
    file = f"${FACTS[cli].sign_in_variable}/{FACTS[cli].sign_in_file}"
    write_program(tmp_path / cli, f'echo "$* $HOME $GH_TOKEN" > {tmp_path}/seen; echo half > {file}; exit 7')
    assert sign_in(cli, Runner(kind=cli), str(tmp_path), tmp_path / "data", ["--flag"]) == 7
    *words, home = (tmp_path / "seen").read_text().split()
    assert words[-2:] == ["login", "--flag"]
    assert not Path(home).exists()
    assert not probe_runner(cli, Runner(kind=cli), str(tmp_path), tmp_path / "data", has_key=False).signed_in
    with pytest.raises(InvalidInput, match="no sign-in"):
        sign_in("own", Runner(kind="command", command=("true",)), str(tmp_path), tmp_path / "data")
