"""A workspace, its private home and the execution that set-up, agents and checks share."""

import copy
import os
import shlex
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bobsled.attempts import pool
from bobsled.attempts.downloads import Downloads
from bobsled.attempts.furnishing import Furnisher
from bobsled.attempts.network import HostStage, Network
from bobsled.attempts.runtime import Context
from bobsled.attempts.site import SiteFolder
from bobsled.contracts.attempts import Site
from bobsled.environments.execution import Command, Share, path_entries
from bobsled.environments.files import reclaim, remove
from bobsled.environments.indexes import certificate_variables
from bobsled.environments.logs import Log
from bobsled.environments.providers import open_execution
from bobsled.environments.supervision import Exit, Watch, describe
from bobsled.git.attributes import layout_of
from bobsled.git.checkout import Baseline
from bobsled.git.harvest import disarm, is_filled

_ENOUGH_OUTPUT = 8000
Step = tuple[tuple[str, ...], str]
"""A command, and the folder of the workspace that it runs in."""


@dataclass(frozen=True)
class SetupFailure:
    message: str
    exit: Exit
    by_command: bool = True
    """False when no edit could repair it."""


class Workbench:
    def __init__(self, site: Site, context: Context, stage: HostStage, writable: bool = True) -> None:
        """Raises Refusal if the environment is unavailable."""
        self.site = site
        self._context = context
        self.folder = SiteFolder(Path(site.directory))
        self.checkout = self.folder.checkout(site)
        self.execution = open_execution(site, context.runtime.loop, self.folder.family)
        self.baseline = Baseline()
        self._has_checkout = False
        self.setup_steps: list[Step] = [(argv, ".") for argv in site.setup]
        self.workspace = Share("workspace", self.folder.workspace, writable)
        self.seen_at = self.execution.seen(self.workspace)
        self._home = Share("home", self.folder.home, writable=True)
        self._objects = Share("objects", Path(site.mirror, "objects"))
        self._borrows = site.environment.workspace == "worktree"
        self.network = Network(site, stage, context, self.folder.run)

    def for_broker(self) -> Self:
        """The same workspace with an execution of its own, for commands that run while the runner does."""
        other = copy.copy(self)
        other.execution = open_execution(self.site, self._context.runtime.loop, self.folder.broker_family)
        return other

    def check_out(self, note: Callable[[str], None]) -> None:
        """Raises Lacking if the user's clone lacks a submodule, LFS content or a listed file."""
        self.give_back()
        reclaim(self.folder.home)
        rules = layout_of(self.checkout.mirror, self.site.base).rules
        pool.check_out(self.checkout, rules, self.folder.trash, to_read=not self.workspace.writable)
        self._has_checkout = True
        furnisher = Furnisher(self.site, self.checkout, self._borrow_from, note)
        self.baseline = furnisher.for_writing() if self.workspace.writable else furnisher.for_reading()
        self.renew_repository()

    def give_back(self) -> None:
        """Once nothing in the workspace is needed. A process that outlived its run might still write to it."""
        provider = self.site.environment.provider
        # On macOS, srt gives a run no process table of its own, so nothing ends all its processes for certain.
        if self._has_checkout and self.execution.isolates and provider != "srt":
            self._has_checkout = False
            was_sealed = not self.workspace.writable and provider == "bubblewrap"
            pool.give_back(self.checkout, self.folder.trash, not was_sealed or bool(self.baseline.submodules))

    @property
    def _borrow_from(self) -> str | None:
        return self.execution.seen(self._objects) if self._borrows else None

    def renew_repository(self) -> None:
        remove(self.folder.workspace / ".git")
        self.checkout.write_repository(self.site.base, self._borrow_from)

    def set_up(self, log: Log, timeout_seconds: float) -> SetupFailure | None:
        """Run `setup`, and take note of what it did to the workspace."""
        failure, baseline = None, self.baseline
        if self.site.setup:
            seen_home = self.execution.seen(self._home)
            downloads = Downloads(self.site, self.folder.home, seen_home, baseline.submodules.values())
            downloads.lend(log.note)
            failure = self.run_as_setup(self.setup_steps, log, self._context.cancel, timeout_seconds)
            if not failure:
                downloads.keep_if_trusted(log.note)
            disarm(self.folder.workspace)
            filled = (f"{path}/" for path in baseline.empty_submodules if is_filled(self.folder.workspace / path))
            made = (*self.checkout.untracked(baseline.copied), *filled)
            baseline = baseline.but(made=made, changed=self.checkout.stamps())
        self.baseline = baseline.but(submodule_states=self.checkout.submodule_states(baseline.submodules))
        return failure

    def tracked_files_changed(self) -> bool:
        """Since set-up."""
        disarm(self.folder.workspace)
        baseline, checkout, repository = self.baseline, self.checkout, self.folder.workspace / ".git"
        return (
            # The next check has it mounted by its path, which must not lead elsewhere.
            (repository.is_symlink() or not repository.is_dir())
            or checkout.stamps() != baseline.changed
            or checkout.submodule_states(baseline.submodules) != baseline.submodule_states
        )

    def command(self, argv: tuple[str, ...], note: Callable[[str], None], cwd: str = ".") -> Command:
        """A command in the workspace that reaches only its stage's hosts."""
        return self.network.for_stage(replace(self._offline(argv, cwd), with_resources=True), self.execution, note)

    def run_as_setup(
        self, steps: Iterable[Step], log: Log, cancel: threading.Event, seconds: float
    ) -> SetupFailure | None:
        """Run each step with set-up's network, up to the first that fails. They share the time."""
        deadline = time.monotonic() + seconds
        for argv, cwd in steps:
            log.note(f"Set-up: {shlex.join(argv)}")
            command = self.network.for_setup(self._offline(argv, cwd), self.execution, log.note)
            ended = self.execution.run(command, Watch(cancel, deadline - time.monotonic(), log.write))
            if ended.code != 0:
                message = f"The set-up command `{shlex.join(argv)}` {describe(ended, seconds)}."
                remedy = self.network.missing_token(log.tail(_ENOUGH_OUTPUT)) if ended.ending == "exited" else None
                message += f" {remedy}" if remedy else ""
                log.note(message)
                return SetupFailure(message, ended, by_command=not remedy)
        return None

    def _offline(self, argv: tuple[str, ...], cwd: str) -> Command:
        env = {
            **bare_variables(self.site.path),
            **self.network.without_tokens(self._context.env),
            "HOME": self.execution.seen(self._home),
            "BOBSLED_BASE": self.site.base,
        }
        shares = (self.workspace, self._home, *([self._objects] if self._borrows else []))
        return Command(argv, env, str(Path(self.seen_at, cwd)), shares)


def bare_variables(path: str) -> dict[str, str]:
    entries = os.pathsep.join(path_entries(path))
    return {"PATH": entries, "LANG": "C.UTF-8", "TERM": "dumb", **certificate_variables(os.environ)}
