"""A data folder with a mirror, on which to run agents and checks with no control plane."""

import itertools
import os
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
import pytest

from bobsled.attempts.agent import run_agent
from bobsled.attempts.checks import run_checks
from bobsled.attempts.runtime import Context, Runtime
from bobsled.contracts.attempts import Action, AgentEvent, AgentRequest, AgentResult, CheckRequest, CheckResult, Site
from bobsled.contracts.config import Check, Runner
from bobsled.contracts.environments import Environment
from bobsled.git.command import paths_of, run_git, text_of
from tests.support.scripted_model import KEY, KEY_VARIABLE, ScriptedModel

NATIVE = Environment(execution="native", allow_native=True)
PYTHON = str(Path(sys.executable).resolve())
_PRELUDE = """\
import json, os, pathlib, subprocess, sys, time
task = json.load(sys.stdin)
def emit(**event): print(json.dumps(event), flush=True)
def done(summary="done", **more): emit(type="result", **{"output": {"summary": summary}, **more})
def sh(script): subprocess.run(script, shell=True, check=True)
def call(tool, **arguments):
    import urllib.request
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {"Authorization": f"Bearer {task['broker']['token']}", "Content-Type": "application/json"}
    headers["Accept"] = "application/json, text/event-stream"
    reply = urllib.request.urlopen(urllib.request.Request(task["broker"]["url"], json.dumps(body).encode(), headers))
    return json.load(reply)["result"]["content"][0]["text"]
"""


class Yard:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.data_home = root / "data"
        self.mirror = self.data_home / "mirror.git"
        self.mirror.mkdir(parents=True)
        run_git(self.mirror, "init", "--bare", "--template=")
        (self.mirror / "info").mkdir()
        (self.mirror / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding !diff !merge\n")
        self.runtime = Runtime(b"test key")
        self.cancel = threading.Event()
        self.env: dict[str, str] = {}
        self.secrets: dict[str, str] = {}
        self.authorize: Callable[[Action], str | None] = lambda action: None
        self.actions: list[tuple[Action, str | None]] = []
        self.record: Callable[[Action, str | None], None] = lambda *call: self.actions.append(call)
        self.path = os.defpath + os.pathsep + os.environ["PATH"]
        self._numbers = itertools.count()
        self.base = self.head = ""
        self.base = self.commit({"README.md": "base\n"})
        self.commit({"hello.txt": "hello\n"})

    def commit(self, files: Mapping[str, str | tuple[str, str]]) -> str:
        """Add files on top of the last commit. A pair is a git mode and the content (for a gitlink, the id)."""
        stream = "commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n"
        stream += f"from {self.head}\n" if self.head else ""
        for path, entry in files.items():
            mode, content = entry if isinstance(entry, tuple) else ("100644", entry)
            inline = f"M {mode} inline {path}\ndata {len(content.encode())}\n{content}\n"
            stream += f"M {mode} {content} {path}\n" if mode == "160000" else inline
        run_git(self.mirror, "fast-import", "--quiet", stdin=stream.encode())
        self.head = text_of(run_git(self.mirror, "rev-parse", "refs/heads/main"))
        return self.head

    @property
    def context(self) -> Context:
        return Context(self.runtime, self.env, self.secrets, self.cancel, self.authorize, self.record)

    def site(self, **changes: Any) -> Site:
        return Site(
            directory=str(self.data_home / f"runs/{next(self._numbers)}"),
            data_home=str(self.data_home),
            mirror=str(self.mirror),
            commit=self.head,
            base=self.base,
            environment=Environment(),
            path=self.path,
        ).but(**changes)

    def script(self, body: str) -> Runner:
        """A `command` runner in Python. It has `task`, `emit`, `done`, `sh` and, for the broker, `call`."""
        file = self.root / f"agent-{next(self._numbers)}.py"
        file.write_text(_PRELUDE + textwrap.dedent(body))
        return Runner(kind="command", command=(PYTHON, "-IS", str(file)))

    def request(self, runner: Runner | str, **changes: Any) -> AgentRequest:
        """Takes a runner or the body of a script, and any fields of the request or of its site."""
        site = {name: changes.pop(name) for name in list(changes) if name in Site.model_fields}
        runner = self.script(runner) if isinstance(runner, str) else runner
        return AgentRequest(
            site=self.site(**site),
            role="build",
            runner_name=runner.kind,
            runner=runner,
            model="asked-for",
            profile="isolated",
            prompt="Do the work.",
            output="build",
            timeout_seconds=90,
            idle_seconds=60,
        ).but(**changes)

    def run(self, runner: Runner | str, **changes: Any) -> AgentResult:
        return run_agent(self.request(runner, **changes), self.context)

    def checks(self, checks: Mapping[str, Any], **site: Any) -> list[CheckResult]:
        parsed = {name: Check.model_validate(check) for name, check in checks.items()}
        return list(run_checks(CheckRequest(site=self.site(**site), checks=parsed), self.context))

    def shell(self, script: str, **site: Any) -> tuple[str, str]:
        """The outcome and the log of one shell script, run as a check."""
        [result] = self.checks({"test": ["sh", "-ec", script]}, **site)
        return result.outcome, Path(result.log).read_text()

    def diff(self, result: AgentResult) -> dict[str, str]:
        """Git's status letter for each path that the harvest changes."""
        assert result.harvest, result.failure
        fields = paths_of(
            run_git(self.mirror, "diff-tree", "-r", "-z", "--name-status", self.head, result.harvest.tree)
        )
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def read(self, result: AgentResult, path: str) -> str:
        assert result.harvest, result.failure
        return run_git(self.mirror, "cat-file", "blob", f"{result.harvest.tree}:{path}").stdout.decode()


@pytest.fixture
def yard(tmp_path: Path, bubblewrap: None) -> Iterator[Yard]:
    made = Yard(tmp_path)
    yield made
    made.runtime.close()


@pytest.fixture
def cli_cache(yard: Yard, tmp_path_factory: pytest.TempPathFactory) -> None:
    """Copilot unpacks itself once for all the tests of a process."""
    shared = tmp_path_factory.getbasetemp() / "cli-cache"
    shared.mkdir(exist_ok=True)
    (yard.data_home / "cache").symlink_to(shared)


@pytest.fixture
def model(yard: Yard, cli_cache: None) -> Iterator[ScriptedModel]:
    yard.secrets[KEY_VARIABLE] = KEY
    with ScriptedModel() as server:
        yield server


def events_of(result: AgentResult) -> list[AgentEvent]:
    assert result.transcript
    return [AgentEvent.model_validate_json(line) for line in Path(result.transcript).read_bytes().splitlines()]


def wait_until(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met in time"
        time.sleep(0.02)


def unique_sleep() -> str:
    """A long `sleep` command that `is_running` can tell from any other."""
    return f"sleep 120.{int.from_bytes(os.urandom(4))}"


def is_running(command: str) -> bool:
    return any(process.info["cmdline"] == command.split() for process in psutil.process_iter(["cmdline"]))


def write_program(path: Path, script: str, interpreter: str | Path = "/bin/sh") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{interpreter}\n{script}\n")
    path.chmod(0o755)
    return path
