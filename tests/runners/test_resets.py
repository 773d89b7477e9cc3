import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from bobsled.runners.resets import in_message, in_reply


def later(seconds: float) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)


def delay(moment: datetime | None) -> float | None:
    return moment and (moment - datetime.now(UTC)).total_seconds()


def test_each_providers_way_of_saying_it():
    soon, far = later(360), later(9000)
    spent, unspent = "anthropic-ratelimit-tokens", "anthropic-ratelimit-requests"
    replies = [
        ({"Retry-After": "360"}, {}),
        ({"retry-after": format_datetime(soon, usegmt=True)}, {}),
        ({"retry-after-ms": "360000"}, {}),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0s", "retry-after": "1"}, {}),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(soon.timestamp()))}, {}),
        ({f"{spent}-remaining": "0", f"{spent}-reset": soon.isoformat(), f"{unspent}-reset": far.isoformat()}, {}),
        (
            {
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": str(soon.timestamp()),
            },
            {},
        ),
        ({"x-codex-primary-used-percent": "100.0", "x-codex-primary-reset-at": str(soon.timestamp())}, {}),
        ({}, {"resets_in_seconds": 360}),
        ({}, {"message": "Rate limit reached. Please try again in 5m60s. Visit the dashboard."}),
    ]
    found = [delay(in_reply(headers, json.dumps({"error": error}).encode())) for headers, error in replies]
    assert found == [pytest.approx(360, abs=5)] * len(replies)


def test_the_clis_words():
    then = later(3 * 3600)
    clock = f"{int(f'{then:%I}')}:{then:%M}"
    messages = (
        f"You've hit your 5-hour limit · resets {clock}{then:%p} (UTC)",
        f"or try again at {then:%b} {then.day}th, {then.year} {clock} {then:%p}.",
        "Please try again in 2 hours and 60 minutes.",
    )
    assert [delay(in_message(message)) for message in messages] == [pytest.approx(3 * 3600 + 30, abs=35)] * 3


@pytest.mark.parametrize(
    "said", ["0", "-5", "nan", "inf", "1e99", "soon", "", "1000000001", "0001-01-01T00:00:00+14:00"]
)
def test_nonsense_and_the_past_are_no_reset(said: str):
    assert in_reply({"retry-after": said}, b"[]") is None
    assert in_message(f"try again at 99:99 pm, or in {said}") is None
