"""Makes the demo's repository: a small cache with a bug, its tests, and a config that uses the scripted agent."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bobsled.attempts.preflight import check_environment
from bobsled.contracts.config import Environment
from bobsled.contracts.names import CONFIG_PATH
from bobsled.demo import agent
from bobsled.errors import Refusal
from bobsled.git.command import run_git

TITLE = "Fix TTL expiry"
_CONFIG = """\
checks:
  test: [{python}, -m, unittest, -v]
routes:
  default: {{runner: writer, model: scripted-writer}}
  routine_review: {{runner: reviewer, model: scripted-reviewer}}
runners:  # Both are one script. No model is called.
  writer: {{kind: command, command: [{python}, {agent}], simulated: true}}
  reviewer: {{kind: command, command: [{python}, {agent}], simulated: true}}
"""
_NATIVE = """\
environments:  # bubblewrap is not available here, so nothing is isolated.
  default: {execution: native, allow_native: true}
"""


@dataclass(frozen=True)
class Sample:
    path: Path
    no_sandbox: str | None
    """Why the sandbox cannot be used here, if it cannot."""


def make_sample(home: Path) -> Sample:
    no_sandbox = None
    try:
        check_environment(Environment(), os.environ.get("PATH", os.defpath))
    except Refusal as refusal:
        no_sandbox = refusal.message
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    root = Path(tempfile.mkdtemp(prefix="sample-", dir=home))
    python, script = (
        json.dumps(str(Path(path).resolve()), ensure_ascii=False) for path in (sys.executable, agent.__file__)
    )
    config = _CONFIG.format(python=python, agent=script) + _NATIVE * bool(no_sandbox)
    for name, text in (agent.STARTING_FILES | {CONFIG_PATH: config}).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    run_git(root, "init", "--quiet", "--initial-branch=main")
    run_git(root, "add", "--all")
    identity = ("-c", "user.name=Bobsled demo", "-c", "user.email=bobsled@localhost")
    run_git(root, *identity, "commit", "--quiet", "--message=Add a cache whose entries never expire")
    return Sample(root, no_sandbox)
