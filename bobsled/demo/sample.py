"""Makes the demo's repository: a small cache with a bug, its tests, and a config that uses the scripted agent."""

import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bobsled.attempts.preflight import check_environment
from bobsled.client.transport import Client
from bobsled.contracts.environments import Environment
from bobsled.contracts.names import CONFIG_PATH
from bobsled.demo import agent
from bobsled.errors import Refusal
from bobsled.git.command import run_git

TITLE = agent.FIX_EXPIRY
_CONFIG = """\
checks:
  test: [{checker}, -m, unittest, -v]
routes:
  default: {{runner: writer, model: scripted-writer}}
  routine_review: {{runner: reviewer, model: scripted-reviewer}}
  security_review: {{runner: reviewer, model: scripted-reviewer}}
families: {{script-a: scripted-writer, script-b: scripted-reviewer}}
runners:  # Both are one script. No model is called.
  writer: {{kind: command, command: [{python}, {agent}], simulated: true}}
  reviewer: {{kind: command, command: [{python}, {agent}], simulated: true}}
"""
_POLICY = "---\nrule: {no_deleted_tests: true, no_secrets: true}\n---\nEvery change in behaviour has a test.\n"
_NATIVE = """\
environments:  # The sandbox is not available here, so nothing is isolated.
  default: {execution: native, allow_native: true}
"""
_KEYS = '''\
"""Cache keys that do not give away what they stand for."""

import hashlib


def key_for(user, resource):
    return hashlib.sha256(f"{user}:{resource}".encode()).hexdigest()
'''
_BRANCHES: tuple[tuple[str, str, dict[str, str], dict[str, str]], ...] = (
    ("hashed-keys", agent.HASH_KEYS, {"keys.py": _KEYS}, {"author": "writer/scripted-writer"}),
    ("pickle", "Save the cache to disk", {"disk.py": "from pickle import dump, load\n"}, {"risk": "high"}),
)


@dataclass(frozen=True)
class Sample:
    path: Path
    no_sandbox: str | None
    """Why the sandbox cannot be used here, if it cannot."""


def _why_no_sandbox() -> str | None:
    try:
        check_environment(Environment(), os.environ.get("PATH", os.defpath))
    except Refusal as refusal:
        return refusal.message
    if Environment().needs_trial:
        return "On this system the sandbox is used only once `bobsled trial` has passed."
    return None


def _quoted(path: str) -> str:
    return json.dumps(str(Path(path).resolve()), ensure_ascii=False)


def make_sample(home: Path) -> Sample:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    root = Path(tempfile.mkdtemp(prefix="sample-", dir=home), "ttl-cache")
    no_sandbox, python = _why_no_sandbox(), _quoted(sys.executable)
    checker = "python3" if shutil.which("python3") else python
    config = _CONFIG.format(checker=checker, python=python, agent=_quoted(agent.__file__))
    config += _NATIVE if no_sandbox else ""
    files = agent.STARTING_FILES | {CONFIG_PATH: config, ".bobsled/policies/tests.md": _POLICY}
    run_git(root.parent, "init", "--quiet", "--initial-branch=main", root.name)
    _commit(root, files, "Add a cache whose entries never expire")
    return Sample(root, no_sandbox)


def _commit(folder: Path, files: dict[str, str], message: str) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    run_git(folder, "add", "--all")
    identity = ("-c", "user.name=Bobsled demo", "-c", "user.email=bobsled@localhost")
    run_git(folder, *identity, "commit", "--quiet", f"--message={message}")


def add_more_changes(client: Client, sample: Sample) -> None:
    """Changes at other stages. Nothing is approved for the person: each path has no earlier gate."""
    started = [client.work("new", repo=sample.path, title=agent.REPORT_SIZE)]
    started.append(client.work("new", repo=sample.path, title=agent.ADD_CLEAR, quick=True))
    started.append(client.work("new", repo=sample.path, title=agent.LIMIT_SIZE))
    for branch, title, files, declared in _BRANCHES:
        with tempfile.TemporaryDirectory() as folder:
            run_git(sample.path, "worktree", "add", "--quiet", "-b", branch, folder, "main")
            _commit(Path(folder), files, title)
        run_git(sample.path, "worktree", "prune")
        started.append(client.work("new", repo=sample.path, title=title, branch=branch, **declared))
    for change in started:
        client.wait(change["id"])
