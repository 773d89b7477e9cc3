"""A workspace, its private home and the execution that set-up, agents and checks share."""

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bobsled.attempts.runtime import Context
from bobsled.attempts.site import SiteFolder
from bobsled.contracts.attempts import Site
from bobsled.environments.egress import EgressProxy, Forwarder, proxy_variables
from bobsled.environments.execution import Command, Share, path_entries
from bobsled.environments.files import remove, write_whole
from bobsled.environments.hosts import HostPolicy, HostRule
from bobsled.environments.indexes import certificate_variables, index_hosts, index_variables
from bobsled.environments.logs import Log
from bobsled.environments.loop import Service
from bobsled.environments.providers import open_execution
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import Refusal
from bobsled.git.checkout import Baseline
from bobsled.git.harvest import disarm, is_filled


@dataclass(frozen=True)
class SetupFailure:
    message: str
    exit: Exit
    by_command: bool = True
    """False when no edit could repair it."""


class Workbench:
    def __init__(self, site: Site, context: Context, writable: bool = True) -> None:
        """Raises Refusal if the environment is unavailable."""
        self._site = site
        self._context = context
        self.folder = SiteFolder(Path(site.directory))
        self.checkout = self.folder.checkout(site)
        self.execution = open_execution(site, context.runtime.loop, self.folder.family)
        self.baseline = Baseline()
        self._workspace = Share("workspace", self.folder.workspace, writable)
        self.seen_at = self.execution.seen(self._workspace)
        self._home = Share("home", self.folder.home, writable=True)
        self._objects = Share("objects", Path(site.mirror, "objects"))
        self._borrows = site.environment.workspace == "worktree"
        self._allowed = tuple(map(HostRule.parse, site.environment.allow_hosts))

    def check_out(self) -> None:
        remove(self.folder.workspace)
        remove(self.folder.index)
        self.folder.home.mkdir(exist_ok=True)
        self.checkout.write_files()
        self.renew_repository()

    def renew_repository(self) -> None:
        remove(self.folder.workspace / ".git")
        self.checkout.write_repository(self._site.base, self.execution.seen(self._objects) if self._borrows else None)

    def set_up(self, log: Log, timeout_seconds: float) -> SetupFailure | None:
        """Run `setup`, and take note of what it did to the workspace."""
        submodules, pointers = self.checkout.survey()
        self.baseline = Baseline(submodules=submodules)
        if pointers:
            message = (
                f"{pointers[0]} is stored in Git LFS, so the workspace would hold only a pointer to it. "
                "Support for Git LFS is planned; until then Bobsled cannot build or check this repository."
            )
            log.note(message)
            return SetupFailure(message, Exit("not_started"), by_command=False)
        if submodules:
            log.note(f"Submodules are not checked out (planned), so these folders are empty: {', '.join(submodules)}")
        if not self._site.setup:
            return None
        failure = self._run_setup(log, timeout_seconds)
        disarm(self.folder.workspace)
        filled = (f"{path}/" for path in submodules if is_filled(self.folder.workspace / path))
        self.baseline = self.baseline.but(made=(*self.checkout.untracked(), *filled), changed=self.checkout.stamps())
        return failure

    def tracked_files_changed(self) -> bool:
        """Since set-up."""
        disarm(self.folder.workspace)
        return self.checkout.stamps() != self.baseline.changed

    def save_baseline(self) -> None:
        """Marks the workspace as whole. One without this mark is never harvested."""
        write_whole(self.folder.baseline, json.dumps(self.baseline.model_dump()))

    def command(self, argv: tuple[str, ...], note: Callable[[str], None], cwd: str = ".") -> Command:
        """A command in the workspace that reaches only `allow_hosts`."""
        return self._command(argv, HostPolicy(self._allowed), note, cwd)

    def _command(self, argv: tuple[str, ...], policy: HostPolicy, note: Callable[[str], None], cwd: str) -> Command:
        env = {
            "PATH": os.pathsep.join(path_entries(self._site.path)),
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            **certificate_variables(os.environ),
            **self._context.env,
            "HOME": self.execution.seen(self._home),
            "BOBSLED_BASE": self._site.base,
        }
        services: dict[int, Service] = {}
        if self.execution.isolates and (policy.rules or policy.any_public):
            services = {port: Forwarder(host, port) for port, host in policy.loopback_ports().items()}
            port = self.execution.reserve_port()
            services[port] = EgressProxy(policy, note)
            env |= proxy_variables(port)
        shares = (self._workspace, self._home, *([self._objects] if self._borrows else []))
        return Command(argv, env, str(Path(self.seen_at, cwd)), shares, services=services)

    def _run_setup(self, log: Log, timeout_seconds: float) -> SetupFailure | None:
        indexes = index_variables(os.environ)
        rules = (*self._allowed, *self._registries(), *index_hosts({**indexes, **self._context.env}))
        for argv in self._site.setup:
            log.note(f"Set-up: {shlex.join(argv)}")
            command = self._command(argv, HostPolicy(rules, any_public=True), log.note, ".")
            command = replace(command, env={**indexes, **command.env})
            ended = self.execution.run(command, Watch(self._context.cancel, timeout_seconds, log.write))
            if ended.code != 0:
                message = f"The set-up command `{shlex.join(argv)}` {describe(ended, timeout_seconds)}."
                log.note(message)
                return SetupFailure(message, ended)
        return None

    def _registries(self) -> list[HostRule]:
        try:
            return [HostRule.of_url(registry.url) for registry in self._site.registries]
        except ValueError as error:
            raise Refusal("environment", f"A url under `registries` is malformed ({error}). Correct it.") from None


def describe(ended: Exit, timeout_seconds: float) -> str:
    """What became of a command, to follow its name in a sentence."""
    match ended.ending:
        case "exited":
            return f"exited with status {ended.code}"
        case "not_started":
            return "could not be started"
        case "timeout":
            return f"was stopped at its time limit of {timeout_seconds:g} seconds"
        case _:
            return "was stopped"
