"""Runs a repository's checks on a clean checkout of one commit."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from bobsled.attempts.runtime import Context
from bobsled.attempts.site import SiteFolder
from bobsled.attempts.workbench import SetupFailure, Workbench
from bobsled.contracts.attempts import CheckOutcome, CheckRequest, CheckResult
from bobsled.contracts.config import Check
from bobsled.environments.execution import Share
from bobsled.environments.files import remove
from bobsled.environments.logs import Log
from bobsled.environments.supervision import Exit, Watch, describe
from bobsled.errors import Refusal
from bobsled.git.command import GitError
from bobsled.limits import COMMAND_LOG_AT_EACH_END

_SETUP_SECONDS = 30 * 60
_CANNOT_EXECUTE = (126, 127)


def run_checks(request: CheckRequest, context: Context) -> Iterator[CheckResult]:
    """Yields each result as its check ends, and just stops on cancel. Raises Refusal without an environment."""
    try:
        yield from _Checks(request, context).run()
    except OSError as error:
        trouble = SiteFolder(Path(request.site.directory)).trouble(error)
        raise Refusal("environment", f"The checks could not be run {trouble}") from error
    except GitError as error:
        raise Refusal("environment", f"The checks could not be run in {request.site.directory}: {error}") from error


class _Checks:
    def __init__(self, request: CheckRequest, context: Context) -> None:
        self._request = request
        self._cancel = context.cancel
        self._redactor = context.runtime.redactor(context.secrets)
        self._bench = Workbench(request.site, context, "checks")
        self._folder = self._bench.folder
        self._notes: list[str] = []
        """How the workspace differs from the commit, for the head of each check's log."""

    def run(self) -> Iterator[CheckResult]:
        self._folder.clear_run()
        try:
            yield from self._each()
        finally:
            self._bench.give_back()

    def _each(self) -> Iterator[CheckResult]:
        checks = list(self._request.checks.items())
        for position, (name, check) in enumerate(checks):
            if self._cancel.is_set():
                return
            self._bench.network.forget_refusals()
            # A formatter or generator must not repair the code for the checks that follow it.
            if position == 0 or self._bench.tracked_files_changed():
                started = datetime.now(UTC)
                with self._new_log() as log:
                    failure = self._prepare(log)
                if self._cancel.is_set():
                    return
                if failure:
                    for left in checks[position:]:
                        yield self._result(*left, "setup_failed", failure.exit, started, log.path)
                    return
            started = datetime.now(UTC)
            with self._new_log() as log:
                ended = self._run(check, log)
            if ended.ending == "cancelled":
                return
            yield self._result(name, check, _outcome(ended), ended, started, log.path)

    def _prepare(self, log: Log) -> SetupFailure | None:
        remove(self._folder.home)
        self._notes = []
        self._bench.check_out(self._notes.append)
        failure = self._bench.set_up(log, _SETUP_SECONDS)
        if failure and not failure.by_command:
            raise Refusal("environment", self._redactor.text(failure.message))
        if self._request.site.setup and not failure:
            # Set-up may install hooks there, or leave a symlink where the read-only mount is to go.
            self._bench.renew_repository()
        return failure

    def _run(self, check: Check, log: Log) -> Exit:
        baseline = self._bench.baseline
        if baseline.changed:
            log.note(f"Set-up changed tracked files: {', '.join(list(baseline.changed)[:20])}")
        for note in self._notes:
            log.note(note)
        command = self._bench.command(check.run, log.note, check.cwd)
        repository = Share("workspace/.git", self._folder.workspace / ".git")
        seconds = check.timeout_minutes * 60
        ended = self._bench.execution.run(
            replace(command, shares=(*command.shares, repository)), Watch(self._cancel, seconds, log.write)
        )
        account = f"`{shlex.join(check.run)}` {describe(ended, seconds)}."
        if _outcome(ended) == "unavailable":
            log.note(f"{account} Check its `run` and `cwd`, and that the program is on PATH or installed by `setup`.")
        elif ended.ending == "timeout":
            log.note(f"{account} If it needs longer, raise its `timeout_minutes`.")
        return ended

    def _new_log(self) -> Log:
        # Outside the run's own part of the folder, so that a rerun there keeps the earlier receipts' logs.
        return Log(self._folder.directory / f"check-{os.urandom(6).hex()}.log", self._redactor, COMMAND_LOG_AT_EACH_END)

    def _result(
        self, name: str, check: Check, outcome: CheckOutcome, ended: Exit, started: datetime, log: Path
    ) -> CheckResult:
        return CheckResult(
            name=name,
            argv=tuple(map(self._redactor.text, check.run)),
            outcome=outcome,
            exit_code=ended.code,
            workspace=str(self._folder.workspace),
            started_at=started,
            ended_at=datetime.now(UTC),
            log=str(log),
            refused_hosts=self._bench.network.refused,
        )


def _outcome(ended: Exit) -> CheckOutcome:
    if ended.ending == "not_started" or ended.code in _CANNOT_EXECUTE:
        return "unavailable"
    if ended.ending == "timeout":
        return "timed_out"
    return "passed" if ended.code == 0 else "failed"
