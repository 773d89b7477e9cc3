"""What the fake holds, and GitHub's rules for changing it."""

import itertools
import threading
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from bobsled.broker.github import codeowners

ACTIONS = 15368
"""The id of the GitHub Actions app."""


class Denied(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status, self.message = status, message


def stamp(moment=None):
    return f"{(moment or datetime.now(UTC)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class Rules:
    branch: str = "main"
    approvals: int = 1
    code_owners: bool = False
    dismiss_stale: bool = False
    checks: dict = field(default_factory=lambda: {"ci": ACTIONS})
    """Each name with its app's id, or with None for any app."""
    strict: bool = False
    queue: str | None = None
    """The merge queue's method."""
    linear: bool = False
    force_pushes: bool = False
    admins_bypass: bool = False
    bypass_teams: tuple = ()
    """Only in classic protection."""
    methods: tuple = ("merge", "squash", "rebase")
    """Only in a ruleset."""
    ruleset: int | None = None
    """A ruleset's id; None is classic protection."""


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    author: str
    state: str = "open"
    comments: list = field(default_factory=list)
    created_at: str = field(default_factory=stamp)
    updated_at: str = field(default_factory=stamp)
    closed_at: str | None = None


@dataclass
class Pull(Issue):
    branch: str = ""
    base: str = "main"
    head: str = ""
    draft: bool = False
    reviews: list = field(default_factory=list)
    line_comments: list = field(default_factory=list)
    merged_by: str | None = None
    merge_commit: str | None = None
    group: str | None = None
    """The merge queue's commit."""
    called: str | None = None
    """A mergeable state to report in place of the true one. GitHub computes it late, and merges in its own way."""


class State:
    def __init__(self, bare, repository):
        self.bare, self.repository = bare, repository
        self.lock = threading.RLock()
        self.ids = itertools.count(1001)
        self.login = "robot"
        self.people = {"robot": "admin", "maintainer": "write", "colleague": "write", "outsider": "read"}
        self.teams, self.apps = {}, {"github-actions": ACTIONS}
        self.rules, self.protection_available = [], True
        self.merge_methods = ("merge", "squash", "rebase")
        self.issues, self.queue = {}, {}
        self.check_runs, self.statuses, self.runs = [], [], []
        self.releases, self.assets, self.asset_digests = {}, {}, True
        self.merge_requests = {}
        self.renamed = False
        self.counts = Counter()

    @property
    def pulls(self):
        return {number: it for number, it in self.issues.items() if isinstance(it, Pull)}

    def head(self, branch="main"):
        return self.bare.refs.get(f"refs/heads/{branch}")

    def rules_for(self, branch):
        return [rules for rules in self.rules if rules.branch == branch]

    def queue_method(self, branch):
        return next((rules.queue for rules in self.rules_for(branch) if rules.queue), None)

    def can_write(self, login):
        return self.people.get(login) in ("write", "admin")

    def bypasses(self, login, rules):
        return rules.admins_bypass and self.people.get(login) == "admin"

    def follow_refs(self):
        for pull in self.pulls.values():
            if pull.state != "open" or (head := self.head(pull.branch)) == pull.head:
                continue
            self.leave_queue(pull)
            if not head:
                self.end(pull)
                continue
            pull.head, pull.updated_at = head, stamp()
            self.bare.set_ref(f"refs/pull/{pull.number}/head", head)
            if any(rules.dismiss_stale for rules in self.rules_for(pull.base)):
                for review in pull.reviews:
                    review["state"] = "DISMISSED" if review["state"] == "APPROVED" else review["state"]

    def add_pull(self, branch, base, title, body, author, draft=False):
        if not self.head(branch) or not self.head(base):
            raise Denied(422, "Validation Failed: invalid head or base")
        if any((it.branch, it.base, it.state) == (branch, base, "open") for it in self.pulls.values()):
            raise Denied(422, f"A pull request already exists for {self.repository.split('/')[0]}:{branch}.")
        if self.bare.contains(self.head(base), self.head(branch)):
            raise Denied(422, f"No commits between {base} and {branch}")
        number = len(self.issues) + 1
        pull = Pull(number, title, body, author, branch=branch, base=base, head=self.head(branch), draft=draft)
        self.bare.set_ref(f"refs/pull/{number}/head", pull.head)
        return self.issues.setdefault(number, pull)

    def written(self, by, body, **fields):
        return {"id": next(self.ids), "by": by, "body": body, "at": stamp(), **fields}

    def end(self, issue):
        issue.state, issue.closed_at, issue.updated_at = "closed", stamp(), stamp()
        if isinstance(issue, Pull):
            self.leave_queue(issue)

    def leave_queue(self, pull):
        self.queue.pop(pull.number, None)
        pull.group = None

    def result_of(self, commit, name, app):
        runs = [
            run["conclusion"] for run in self.check_runs if run["on"] == (commit, name) and app in (None, run["app"])
        ]
        states = [it["state"] for it in self.statuses if it["on"] == (commit, name) and app in (None, it["app"])]
        latest = runs[-1:] + states[-1:]
        if not latest or {None, "pending"} & set(latest):
            return "pending"
        return "passed" if set(latest) <= {"success", "neutral", "skipped"} else "failed"

    def _owners_approve(self, pull, approvers):
        base = self.head(pull.base)
        texts = (self.bare.run("show", f"{base}:{place}") for place in codeowners.PLACES)
        file = codeowners.parse(next((done.stdout for done in texts if done.returncode == 0), ""))
        names = {f"@{login}" for login in approvers}
        names |= {f"@{team}" for team, members in self.teams.items() if approvers & set(members)}
        paths = self.bare.git("diff", "--name-only", "--no-renames", f"{base}...{pull.head}").splitlines()
        return all(names & set(owners) for path in paths if (owners := file.owners_of(path)))

    def obstacle(self, pull, login=None):
        """The mergeable state and the reason, if something forbids merging. With `login`, less what they bypass."""
        base = self.head(pull.base)
        if pull.draft:
            return "draft", "Pull Request is still a draft"
        if not self.bare.merged_tree(base, pull.head):
            return "dirty", "Pull Request is not mergeable"
        latest = {r["by"]: r["state"] for r in pull.reviews if r["state"] != "COMMENTED" and self.can_write(r["by"])}
        approvers = {name for name, state in latest.items() if state == "APPROVED"}
        for rules in self.rules_for(pull.base):
            if self.bypasses(login, rules):
                continue
            if rules.strict and rules.checks and not rules.queue and not self.bare.contains(pull.head, base):
                return "behind", "Head branch is not up to date with the base branch"
            if len(approvers) < rules.approvals or (rules.approvals and "CHANGES_REQUESTED" in latest.values()):
                return "blocked", f"At least {rules.approvals} approving review is required"
            if rules.code_owners and not self._owners_approve(pull, approvers):
                return "blocked", "Waiting on code owner review"
            for name, app in rules.checks.items():
                if self.result_of(pull.head, name, app) != "passed":
                    return "blocked", f'Required status check "{name}" is expected.'
        return None

    def mergeable_state(self, pull):
        if pull.state != "open":
            return "unknown"
        if pull.called:
            return pull.called
        if obstacle := self.obstacle(pull):
            return obstacle[0]
        names = {it["on"][1] for it in self.check_runs + self.statuses if it["on"][0] == pull.head}
        return "clean" if all(self.result_of(pull.head, name, None) == "passed" for name in names) else "unstable"

    def merge_directly(self, pull, method, by, message=None, force=False):
        rules = [] if force else [it for it in self.rules_for(pull.base) if not self.bypasses(by, it)]
        if pull.state != "open":
            raise Denied(405, "Pull Request is not mergeable")
        if not force and (obstacle := self.obstacle(pull, by)):
            raise Denied(405, obstacle[1])
        if any(it.queue for it in rules):
            raise Denied(405, "Changes must be made through the merge queue")
        forbidden = any(method not in it.methods or (it.linear and method == "merge") for it in rules)
        if forbidden or method not in self.merge_methods:
            raise Denied(405, f"The merge method {method} is not allowed on this repository.")
        self.land(pull, self.combined(pull, method, message), by)

    def combined(self, pull, method, message=None):
        message = message or f"{pull.title} (#{pull.number})\n"
        if not (commit := self.bare.combine(method, self.head(pull.base), pull.head, message, pull.author)):
            raise Denied(405, "This branch has conflicts")
        return commit

    def land(self, pull, commit, by):
        self.bare.set_ref(f"refs/heads/{pull.base}", commit)
        pull.merged_by, pull.merge_commit = by, commit
        self.end(pull)
