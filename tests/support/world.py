"""A user's machine in miniature: a repository, a data folder, a scripted agent, and the real command line."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import fake_agent, forks

BOBSLED = str(Path(sys.executable).with_name("bobsled"))
PYTHON = str(Path(sys.executable).resolve())
# A PATH of only these, so that no probe can find an agent CLI that happens to be on the machine.
TOOLS = "bash bwrap cat cmp cp echo env false git grep head ls mkdir mv node rm sed seq sh sleep tail touch true"
NOT_BROKEN = ["sh", "-c", "! grep -r broken src"]


def plan(*paths, **fields):
    return {"output": {"markdown": "The plan.\n", "tasks": [fake_agent.PLAN | {"owned_paths": list(paths)}], **fields}}


def verdict(word, *findings):
    listed = [
        {"severity": severity, "message": message, "path": "src/greeting.txt", "line": 1}
        for severity, message in findings
    ]
    return {"output": {"verdict": word, "summary": "Looked.", "findings": listed}}


def roles(change):
    return [attempt["role"] for attempt in change["attempts"]]


def fresh(items):
    return [item for item in items if not item["stale"]]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def tools_in(folder, names=TOOLS):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names.split():
        if (found := shutil.which(name)) and not (folder / name).exists():
            (folder / name).symlink_to(found)
    return folder


class World:
    def __init__(self, root: Path, name="repo"):
        self.root, self.repo, self.home = root, root / name, root / "data"
        self.script_file = root / f"{name}-script.json"
        self.env = {
            "PATH": str(tools_in(root / "path" / "bin")),
            "HOME": os.environ["HOME"],
            "BOBSLED_HOME": str(self.home),
            "LANG": "C.UTF-8",
        }
        self.cold = False
        """Start each process as users do, even where it could be forked."""
        self.script()
        agent = {
            "kind": "command",
            "command": [PYTHON, "-IS", fake_agent.__file__, str(self.script_file)],
            "simulated": True,
        }
        self.config = {
            "checks": {"test": NOT_BROKEN},
            "routes": {
                "default": {"runner": "maker", "model": "gpt-5"},
                "routine_review": {"runner": "critic", "model": "claude-sonnet-4-5"},
                "security_review": {"runner": "critic", "model": "claude-opus-4-5"},
            },
            "runners": {"maker": agent, "critic": agent},
        }
        self.repo.mkdir()
        self.git("init", "-q", "-b", "main")

    def script(self, **rules):
        self.script_file.write_text(json.dumps({role: r if isinstance(r, list) else [r] for role, r in rules.items()}))

    def register(self, files=None, **config):
        self.commit({"src/greeting.txt": "hi\n", "README.md": "A project.\n", **(files or {})})
        self.configure(trust=False, **config)
        self.bob("repo", "add", str(self.repo), "--trust")
        return self

    def configure(self, trust=True, **config):
        self.config |= config
        self.commit({".bobsled/config.yaml": json.dumps(self.config, indent=1)})
        if trust:
            self.bob("repo", "trust")

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.repo, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, cwd=None):
        for name, text in files.items():
            path = (cwd or self.repo) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.git("add", "--", *files, cwd=cwd)
        self.git("commit", "-q", "--allow-empty", "-m", "By hand", cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def commit_on(self, branch, files):
        """Commit to a branch that is not checked out, making it from main if need be."""
        folder, exists = self.root / "by-hand", self.git("branch", "--list", branch)
        self.git("worktree", "add", "-q", str(folder), *([branch] if exists else ["-b", branch, "main"]))
        commit = self.commit(files, cwd=folder)
        self.git("worktree", "remove", str(folder))
        return commit

    def run(self, *args, stdin="", env=None, cwd=None):
        argv, cwd, env = [BOBSLED, *map(str, args)], cwd or self.repo, self.env | (env or {})
        if forks.can_fork(env) and not self.cold:
            return forks.run_command(argv, cwd, env, stdin)
        return subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, text=True)

    def bob(self, *args, status=0, **how):
        done = self.run(*args, "--json", **how)
        assert done.returncode == status, f"{done.stdout[:3000]}\n{done.stderr}\n{self.plane_log()}"
        return json.loads(done.stdout)

    def error(self, *args, status, **how):
        return self.bob(*args, status=status, **how)["error"]

    def plane_log(self):
        return log.read_text() if (log := self.home / "control.log").exists() else ""

    def new(self, *options, title="Say hello", **how):
        return self.bob("new", title, *options, **how)

    def wait(self, change, status=0):
        return self.bob("wait", change["id"], "--timeout", "120", status=status)

    def approve(self, change, *options, **how):
        return self.bob("approve", change["id"], "--digest", change["gate"]["digest"], *options, **how)

    def rework(self, change, comment, *options):
        return self.bob("rework", change["id"], "--digest", change["gate"]["digest"], "--comment", comment, *options)

    def reach(self, gate, change=None):
        """Approve every gate before this one. With None, go on until the change blocks or ends."""
        change = change or self.new()
        while True:
            change = json.loads(self.run("wait", change["id"], "--timeout", "120", "--json").stdout)
            if not change["gate"] or change["gate"]["name"] == gate:
                assert gate is None or change["gate"], f"{change['state']} {change['blocked']}\n{self.plane_log()}"
                return change
            self.approve(change)

    def blocked(self, reason, change=None):
        change = change or self.new()
        while (change := json.loads(self.run("wait", change["id"], "--timeout", "120", "--json").stdout))["gate"]:
            assert change["gate"]["name"] != "pr", "the pr gate opened"
            self.approve(change)
        assert (change["blocked"] or {}).get("reason") == reason, (
            f"{change['state']} {change['blocked']}\n{self.plane_log()}"
        )
        return change

    def prompt(self, attempt):
        return (self.home / "files" / attempt["prompt"][:2] / attempt["prompt"]).read_text()

    def log(self, change):
        return "\n".join(entry["text"] for entry in self.bob("logs", change["id"])["entries"])

    def sql(self, query):
        return self.bob("sql", query)

    def planes(self):
        """The control planes of this data folder, and so only those that this test started."""
        found = [p for p in psutil.process_iter(["cmdline", "ppid"]) if self._is_plane(p.pid, p.info["cmdline"] or [])]
        # A child looks the same until it has started its own program.
        return [p for p in found if p.info["ppid"] not in {other.pid for other in found}]

    def _is_plane(self, pid, argv):
        if argv[-3:-1] == [forks.SERVER, "plane"]:
            with suppress(OSError):
                return str(Path(f"/proc/{pid}/fd/2").readlink()).startswith(str(self.home / "control.log"))
        return argv[-2:] == ["bobsled.api", str(self.home)]

    def crash(self):
        self._end(signal.SIGKILL)

    def close(self):
        self._end(signal.SIGTERM)

    def _end(self, how):
        for plane in (planes := self.planes()):
            with suppress(psutil.NoSuchProcess):
                plane.send_signal(how)
        until(lambda: all(map(_is_gone, planes)) and not self.planes())


def _is_gone(process):
    """A dying process loses its arguments first, and its socket only with its last thread."""
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    return True
