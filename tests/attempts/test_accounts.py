"""The repair turn, limits and costs, with a `command` runner."""

from datetime import UTC, datetime, timedelta

import pytest

from bobsled.contracts.attempts import Limits, Usage
from bobsled.contracts.config import Price
from tests.support.sites import Yard, events_of

_PRICES = {"served": Price(input=10, output=100, cache_read=1)}
_WRONG_THEN_RIGHT = """
    used = dict(usage={"input_tokens": 100, "output_tokens": 10}, cost_usd=0.25)
    if task["session_id"] is None:
        sh("touch first")
        emit(type="result", output={"verdict": "approve"}, session_id="mine", resolved_model="one", **used)
    else:
        sh("test -e first")
        done(f"{task['session_id']} {task['prompt']}", resolved_model="two", **used)
"""


def turns(result) -> int:
    return 1 + sum(bool(event.data.get("repair")) for event in events_of(result))


def test_an_invalid_answer_is_repaired_in_its_session_and_both_turns_count(yard: Yard):
    result = yard.run(_WRONG_THEN_RIGHT)
    assert result.output["summary"].startswith("mine Do the work.")
    assert "summary: Field required" in result.output["summary"]
    assert (result.usage, result.resolved_models) == (Usage(input_tokens=200, output_tokens=20), ("one", "two"))
    assert (result.cost_usd, result.cost_estimated, turns(result)) == (0.5, False, 2)
    assert yard.diff(result) == {"first": "A"}


@pytest.mark.parametrize(
    ("result", "kind", "expected"),
    [
        ("output={'verdict': 'approve'}", "invalid_output", 2),
        ("output={'verdict': 'approve'}, permission_denials=['Bash ls']", "denied", 2),
        ("permission_denials=['Bash ls']", "denied", 1),
        ("is_error=True, api_error_status=529", "overload", 1),
    ],
)
def test_there_is_one_repair_at_most_and_only_for_an_answer(yard: Yard, result: str, kind: str, expected: int):
    ended = yard.run(f"emit(type='result', {result})")
    assert (ended.failure.kind, turns(ended)) == (kind, expected)


@pytest.mark.parametrize(("limits", "expected"), [(Limits(tokens=219), 2), (Limits(usd=0.49), 2), (Limits(usd=0.2), 1)])
def test_limits_span_both_turns(yard: Yard, limits: Limits, expected: int):
    # Both answers are invalid, as a valid one would be kept. Neither turn alone passes the first two limits.
    script = """
        sh("touch first")
        used = dict(usage={"input_tokens": 100, "output_tokens": 10}, cost_usd=0.25)
        emit(type="result", output={"verdict": "approve"}, session_id="mine", **used)
    """
    result = yard.run(script, limits=limits)
    assert (result.failure.kind, turns(result), yard.diff(result)) == ("budget", expected, {"first": "A"})


def test_a_valid_answer_is_kept_even_if_it_passed_a_limit(yard: Yard):
    result = yard.run(_WRONG_THEN_RIGHT, limits=Limits(tokens=219))
    assert (result.failure, result.usage.input_tokens + result.usage.output_tokens) == (None, 220)


def test_the_time_limit_spans_both_turns(yard: Yard):
    result = yard.run("time.sleep(2); emit(type='result', output={'verdict': 'approve'})", timeout_seconds=3.5)
    assert (result.failure.kind, turns(result)) == ("timeout", 2)


@pytest.mark.parametrize(("steps", "stopped"), [(1, "The runner"), (2, "The set-up command")])
def test_set_up_and_the_agent_share_the_time_limit(yard: Yard, steps: int, stopped: str):
    failure = yard.run("time.sleep(2); done()", setup=(("sleep", "2"),) * steps, timeout_seconds=3.5).failure
    assert (failure.kind, failure.message.startswith(stopped)) == ("timeout", True)


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("SyntaxError in src/billing/invoice.py", "runner_error"),
        ("No module named quota, imported by rate_limit.py", "runner_error"),
        ("OSError: Disk quota exceeded", "runner_error"),
        ("Cannot read src/login/authentication.py", "runner_error"),
        ("No overloaded function matches", "runner_error"),
        ("You exceeded your current quota, please check your plan and billing details.", "quota"),
        ("You've hit your usage limit.", "quota"),
        ("Claude AI usage limit reached", "quota"),
        ("Rate limit reached for gpt-5", "quota"),
        ("Invalid API key. Please run /login", "login"),
        ("Overloaded", "overload"),
    ],
)
def test_only_a_providers_whole_phrase_types_an_error(yard: Yard, said: str, kind: str):
    assert yard.run(f"done(is_error=True, error={said!r})").failure.kind == kind


@pytest.mark.parametrize("limits", [Limits(tokens=1000), Limits(usd=0.01)])
def test_a_live_reading_stops_the_run(yard: Yard, limits: Limits):
    script = """
        sh("touch new")
        emit(type="usage", resolved_model="served", input_tokens=2000, output_tokens=0)
        time.sleep(100)
    """
    result = yard.run(script, limits=limits, prices=_PRICES)
    assert (result.failure.kind, yard.diff(result), result.cost_usd) == ("budget", {"new": "A"}, 0.02)


@pytest.mark.parametrize(
    ("served", "cost"), [("'served'", pytest.approx(0.0056)), ("'unpriced'", None), ("None", None)]
)
def test_a_cost_is_estimated_only_from_the_served_model(yard: Yard, served: str, cost: float | None):
    usage = {"input_tokens": 1000, "output_tokens": 10, "cache_read_tokens": 600}
    result = yard.run(
        f"done(resolved_model={served}, usage={usage})", model="served", prices=_PRICES, limits=Limits(usd=1)
    )
    assert (result.failure, result.cost_usd, result.cost_estimated) == (None, cost, cost is not None)


def test_a_runner_may_say_when_its_quota_resets(yard: Yard):
    reset = datetime.now(UTC) + timedelta(hours=1)
    failure = yard.run(f"done(is_error=True, api_error_status=429, resets_at={reset.isoformat()!r})").failure
    assert (failure.kind, failure.resets_at) == ("quota", reset)
