"""Histories of landed changes, made with the real workflow and real git, and with no control plane or agent."""

import json
import subprocess
from datetime import UTC, datetime
from itertools import count

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.change import ARTIFACTS, Birth, Landing
from bobsled.contracts.evidence import LedgerHead, Receipt
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Attempt, Person, Routing
from bobsled.contracts.outputs import Disposition, ReportedFinding
from bobsled.contracts.tasks import TaskSpec
from bobsled.git.command import run_git
from bobsled.git.mirror import Mirror
from bobsled.project.policy import load_policy
from bobsled.project.snapshot import snapshot_at
from bobsled.records.render import folder_of, render
from bobsled.records.signatures import approval_statement, sign
from bobsled.workflow.creation import Create, create
from bobsled.workflow.decision import Decision
from bobsled.workflow.gates import Approve, Submit
from bobsled.workflow.guards import Facts
from bobsled.workflow.holds import Waive
from bobsled.workflow.landing import MoveBranch
from bobsled.workflow.outer import ApprovedOnGitHub
from bobsled.workflow.reviews import record_review
from bobsled.workflow.rework import Refresh, record_new_artifact
from bobsled.workflow.standing import missing_reviews
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt, Ruling

OPERATOR = Person(name="Test Operator", email="operator@example.com")
CONFIG = {"checks": {"test": ["make", "test"]}, "routes": {"default": {"runner": "codex", "model": "gpt-5"}}}
LEDGER = LedgerHead(id="ledger", seq=1, digest="0" * 64)


def attempt(number, role, harness, family):
    known = {
        "runner": harness,
        "harness": harness,
        "model": family,
        "resolved_models": (family,),
        "families": (family,),
    }
    blank = dict.fromkeys(("site", "source", "base", "policy", "prompt"), "")
    times = dict.fromkeys(("started_at", "ended_at"), datetime.now(UTC))
    return Attempt(
        id=f"t{number}", role=role, stage="building", run=1, task_id=None, profile="isolated", execution="sandbox",
        routing=Routing(by="route", source="routes.default"), auth="none", simulated=True, endpoint_family=None,
        policy_source="target", inputs={}, outcome="succeeded", work="0" * 40 if role == "build" else None,
        **known, **blank, **times,
    )  # fmt: skip


