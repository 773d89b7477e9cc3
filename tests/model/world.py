"""What lies around a change, simulated: its target, branch and config, and the people. The workflow is told no lie."""

from collections import Counter
from functools import cache
from itertools import count
from typing import NamedTuple

from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Binding
from bobsled.contracts.identity import Person
from bobsled.contracts.policies import PolicyFile
from bobsled.contracts.releases import Invocation, Release, Shipped

PROTECTED, SENSITIVE, FORBIDDEN, CONFIG = "AGENTS.md", "auth/x", "b/key", ".bobsled/config.yaml"
FILES = ("a/x", "a/y", "b/x", "c/x", "tests/t", FORBIDDEN, SENSITIVE, PROTECTED)
ROLES = ("product_owner", "engineer", "technical_lead", "code_owner", "release_manager")
PEOPLE = {name: Person(name=name, email=f"{name}@example.com") for name in (*ROLES, "policy_owner", "stranger")}
POLICY = "keys"
POLICIES = {POLICY: PolicyFile(owner=(PEOPLE["policy_owner"].email,), rule={"forbidden_paths": [FORBIDDEN]})}
FAMILY = {"sonnet": "claude", "gpt-5": "gpt", "gemini-3": "gemini", "homemade": None}
RETRIES = {"test": 1, "lint": 0}


def covers(owned, path):
    return path == owned or path.startswith(f"{owned}/")


class Settings(NamedTuple):
    """The config, in the terms that the invariants need."""

    rounds: int = 2
    runbook: str | None = None
    checks: tuple[str, ...] = ("test", "lint")
    named_roles: bool = True
    auth_is_risky: bool = False
    strict_routine: bool = False
    assessed: bool = False
    tight_budget: bool = False

    def holds(self, person, role):
        return person is not None and (person == PEOPLE[role] or (role in ROLES and not self.named_roles))

    def checks_for(self, paths):
        return [name for name in self.checks if name == "test" or any(covers("a", path) for path in paths)]


CHOICES = {
    "rounds": (0, 1, 2, 2),
    "runbook": (None, "ship", "ship", "ship-again"),
    "checks": (*[("test", "lint")] * 8, ("test",), ("test",), ("lint",), ()),
    "named_roles": (True, True, True, False),
    "auth_is_risky": (False, True),
    "strict_routine": (False, False, True),
    "assessed": (False, False, True),
    "tight_budget": (False, False, False, True),
}


@cache
def config_of(settings):
    pair = {"runner": "codex", "model": "gpt-5"}
    strict = dict.fromkeys(
        ("different_runner_from_author", "different_model_family_from_author"), settings.strict_routine
    )
    paths = {"test": [], "lint": ["a"]}
    given = {
        "checks": {name: {"run": name, "retries": RETRIES[name], "paths": paths[name]} for name in settings.checks},
        "routes": {"default": pair} | ({"verify": pair} if settings.assessed else {}),
        "budgets": {"max_rework_rounds": settings.rounds, "change_tokens": 1000 if settings.tight_budget else 10**9},
        "roles": {role: [PEOPLE[role].email] for role in ROLES if settings.named_roles},
        "risk": {"high_paths": [SENSITIVE] * settings.auth_is_risky},
        "independence": {"routine_review": strict},
    }
    if settings.runbook:
        given |= {"deploy": {"runbook": "ship"}, "runbooks": {"ship": {"command": settings.runbook}}}
    return Config.model_validate(given)


class World:
    def __init__(self, settings, diff):
        self.settings = settings
        self.diff = diff
        """What the branch does to the target: a version of each file. Few versions, so that old patches come back."""
        self.commits = [frozenset()]
        """The files that each of the target's commits touched."""
        self.rewrites = Counter()
        """How often the target has left each file different."""
        self.version = 0
        self.pushed = None
        """The diff that GitHub has."""
        self.strays = ()
        """Commits that a release would take along, and that Bobsled did not govern."""
        self.predecessor = None
        self.works = {}
        """Builders' edits by commit. Version 0 takes a file back to the target's."""
        self._numbers = count(10)
        self._binding = None

    def number(self):
        return next(self._numbers)

    def name(self):
        """A new id, as long as a commit's."""
        return f"{self.number():07x}".ljust(40, "f")

    @property
    def base(self):
        return str(len(self.commits) - 1)

    @property
    def patch(self):
        # A patch is its files before and after, so one that the target has changed is another patch.
        return " ".join(f"{p}:{self.rewrites[p]}>{v}" for p, v in sorted(self.diff.items()))

    @property
    def binding(self):
        if self._binding is None:
            policy = ",".join(map(str, self.settings))
            self._binding = Binding(
                content=f"{self.patch} on {self.base}", base=self.base, policy=policy, recipe=policy,
                environment="sandbox", version=str(self.version),
            )  # fmt: skip
        return self._binding

    def touched_since(self, base):
        return frozenset().union(*self.commits[int(base) + 1 :])

    def commit_to_target(self, *files, reverted=False):
        self.commits.append(frozenset(files))
        self.rewrites.update(() if reverted else files)
        self._binding = None

    def configure(self, **changes):
        self.settings = self.settings._replace(**changes)
        self.commit_to_target(CONFIG)

    def upgrade(self):
        self.version += 1
        self._binding = None

    def commit_to_branch(self, edits):
        self.diff = {path: version for path, version in (self.diff | edits).items() if version}
        self._binding = None

    def release(self, commit):
        if (runbook := self.settings.runbook) is None:
            return None
        invocation = Invocation(
            runbook="ship", digest=runbook, command=(runbook,), arguments=(), commit=commit, target="production"
        )
        strays = (Shipped(commit=stray, title="By hand", standing="ungoverned") for stray in self.strays)
        own = Shipped(commit=commit, title="The change", standing="governed")
        return Release(invocation=invocation, deployed=None, commits=(own, *strays), monitor_minutes=30)
