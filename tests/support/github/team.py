"""A repository that lands on a simulated GitHub, with the engine in the test's own process."""

import inspect
import json
import os
import subprocess
import threading

import pytest

from bobsled.api.routes import OPERATIONS
from bobsled.engine.core import Engine
from bobsled.engine.variables import VariablesNeeded
from bobsled.records.audit import audit
from tests.support.world import until

SOAK = bool(os.environ.get("BOBSLED_SOAK"))
soak = pytest.mark.skipif(not SOAK, reason="it runs in `make soak`")
CODEOWNERS = {".github/CODEOWNERS": "* @maintainer\n"}
_MENDS_TRIAL = {"when": "largest.sh", "sh": "sed -i 's/^largest=0/largest=$1/' largest.sh"}


def as_if_live(world, **script):
    """One scripted runner that is not declared simulated, and that passes its trial: merging needs both."""
    world.config["runners"] = {"maker": world.config["runners"]["maker"] | {"simulated": False}}
    world.config["routes"] = {"default": {"runner": "maker", "model": "gpt-5"}}
    world.script(**script | {"build": [*script.get("build", [{}]), _MENDS_TRIAL]})


class Team:
    """Nothing polls by itself: `poll` is one round of the control plane's clock."""

    def __init__(self, world, fake):
        self.world, self.fake, self.env = world, fake, {"PATH": world.env["PATH"]}
        world.home.mkdir()
        self.engine = Engine(world.home)

    def register(self, *grants, files=CODEOWNERS, github=None, **config):
        world, fake = self.world, self.fake
        fake.attach(world)
        world.commit({"src/greeting.txt": "hi\n", "README.md": "A project.\n", **files})
        settings = fake.config | {"poll_seconds": 3600} | (github or {})
        world.configure(trust=False, **{"landing": "github", "github": settings} | config)
        self.start = fake.take(world.repo)
        self.do("repo_add", trust=True)
        if {"merge", "release"} & set(grants):
            trial = self.do("trial", name="maker")
            assert trial["passed"], trial["detail"]
        if grants:
            self.do("grant", capabilities=grants)
        return self

    def protected(self, *grants, script=None, github=None, **rules):
        as_if_live(self.world, **script or {})
        self.fake.protect(**{"code_owners": True} | rules)
        return self.register(*grants or ("push", "merge"), github=github)

    def do(self, name, /, **arguments):
        """An operation of the control plane, and all that it sets going."""
        operation = OPERATIONS[name]
        wanted = inspect.signature(operation).parameters
        usual = {"repo": self.world.repo, "env": {"PATH": self.env["PATH"]}}
        arguments = {key: value for key, value in usual.items() if key in wanted} | arguments
        while True:
            try:
                result = operation(self.engine, **arguments)
                break
            except VariablesNeeded as needed:
                arguments["env"] |= {name: self.env.get(name) for name in needed.names}
        self._rest()
        return json.loads(json.dumps(result))

    def _rest(self):
        until(lambda: not {thread.name for thread in threading.enumerate()} & set(self.engine.store.ids()))

    def poll(self, change=None):
        for live in self.engine.store.unfinished():
            self.engine.scheduler.handle(live.id).followed = (0, None)
        self.engine.scheduler.poll_github()
        self._rest()
        return change and self.see(change)

    def see(self, change):
        return self.do("peek", id=change["id"])

    def bring(self, files=None, title="Say hello"):
        """A person's branch, which is the shortest way to the pr gate."""
        name = f"topic-{len(self.engine.store.ids())}"
        self.world.commit_on(name, files or {"src/greeting.txt": "hello\n"})
        return self.see(self.do("new", title=title, branch=name, author="person"))

    def build(self, **options):
        change = self.see(self.do("new", quick=True, **options))
        return self.see(self.do("approve", id=change["id"], digest=change["gate"]["digest"]))

    def clear(self, *changes):
        """A code owner approves, and the required check passes."""
        for change in changes:
            self.fake.approve(number(change))
            self.fake.check(number(change))

    def land(self, change):
        self.clear(change)
        return self.poll(change)

    def resume(self, change):
        return self.see(self.do("resume", id=change["id"]))

    def reconfigure(self, **config):
        """On GitHub, by someone else."""
        self.world.config |= config
        self.fake.commit({".bobsled/config.yaml": json.dumps(self.world.config, indent=1)})

    def restart(self):
        self.engine.close()
        self.engine = Engine(self.world.home)
        self.engine.start()
        self._rest()

    def audit(self):
        """Of a plain clone, from where Bobsled was taken up."""
        clone = self.world.root / f"clone-{next(self.fake.ids)}"
        subprocess.run(["git", "clone", "-q", self.fake.url, clone], check=True)
        return audit(clone)


def number(change):
    return change["pull_request"]["number"]


def reason(change):
    return change["blocked"] and change["blocked"]["reason"]
