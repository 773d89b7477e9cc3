"""Whether a runner can start, found out with no model call."""

import os
import tempfile
import threading
from functools import lru_cache
from pathlib import Path

from bobsled.contracts.config import Runner
from bobsled.environments.execution import Command, find_program
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.native import Native
from bobsled.environments.supervision import Watch
from bobsled.errors import Refusal

_PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex", "copilot": "@github/copilot"}
_USUAL_KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "copilot": "OPENAI_API_KEY"}
_NO_UPDATES = {"DISABLE_AUTOUPDATER": "1", "COPILOT_AUTO_UPDATE": "false", "COPILOT_OFFLINE": "true"}
_LAUNCH_SECONDS = 60


def locate(name: str, runner: Runner, path: str) -> str:
    """The runner's program. A `command` runner's relative path is inside the repository, so is returned as it is."""
    program = runner.command[0] if runner.command else os.path.expanduser(runner.executable or runner.kind)  # noqa: PTH111
    if "/" in program and not program.startswith("/"):
        if runner.command:
            return program
        raise Refusal("environment", f"`runners.{name}.executable` is {program}. Give an absolute path or a bare name.")
    if found := find_program(program, path):
        return found
    problem = "is not an executable file" if "/" in program else "is not on PATH"
    remedy = (
        f"Install it, or correct `runners.{name}.command`"
        if runner.command
        else f"Install it with `npm install -g {_PACKAGES[runner.kind]}`, or set `runners.{name}.executable`"
    )
    raise Refusal(
        "environment", f"The runner {name} needs {program}, which {problem}. {remedy} in .bobsled/config.yaml."
    )


def _identity(program: str) -> tuple[object, ...]:
    """Differs once the program has been replaced or upgraded."""
    real = Path(program).resolve()
    found = real.stat()
    return str(real), found.st_ino, found.st_size, found.st_ctime_ns


def require_launch(name: str, program: str, path: str) -> None:
    _launch_once(name, program, path, _identity(program))


@lru_cache(maxsize=64)
def _launch_once(name: str, program: str, path: str, _version: tuple[object, ...]) -> None:
    said = bytearray()
    with tempfile.TemporaryDirectory(prefix="bobsled-probe-") as home:
        command = Command((program, "--version"), {"PATH": path, "HOME": home, **_NO_UPDATES}, home)
        watch = Watch(threading.Event(), _LAUNCH_SECONDS, said.extend)
        ended = Native(ServiceLoop(), Path(home, "family.json")).run(command, watch)
    if ended.code != 0:
        how = "did not finish" if ended.code is None else f"exited with status {ended.code}"
        output = said[-600:].decode(errors="replace").strip() or "(no output)"
        raise Refusal(
            "environment",
            f"The runner {name} does not start: `{program} --version` {how}: {output}\n"
            f"Reinstall it, or set `runners.{name}.executable` in .bobsled/config.yaml.",
        )


def require_credential(name: str, runner: Runner) -> None:
    """For the three CLIs."""
    provider = ', base_url: "https://YOUR-PROVIDER/v1"' if runner.kind == "copilot" and not runner.base_url else ""
    key = runner.credential_env or _USUAL_KEYS[runner.kind]
    remedy = f"Add to .bobsled/config.yaml: runners: {{{name}: {{credential_env: {key}{provider}}}}}"
    if not runner.credential_env:
        raise Refusal("login", f"The runner {name} needs an API key; subscription logins are planned. {remedy}")
    if provider:
        raise Refusal("login", f"The runner {name} needs the `base_url` of the provider that its key is for. {remedy}")