class Target:
    """A bare repository, whose `main` is the target."""

    def __init__(self, path, files=None, object_format="sha1", **config):
        self.path, self.mirror, self._numbers = path, Mirror(path, path), count(1)
        self.variables = {}
        subprocess.run(
            ["git", "init", "-q", "--bare", "-b", "main", f"--object-format={object_format}", path], check=True
        )
        names = {f"GIT_{who}_{key}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        self.tip = run_git(path, "commit-tree", "-m", "Start", self.git("mktree"), env=names).stdout.decode().strip()
        self.commit({"src/app.txt": "one\n"})
        self.set_up = self.configure(files, **config)

    def git(self, *args):
        return self.mirror.git(*args).decode().strip()

    def commit(self, files, message="By hand", parents=None, ref="refs/heads/main", **how):
        files = {name: data if isinstance(data, bytes) else data.encode() for name, data in files.items()}
        made = self.mirror.commit(ref, message, parents or [self.tip], files=files, author=OPERATOR, **how).id
        self.tip = made if ref == "refs/heads/main" else self.tip
        return made

    def configure(self, files=None, **config):
        return self.commit({".bobsled/config.yaml": json.dumps(CONFIG | config), **(files or {})})

    def start(self, files=None, origin="intent", **how):
        """A change that has passed its gates up to the plan, and has been built."""
        number = next(self._numbers)
        return Making(
            self, f"change-{number:04x}", files or {f"src/{number // 50}/{number}.txt": "new\n"}, origin, **how
        )

    def landed(self, files=None, **how):
        return self.start(files, **how).verify().review().approve().merge()


class Making:
    def __init__(self, target, name, files, origin, key=None, risk="routine", person=OPERATOR, lands_on=None):
        self.target, self.id, self.files, self.key, self.person = target, name, files, key, person
        self.texts, self.commits, self.head, self.binding = {}, [], target.tip, None
        self.release = None
        self._read_policy()
        birth = Birth(
            id=name, title=f"The change {name}", repository_id="r", repository="", origin=origin, target="main",
            branch=f"bobsled/{name}", base=target.tip, declared_risk=risk, execution="sandbox", creator=OPERATOR,
            lands_on=lands_on or self.policy.config.landing,
        )  # fmt: skip
        self.change = create(Create(birth, target.tip), self._facts()).change
        for artifact in ARTIFACTS if origin == "intent" else ():
            self._draft(artifact)
        built = attempt(0, "build", "codex", "gpt")
        self.change = self.change.but(
            state="verifying", stage="verifying", attempts=(built,), authors=(built.as_author(),)
        )
        self._commit(files, trailer=origin == "intent")

    def _read_policy(self):
        self.base = self.target.tip
        self.policy = load_policy(snapshot_at(self.target.mirror, self.base), self.target.variables)

    def _facts(self):
        policy, gate = self.policy, getattr(self, "change", None) and self.change.gate
        name = digest_bytes(str(datetime.now(UTC)).encode())
        given = (self.person, policy.files, gate.digest if gate else None, self.binding, self.release)
        return Facts(name, datetime.now(UTC), LEDGER, policy.public_config, *given)

    def do(self, command, *args):
        """A command of the workflow, or one of its functions of a decision."""
        decision = Decision(self.change, self._facts())
        getattr(command, "apply", command)(decision, *args)
        self.change = decision.change
        return self

    def _draft(self, name):
        text = f"The {name} of {self.id}.\n".encode()
        self.texts[digest_bytes(text)] = text
        tasks = (TaskSpec(id="all", title="All", owned_paths=tuple(self.files), acceptance=("It works.",)),)
        self.do(record_new_artifact, Draft(name=name, digest=digest_bytes(text), tasks=tasks * (name == "plan")), None)
        self.do(MoveBranch(self.head, "committed")).do(Submit()).approve()

    def _commit(self, files, trailer=True):
        message = "Work" + f"\n\nBobsled-Change: {self.id}\n" * trailer
        self.head = self.target.commit(files, message, [self.head], f"refs/heads/bobsled/{self.id}")
        self.commits.append((files, message))

    def records(self):
        return render(self.change, self.texts.__getitem__)

    def path(self, part):
        """Of the last record whose name has this in it."""
        return [path for path in self.records() if part in path.removeprefix(folder_of(self.id))][-1]

    def verify(self, outcome="passed", ruling="passed"):
        """On the target as it is now. If that has moved, the candidate is a merge that the branch does not get."""
        mirror, candidate = self.target.mirror, self.head
        if self.base != self.target.tip:
            self._read_policy()
            candidate = self.target.commit(self.files, "The merge", [self.base], "refs/candidate")
        if self.change.candidate:
            self.do(Refresh("the target moved"))
        self.candidate, difference = candidate, mirror.difference(self.base, candidate)
        self.binding = self.policy.binding(mirror.content(candidate).tree, self.base)
        rulings = tuple(Ruling(name, ruling, "log") for name, file in self.policy.files.items() if file.rule)
        self.do(ProposeCandidate(candidate, difference.patch, difference.content, frozenset(), rulings))
        for check in (check for check in self.change.candidate.checks if check.applies):
            for _ in range(1 if outcome == "passed" else 1 + check.retries):
                self.receipt(name=check.name, argv=check.argv, outcome=outcome, exit_code=int(outcome != "passed"))
        return self

    def receipt(self, kind="check", subject="candidate", **fields):
        times = dict.fromkeys(("started_at", "ended_at"), datetime.now(UTC))
        known = {
            "commit": self.head,
            "binding": self.binding,
            "candidate_id": self.change.candidate.id,
            "ledger": LEDGER,
        }
        return self.do(RecordReceipt(Receipt(id="", kind=kind, subject=subject, **known, **times, **fields)))

    def waive(self, what):
        return self.do(Waive(what, "Known, and tracked."))

    def review(self, finding=None, waive=False):
        """Up to the opening of the pr gate."""
        if self.change.origin == "config":
            self.receipt("policy", name="load", outcome="passed")
        self.do(Conclude())
        for role in missing_reviews(self.change):
            by = attempt(len(self.change.attempts), role, "claude", "claude")
            self.change = self.change.but(attempts=(*self.change.attempts, by))
            findings = (ReportedFinding(severity="important", message=finding),) if finding else ()
            said = Disposition(
                verdict="changes_requested" if finding else "approve", summary="Read.", findings=findings
            )
            self.do(record_review, role, by.as_author(), said, by)
        return (self.waive("f1") if waive else self).do(Submit())

    def approve(self, queue=False):
        said = approval_statement(self.id, self.change.gate.digest, self.person, queue)
        return self.do(Approve(queue, signature=self.key and sign(said, str(self.key), may_ask=False)))

    def push(self, altered=None):
        """Commit the records on the change's branch. A file that `altered` gives as None is left out."""
        self._commit({path: data for path, data in (self.records() | (altered or {})).items() if data is not None})
        return self

    def merge(self, altered=None):
        """As a local landing does."""
        if self.candidate != self.head:
            self.head = self.candidate
        self.push(altered)
        tree = self.target.git("rev-parse", f"{self.head}^{{tree}}")
        self.commit = self.target.commit({}, self.change.title, [self.target.tip, self.head], tree=tree)
        return self

    def merge_on_github(self, method):
        """As a person's click does: the pushed head's work on the target as it is now, with no trailer of its own."""
        target, self.landed_on = self.target, self.target.tip
        whole = {path: data for files, _ in self.commits for path, data in files.items()}
        for files, message in self.commits if method == "rebase" else [(whole, "Merge the pull request")]:
            self.commit = target.commit(files, message, [target.tip, self.head] if method == "merge" else None)
        return self

    def approve_on_github(self):
        return self.do(ApprovedOnGitHub(self.change.head, ("code-owner",)))

    def record_landing(self, **fields):
        landing = Landing(commit=self.commit, base=self.landed_on, done=True, **fields)
        self.change = self.change.but(landing=landing)
        return self.keep_records()

    def keep_records(self, altered=None):
        self.target.commit(
            self.records() | (altered or {}), "Record", [self.head], f"refs/heads/bobsled-records/{self.id}"
        )
        return self
