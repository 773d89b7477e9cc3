"""What each case works with: an environment, a scratch repository, and ways to run in them."""

from dataclasses import dataclass
from typing import Any

from bobsled.attempts.runtime import Context
from bobsled.attempts.workbench import Workbench
from bobsled.contracts.attempts import Site
from bobsled.contracts.environments import Environment, Resource
from bobsled.environments.execution import Command
from bobsled.environments.supervision import Watch
from bobsled.evals.scratch import ScratchRepository

SECONDS = 120


class Unmet(Exception):
    pass


class NotPromised(Exception):
    pass


def expect(seen: object, wanted: object, what: str) -> None:
    if seen != wanted:
        raise Unmet(f"{what}: expected {wanted!r:.300}, got {seen!r:.600}")


@dataclass(frozen=True)
class Rig:
    repository: ScratchRepository
    environment: Environment
    context: Context

    def site(self, resource: Resource | None = None, **settings: Any) -> Site:
        resources = {"trial": resource} if resource else {}
        environment = self.environment.but(test_resources=tuple(resources), allow_hosts=(), stage_hosts={}, **settings)
        return self.repository.site(environment).but(resources=resources)

    def bench(self, resource: Resource | None = None, **settings: Any) -> Workbench:
        bench = Workbench(self.site(resource, **settings), self.context, "checks")
        bench.folder.clear_run()
        bench.check_out(lambda note: None)
        return bench

    def run(self, bench: Workbench, command: Command) -> tuple[int | None, str]:
        said = bytearray()
        ended = bench.execution.run(command, Watch(self.context.cancel, SECONDS, said.extend))
        return ended.code, said.decode(errors="replace").strip()

    def require_label(self, control: str) -> None:
        if (label := self.environment.labels.get(control)) in (None, "planned"):
            raise NotPromised("This provider does not apply it." if label else "It is not set.")


def python_in(bench: Workbench, script: str, *arguments: str) -> Command:
    prelude = "import os, socket, subprocess, sys, time\n"
    return bench.command((bench.execution.python, "-I", "-S", "-c", prelude + script, *arguments), lambda note: None)
