"""Whether a runner can start, and what it says of itself, found out with no model call."""

import json
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

from bobsled.contracts.config import Runner
from bobsled.contracts.names import RunnerKind
from bobsled.environments.execution import Command, Execution, Share, find_program
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.native import Native
from bobsled.environments.supervision import Watch
from bobsled.errors import Refusal
from bobsled.runners.answers import parse_object
from bobsled.runners.clis import CLIS, NO_UPDATES

_OFFLINE = {**NO_UPDATES, "COPILOT_OFFLINE": "true", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_LAUNCH_SECONDS = 60
_CLAUDE_CONTROL = ("-p", "--restricted", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
_INITIALIZE = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}

Ask = Callable[[tuple[str, ...], str], str]
"""Runs the program with these arguments and this input, and returns its output. Raises Refusal."""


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
        else f"Install it with `npm install -g {CLIS[runner.kind].package}`, or set `runners.{name}.executable`"
    )
    raise Refusal(
        "environment", f"The runner {name} needs {program}, which {problem}. {remedy} in .bobsled/config.yaml."
    )


def require_launch(name: str, program: str, path: str) -> None:
    _launch_once(name, program, path, identity_of(program))


def describe(name: str, kind: RunnerKind, program: str, path: str) -> tuple[str | None, tuple[str, ...]]:
    """A CLI's version, and the models that it knows. Raises Refusal if it does not start."""
    return _describe_once(name, kind, program, path, identity_of(program))


def identity_of(program: str) -> tuple[object, ...]:
    """Differs once the program has been replaced or upgraded."""
    real = Path(program).resolve()
    found = real.stat()
    return str(real), found.st_ino, found.st_size, found.st_ctime_ns


@lru_cache(maxsize=64)
def _launch_once(name: str, program: str, path: str, _version: tuple[object, ...]) -> None:
    with _asking(name, program, path) as ask:
        ask(("--version",), "")


@lru_cache(maxsize=64)
def _describe_once(
    name: str, kind: RunnerKind, program: str, path: str, _version: tuple[object, ...]
) -> tuple[str | None, tuple[str, ...]]:
    with _asking(name, program, path) as ask:
        return version_of(ask), models_of(kind, ask)


@contextmanager
def _asking(name: str, program: str, path: str) -> Iterator[Ask]:
    with tempfile.TemporaryDirectory(prefix="bobsled-probe-") as home:
        yield asker(name, program, path, Native(ServiceLoop(), Path(home, "family.json")), Path(home))


def asker(name: str, program: str, path: str, execution: Execution, home: Path) -> Ask:
    return partial(_ask, name, program, path, execution, Share("home", home, writable=True))


def _ask(
    name: str, program: str, path: str, execution: Execution, home: Share, words: tuple[str, ...], stdin: str
) -> str:
    said, complaint, place = bytearray(), bytearray(), execution.seen(home)
    command = Command((program, *words), {"PATH": path, "HOME": place, **_OFFLINE}, place, (home,), stdin.encode())
    ended = execution.run(command, Watch(threading.Event(), _LAUNCH_SECONDS, said.extend, complaint.extend))
    if ended.code == 0:
        return said.decode(errors="replace")
    how = "did not finish" if ended.code is None else f"exited with status {ended.code}"
    output = (said + complaint)[-600:].decode(errors="replace").strip() or "(no output)"
    raise Refusal(
        "environment",
        f"The runner {name} does not start: `{program} {' '.join(words)}` {how}: {output}\n"
        f"Reinstall it, or set `runners.{name}.executable` in .bobsled/config.yaml.",
    )


def version_of(ask: Ask) -> str | None:
    found = re.search(r"\d+\.\d+\.\d+(?:-[\w.]*\w)?", ask(("--version",), ""))
    return found[0] if found else None


def models_of(kind: RunnerKind, ask: Ask) -> tuple[str, ...]:
    """None, from a version that lists them in another way."""
    try:
        if kind == "claude":
            events = filter(None, map(parse_object, ask(_CLAUDE_CONTROL, json.dumps(_INITIALIZE) + "\n").split("\n")))
            replies = [event["response"]["response"] for event in events if event.get("type") == "control_response"]
            names = [model.get(key) for key in ("value", "resolvedModel") for model in replies[0]["models"]]
        elif kind == "codex":
            catalog = json.loads(ask(("debug", "models", "--bundled"), ""))
            names = [model["slug"] for model in catalog["models"] if model.get("visibility") != "hide"]
        else:
            section = ask(("help", "config"), "").partition("`model`:")[2].partition("\n\n")[0]
            names = re.findall(r'^\s*- "([^"]+)"', section, re.MULTILINE)
    except (Refusal, ValueError, LookupError, TypeError, AttributeError):
        return ()
    return tuple(dict.fromkeys(name for name in names if isinstance(name, str)))


def require_provider(name: str, runner: Runner) -> None:
    """Copilot's key is for a provider of the user's own, and its login only for GitHub."""
    if runner.kind != "copilot" or bool(runner.base_url) == bool(runner.credential_env):
        return
    both = f'runners: {{{name}: {{credential_env: PROVIDER_KEY, base_url: "https://YOUR-PROVIDER/v1"}}}}'
    raise Refusal(
        "login",
        f"The runner {name} needs `credential_env` and `base_url` together, or neither to use a GitHub login. "
        f"For a provider of your own, put in .bobsled/config.yaml: {both}",
    )
