"""The conformance suite: what every provider must do. `bobsled trial` and the tests both run this one."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bobsled.attempts.runtime import Context
from bobsled.contracts.environments import Conformance, Environment
from bobsled.errors import BobsledError
from bobsled.evals.conformance import commands, isolation
from bobsled.evals.conformance.rig import NotPromised, Rig, Unmet
from bobsled.evals.scratch import ScratchRepository

CASES: dict[str, Callable[[Rig], None]] = {
    **{f"workspace_{kind}": partial(commands.workspace, kind) for kind in ("worktree", "clone")},
    **{case.__name__: case for case in (*commands.CASES, *isolation.CASES)},
}


def run_conformance(
    environment: Environment, path: str, data_home: Path, scratch: Path, context: Context
) -> Iterator[Conformance]:
    """Each case's result as it ends. One that the environment makes no promise about is skipped."""
    rig = Rig(ScratchRepository(scratch, {"hello.txt": "hello\n"}, data_home, path), environment, context)
    for name, case in CASES.items():
        result, started = Conformance(case=name, outcome="passed", seconds=0), time.monotonic()
        try:
            case(rig)
        except NotPromised as reason:
            result = result.but(outcome="skipped", detail=str(reason))
        except (Unmet, BobsledError, OSError) as problem:
            result = result.but(outcome="failed", detail=context.runtime.redactor(context.secrets).text(str(problem)))
        yield result.but(seconds=round(time.monotonic() - started, 3))
