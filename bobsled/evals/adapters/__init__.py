"""The adapter suite: one set of cases for the three CLIs and the reference runner, against the scripted model."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal

from bobsled.attempts.preflight import check_environment
from bobsled.attempts.runtime import Context
from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from bobsled.contracts.runners import CaseResult
from bobsled.environments.files import remove
from bobsled.errors import BobsledError
from bobsled.evals.adapters import failures, profiles, sessions
from bobsled.evals.adapters.rig import Rig, Unmet
from bobsled.evals.scripted.server import ScriptedModel
from bobsled.runners.probe import locate

Case = Callable[[Rig], str | None]
"""Raises Unmet, or returns any remark."""

CASES: dict[str, Case] = {case.__name__: case for case in (*sessions.CASES, *profiles.CASES, *failures.CASES)}


def run_suite(
    runners: Mapping[str, Runner], path: str, scratch: Path, context: Context, only: Collection[str] = ()
) -> Iterator[CaseResult]:
    """Takes only each runner's kind and executable. `scratch` is a folder of the data folder's `work/`."""
    chosen = {name: case for name, case in CASES.items() if not only or name in only}
    for name, runner in runners.items() if chosen else ():
        try:
            check_environment(Environment(), path)
            program = None if runner.kind == "command" else locate(name, runner, path)
        except BobsledError as error:
            yield CaseResult(runner=name, case="probe", outcome="skipped", detail=error.message, seconds=0.0)
            continue
        for case_name, case in chosen.items():
            if context.cancel.is_set():
                return
            started, folder = time.monotonic(), scratch / case_name
            with ScriptedModel() as model:
                outcome, detail = _tried(
                    case, Rig(runner.kind, program, path, folder, scratch.parents[1], model, context)
                )
            remove(folder)
            yield CaseResult(
                runner=name, case=case_name, outcome=outcome, detail=detail, seconds=time.monotonic() - started
            )


def _tried(case: Case, rig: Rig) -> tuple[Literal["passed", "failed"], str]:
    try:
        return "passed", case(rig) or ""
    except (Unmet, BobsledError, OSError) as error:
        return "failed", str(error)
