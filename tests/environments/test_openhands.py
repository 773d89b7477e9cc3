"""Against the real agent server. `make test-openhands` installs it, and runs these."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from bobsled.contracts.environments import Environment
from bobsled.environments.execution import free_port
from bobsled.environments.openhands import Server
from bobsled.environments.providers import require_available
from bobsled.errors import Refusal
from tests.environments.providers import LIMITS, TOOLS, conform
from tests.support.sites import Yard, wait_until

pytestmark = pytest.mark.skipif("BOBSLED_TEST_OPENHANDS" not in os.environ, reason="optional: make test-openhands")
KEY = "dummy-session-key"


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Environment]:
    home, port = tmp_path_factory.mktemp("openhands"), free_port()
    (home / "key").write_text(f"\ufeff{KEY}\r\n")
    environment = Environment(execution="openhands", url=f"http://127.0.0.1:{port}/", key_file=str(home / "key"))
    env = {"PATH": os.defpath, "HOME": str(home), "SESSION_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    env |= dict.fromkeys(("OH_ENABLE_VSCODE", "OH_ENABLE_VNC", "OH_PRELOAD_TOOLS"), "false") | {"DO_NOT_TRACK": "1"}
    argv = [TOOLS / "openhands/bin/python", "-m", "openhands.agent_server", "--host", "127.0.0.1", "--port", str(port)]

    def answers() -> bool:
        assert process.poll() is None, (home / "log").read_text()
        with suppress(Refusal):
            Server(environment).require()
            return True
        return False

    with (home / "log").open("wb") as log, subprocess.Popen(argv, env=env, cwd=home, stdout=log, stderr=log) as process:
        try:
            wait_until(answers, 280)
            yield environment
        finally:
            process.kill()


def test_it_conforms(yard: Yard, server: Environment):
    unpromised = ("files", "network", "fixed_port", "cpu_limit", "memory_limit", "process_limit")
    assert conform(yard, server.but(**LIMITS)) == dict.fromkeys(unpromised, "skipped")


def test_an_agent_builds_through_it_and_leaves_nothing_in_its_history(yard: Yard, server: Environment):
    yard.env["VALUE"] = "only-for-the-command"
    script = "done(call('run', argv=['sh', '-c', 'echo $VALUE $SESSION_API_KEY | tee made']))"
    result = yard.run(script, environment=server, profile="brokered")
    assert (result.failure, yard.read(result, "made")) == (None, "only-for-the-command\n")
    kept = [file.read_bytes() for file in Path(server.key_file).parent.rglob("*") if file.is_file()]
    assert any(b"bobsled-guest" in content for content in kept)
    assert not any(b"only-for-the-command" in content for content in kept)


def test_a_wrong_key_is_named(server: Environment, tmp_path: Path):
    (tmp_path / "key").write_text("another")
    with pytest.raises(Refusal, match=r"401.*SESSION_API_KEY"):
        require_available(server.but(key_file=str(tmp_path / "key")), "")


def test_a_server_that_cannot_start_the_guest_is_the_environments_fault(yard: Yard, server, monkeypatch):
    monkeypatch.setattr("bobsled.environments.openhands.OpenHands.python", "no-such-python")
    with pytest.raises(Refusal, match="no-such-python"):
        yard.shell("true", environment=server)
