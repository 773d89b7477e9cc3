"""A simulated GitHub, and what people do on it."""

import json
import shlex
import shutil
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path

from bobsled.contracts.github import GitHubSettings
from tests.support.github.repository import BareRepository
from tests.support.github.server import TOKEN, Fault, Server
from tests.support.github.state import ACTIONS, Denied, Issue, Rules, State, stamp
from tests.support.programs import require
from tests.support.world import tools_in


def _locked(method):
    @wraps(method)
    def locked(self, *args, **options):
        with self.lock:
            return method(self, *args, **options)

    return locked


class FakeGitHub(State):
    """Use it in a `with`. Leaving that fails the test if a request or a reply broke GitHub's schema."""

    def __init__(self, root: Path, repository="acme/widgets", host="github.com"):
        require(shutil.which("gh") is not None, "gh", "sudo apt-get install gh")
        # A socket's path must be short.
        self._sockets = tempfile.TemporaryDirectory(prefix="gh-")
        self.socket = Path(self._sockets.name) / "socket"
        super().__init__(BareRepository(root / "github.git", self.socket), repository)
        self.host, self.url, self.home = host, str(self.bare.path), root / "gh-home"
        self.requests, self.errors, self.faults = [], [], []
        self.page_size, self.search_limit = 100, 1000
        self.limited_until, self.secondary_limit = 0, False
        self.config = {"repository": repository, "host": host, "poll_seconds": 0.2, "simulated": True}
        self.home.mkdir()
        (self.home / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {json.dumps(str(self.socket))}\n')
        (self.home / "hosts.yml").write_text(json.dumps({host: {"user": "robot", "oauth_token": TOKEN}}))
        self.variables = {"PATH": str(self.install_gh(tools_in(root / "gh-bin", "git sh"))), "HOME": str(self.home)}
        self._server = Server(self.socket, self)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._sockets.cleanup()
        assert not self.errors, self.errors[0]

    # Plugging it in

    def install_gh(self, folder):
        """The real gh, which whatever its environment has a throw-away home and reaches only this socket."""
        home, program = shlex.quote(str(self.home)), folder / "gh"
        program.unlink(missing_ok=True)
        confined = f"unset DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR\nexport HOME={home} GH_CONFIG_DIR={home}"
        program.write_text(f'#!/bin/sh\n{confined}\nexec {shlex.quote(shutil.which("gh"))} "$@"\n')
        program.chmod(0o755)
        return folder

    def settings(self, **changes):
        return GitHubSettings(**self.config | changes)

    def attach(self, world):
        """Give a World this gh, this repository as `origin`, and the `github` settings."""
        self.install_gh(Path(world.env["PATH"]))
        world.git("remote", "add", "origin", self.url)
        world.config["github"] = self.config
        return self

    def register(self, world, files=None, **config):
        """`World.register`, with main on GitHub before the repository is trusted."""
        self.attach(world)
        world.commit({"src/greeting.txt": "hi\n", "README.md": "A project.\n", **(files or {})})
        world.configure(trust=False, **config | {"github": self.config | config.get("github", {})})
        self.take(world.repo)
        world.bob("repo", "add", str(world.repo), "--trust")
        return world

    @_locked
    def take(self, repo, branch="main"):
        """Copy a branch from a local repository, past any protection."""
        self.bare.git("fetch", "-q", str(repo), f"+refs/heads/{branch}:refs/heads/{branch}")
        self.bare.read_refs()
        self.follow_refs()
        return self.head(branch)

    # An administrator

    @_locked
    def protect(self, **rules):
        """Takes the fields of `Rules`. It replaces the branch's classic protection, or the ruleset of that id."""
        new = Rules(**rules)
        self.rules = [*(it for it in self.rules if (it.branch, it.ruleset) != (new.branch, new.ruleset)), new]
        self.bare.guard(it.branch for it in self.rules)

    @_locked
    def unprotect(self):
        self.rules = []
        self.bare.guard([])

    # People

    @_locked
    def open_issue(self, title, body=None, by="outsider"):
        number = len(self.issues) + 1
        self.issues[number] = Issue(number, title, body, by)
        return number

    @_locked
    def open_pull(self, branch, title="A change", body=None, base="main", by="colleague"):
        return self.add_pull(branch, base, title, body, by).number

    @_locked
    def commit(self, files, branch="main", by="colleague", message="By hand"):
        """Commit to any branch, past its protection. A new one starts from main."""
        commit = self.bare.commit_files(self.head(branch) or self.head(), files, by, message)
        self.bare.set_ref(f"refs/heads/{branch}", commit)
        self.follow_refs()
        return commit

    @_locked
    def delete_branch(self, branch):
        self.bare.set_ref(f"refs/heads/{branch}", None)
        self.follow_refs()

    def read(self, path, revision="main"):
        return self.bare.git("show", f"{revision}:{path}")

    @_locked
    def review(self, number, state, body="", by="maintainer", commit=None):
        pull = self.pulls[number]
        if by == pull.author and state != "COMMENTED":
            raise Denied(422, "Can not approve or request changes on your own pull request")
        pull.reviews.append(review := self.written(by, body, state=state, commit=commit or pull.head))
        return review["id"]

    def approve(self, number, body="", **who):
        return self.review(number, "APPROVED", body, **who)

    def request_changes(self, number, body="Please change this.", **who):
        return self.review(number, "CHANGES_REQUESTED", body, **who)

    @_locked
    def dismiss(self, number, review):
        next(it for it in self.pulls[number].reviews if it["id"] == review)["state"] = "DISMISSED"

    @_locked
    def comment(self, number, body, by="maintainer", path=None, line=1):
        """With `path`, on a line of the diff."""
        issue = self.issues[number]
        if not path:
            issue.comments.append(comment := self.written(by, body))
            return comment["id"]
        place = {"path": path, "line": line, "commit": issue.head, "review": self.review(number, "COMMENTED", by=by)}
        issue.line_comments.append(comment := self.written(by, body, **place))
        return comment["id"]

    @_locked
    def merge(self, number, method="merge", by="maintainer", force=False):
        """Raises `Denied` if the rules forbid it, unless forced."""
        self.merge_directly(self.pulls[number], method, by, force=force)
        return self.pulls[number].merge_commit

    @_locked
    def close(self, number):
        self.end(self.issues[number])

    @_locked
    def add_asset(self, release, name, content, state="uploaded"):
        asset = {"id": next(self.ids), "release": release, "name": name, "content": content, "state": state}
        return self.assets.setdefault(asset["id"], asset)

    # Apps. `on` is a commit, or a pull request's number for its head.

    def _commit_of(self, on):
        return self.pulls[on].head if isinstance(on, int) else on

    @_locked
    def check(self, on, name="ci", conclusion="success", app=ACTIONS, summary=None, annotations=()):
        """A conclusion of None is still running. An annotation is (path, line, message)."""
        run = {"conclusion": conclusion, "app": app, "summary": summary, "annotations": annotations}
        self.check_runs.append(run | {"id": next(self.ids), "on": (self._commit_of(on), name)})

    @_locked
    def status(self, on, name="ci", state="success", by="colleague", summary=None):
        app = self.apps.get(by.removesuffix("[bot]")) if by.endswith("[bot]") else None
        status = {"state": state, "by": by, "app": app, "summary": summary}
        self.statuses.append(status | {"id": next(self.ids), "on": (self._commit_of(on), name)})

    @_locked
    def add_run(self, name="CI", conclusion="success", at=None, seconds=60, branch="main", **fields):
        """A run of a workflow. `fields` are as in GitHub's reply."""
        at = at or datetime.now(UTC)
        run = {"id": next(self.ids), "name": name, "path": f".github/workflows/{name.lower()}.yml", "event": "push"}
        run |= {"head_branch": branch, "head_sha": self.head(branch) or "0" * 40, "run_attempt": 1}
        run |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        run |= {"created_at": stamp(at), "run_started_at": stamp(at)}
        self.runs.append(run := run | {"updated_at": stamp(at + timedelta(seconds=seconds))} | fields)
        return run

    # The merge queue, which moves only when told to

    @_locked
    def merge_group(self, number):
        """The commit on which the queue wants its checks: this pull request on the base as it is now."""
        pull = self.pulls[number]
        assert number in self.queue, f"{number} is not queued"
        if not pull.group or not self.bare.contains(pull.group, self.head(pull.base)):
            pull.group = self.combined(pull, self.queue_method(pull.base))
            self.bare.set_ref(f"refs/heads/gh-readonly-queue/{pull.base}/pr-{number}", pull.group)
        return pull.group

    @_locked
    def run_queue(self, conclusion="success"):
        """Merge or drop each entry in turn. Its required checks end so; with None, what was reported decides."""
        for number, by in list(self.queue.items()):
            pull, results = self.pulls[number], set()
            try:
                group = self.merge_group(number)
            except Denied:
                self.leave_queue(pull)
                continue
            for name, app in (check for rules in self.rules_for(pull.base) for check in rules.checks.items()):
                if conclusion:
                    self.check(group, name, conclusion, app or ACTIONS)
                results.add(self.result_of(group, name, app))
            if "failed" in results:
                self.leave_queue(pull)
            elif "pending" in results:
                return
            else:
                self.land(pull, group, by)

    # Faults. Each fires once, on the next request of its kind: a mutation's `kind`, or "read".

    def _arm(self, fault):
        assert fault.kind != "push" or (fault.done and not fault.before and not fault.status), "git is not asked first"
        self.faults.append(fault)
        return fault

    def drop_reply(self, kind, done=True):
        return self._arm(Fault(kind, drop=True, done=done))

    def after(self, kind, function, drop=True):
        """Call a function once it is done, and before any reply."""
        return self._arm(Fault(kind, after=function, drop=drop))

    def before(self, kind, function):
        return self._arm(Fault(kind, before=function))

    def fail(self, kind, status=502, done=False, **message):
        return self._arm(Fault(kind, status=status, done=done, **message))

    def rate_limit(self, seconds, secondary=False):
        self.limited_until, self.secondary_limit = time.time() + seconds, secondary
