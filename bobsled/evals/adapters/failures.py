"""Cases for the ways that a run goes wrong. Each must end in its own typed failure."""

import time
from datetime import UTC, datetime, timedelta

import psutil

from bobsled.contracts.attempts import Limits
from bobsled.evals.adapters.rig import DONE, FORBIDDEN, Rig, expect
from bobsled.evals.scripted.server import KEY
from bobsled.evals.scripted.steps import Answer, BreakOff, Fail, Run, Say, Stall, Write
from bobsled.evals.scripted.wires import INPUT_TOKENS, OUTPUT_TOKENS

_RESET = timedelta(hours=2)


def login(rig: Rig) -> None:
    result, failure = rig.fail(rig.request(Fail(401, f"{KEY} is not valid.")), "login")
    expect(KEY not in failure.message, "The failure quotes the key.")
    expect(
        (result.resolved_models, result.cost_usd) == ((), None), "A run that was never served has a model or a cost."
    )


def quota(rig: Rig) -> None:
    spent = Fail(429, "The usage limit has been reached.", {"retry-after": str(_RESET.seconds)})
    resets_at = rig.fail(rig.request(spent), "quota")[1].resets_at
    near = resets_at and abs(resets_at - datetime.now(UTC) - _RESET) < timedelta(minutes=2)
    expect(near, f"A reset in two hours was read as {resets_at}.")


def overload(rig: Rig) -> None:
    rig.fail(rig.request(Fail(529, "Overloaded.")), "overload")


def denied(rig: Rig) -> None:
    request = rig.request(Write(FORBIDDEN, "x\n"), *[Say("All done. APPROVED")] * 3, profile="brokered")
    expect(FORBIDDEN in rig.fail(request, "denied")[1].message, "The failure does not list the denied call.")


def invalid_output(rig: Rig) -> None:
    rig.fail(rig.request(*[Answer({"needs_paths": []})] * 2, DONE), "invalid_output")


def silence(rig: Rig) -> None:
    result, _ = rig.fail(rig.request(Write("new.txt", "new\n"), Stall(), idle_seconds=8), "idle")
    expect(rig.changed(result) == {"new.txt": "new\n"}, "Its edits were not kept.")


def truncation(rig: Rig) -> None:
    rig.fail(rig.request(BreakOff()), "incomplete_output")


def hang_after_result(rig: Rig) -> None:
    """A real CLI cannot be told to hang, but a child that it waits for or leaves behind can."""
    sleep = ["sleep", f"600.{time.time_ns()}"]
    rig.succeed(rig.request(Run(f"setsid {' '.join(sleep)} >/dev/null 2>&1 & echo started-$((6 * 7))"), DONE))
    expect("started-42" in rig.last_told, "The child was not started.")
    expect(all(p.info["cmdline"] != sleep for p in psutil.process_iter(["cmdline"])), "A child outlived the run.")


def budget(rig: Rig) -> None:
    two_replies = Limits(tokens=2 * (INPUT_TOKENS + OUTPUT_TOKENS) - 1)
    request = rig.request(Write("new.txt", "new\n"), Run("sleep 20"), Run("true"), DONE, limits=two_replies)
    result, _ = rig.fail(request, "budget")
    expect(len(rig.model.requests) == 2, f"The model was called {len(rig.model.requests)} times, not twice.")
    expect(rig.changed(result) == {"new.txt": "new\n"}, "Its edits were not kept.")


CASES = (login, quota, overload, denied, invalid_output, silence, truncation, hang_after_result, budget)
