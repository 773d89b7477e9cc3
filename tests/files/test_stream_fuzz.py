"""Whatever a runner or a provider prints: no crash, no failure taken for an answer, and no count that is wrong."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bobsled.contracts.attempts import Usage
from bobsled.limits import LONGEST_OUTPUT_LINE
from bobsled.runners import resets
from bobsled.runners.answers import object_in
from bobsled.runners.lines import Lines
from bobsled.runners.traffic import ReplyReader, Traffic
from bobsled.runners.usage import usage_of
from tests.files.streams import ADAPTERS, ANSWER, FAILING, SUCCEEDING, printed, result_of
from tests.files.sweeps import WILD, damaged, fuzzed, in_chunks, places, replaced, sample, spliced

each_runner = pytest.mark.parametrize("kind", ADAPTERS)
JSON_PIECES = [b"\n", b"\r", b'"', b"\\", b"\\ud800", b"{", b"}", b"[" * 2000, b",", b"1e999", b"NaN", b"\xff", b"\0"]
_USED = Usage(input_tokens=100, output_tokens=7, cache_read_tokens=60)
_START = {"model": "m", "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}}
_DONE = {
    "model": "m",
    "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 7},
}
_CHAT = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens": 7}
_DECOY = '{"model": "other", "usage": {"input_tokens": 1}}\n'
REPLIES = {
    "messages": [
        {"type": "message_start", "message": _START},
        {"type": "content_block_delta", "delta": {"text": _DECOY}},
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 7}},
    ],
    "responses": [{"response": {"model": "m", "usage": None}}, {"delta": _DECOY}, {"response": _DONE}],
    "chat": [{"model": "m", "choices": [{"delta": {"content": _DECOY}}], "usage": None}, {"usage": _CHAT}],
}


@each_runner
def test_the_sessions_are_what_they_claim(kind):
    assert result_of(kind, [printed(SUCCEEDING[kind])]).output == ANSWER
    assert result_of(kind, [printed(FAILING[kind])]).failure.kind == "quota"


@each_runner
def test_no_other_field_turns_a_failure_into_an_answer(kind):
    events = FAILING[kind]
    others = (place for place in places(events) if len(place) > 1 and place[1] not in ("type", "is_error"))
    # The last events are where a fault would be, so those are always tried.
    cases = [(place, value) for place in others for value in WILD]
    at_the_end = [case for case in cases if case[0][0] >= len(events) - 2 and len(case[0]) == 2]
    for place, value in at_the_end + sample((case for case in cases if case not in at_the_end), 50):
        assert result_of(kind, [printed(replaced(events, place, value))]).output is None, (place, value)


@each_runner
def test_no_other_field_costs_a_run_its_answer_or_its_bill(kind):
    events, clean = SUCCEEDING[kind], result_of(kind, [printed(SUCCEEDING[kind])])
    beside = ("permission_denials", "modelUsage", "sessionId")
    for place in (place for place in places(events) if len(place) > 1 and place[1] in beside):
        for value in WILD:
            found = result_of(kind, [printed(replaced(events, place, value))])
            assert (found.output, found.usage, found.cost_usd) == (ANSWER, clean.usage, clean.cost_usd), (place, value)


@each_runner
@fuzzed(50, 2000)
@given(data=st.data())
def test_any_events_give_a_result_that_can_be_kept(kind, data):
    events = data.draw(st.sampled_from([SUCCEEDING[kind], FAILING[kind]]))
    stream = data.draw(damaged(events).map(printed) | spliced(printed(events), JSON_PIECES))
    assert 0 <= (result_of(kind, [stream]).cost_usd or 0) < 1e12


@each_runner
@fuzzed(20, 200)
@given(
    size=st.integers(1, 300),
    start=st.sampled_from([b"", b"\xef\xbb\xbf"]),
    ending=st.sampled_from([b"\n", b"\r\n", b" \n\n", b"\nnpm warn: \xff{\n", b'\n{"type": "new"}\n[1]\n']),
    ended=st.booleans(),
    escaped=st.booleans(),
)
def test_chunks_line_ends_and_noise_change_nothing(kind, size, start, ending, ended, escaped):
    lines = (json.dumps(event, ensure_ascii=escaped).encode() for event in SUCCEEDING[kind])
    stream = start + ending.join(lines) + ending * ended
    assert result_of(kind, in_chunks(stream, size)) == result_of(kind, [printed(SUCCEEDING[kind])])


def test_no_part_of_a_line_over_the_limit_is_read():
    lines, result = Lines(), printed(SUCCEEDING["command"][-1:])
    chunks = [b"before\ndummy-", b" " * LONGEST_OUTPUT_LINE, result, b"after\n"]
    before, note, after = (line for chunk in chunks for line in lines.feed(chunk))
    assert (before, after) == (b"before", b"after")
    assert note == b"[bobsled] A line of over 16 MB is left out here."


@pytest.mark.parametrize("message", ["{0}", "```json\n{0}\n```", "````JSON\r\n{0}\r\n````\n", "```{0}```"])
def test_an_answer_may_be_fenced(message):
    assert object_in(message.format(json.dumps(ANSWER))) == ANSWER


def test_an_answer_that_says_both_is_no_answer():
    assert object_in('{"verdict": "request_changes", "summary": "", "findings": [], "verdict": "approve"}') is None


def metered(chunks, streamed=True):
    reader = ReplyReader(traffic := Traffic(), streamed)
    for chunk in chunks:
        reader.feed(chunk)
    reader.finish()
    return traffic.models, usage_of(traffic.replies[0].usage)


@pytest.mark.parametrize("wire", REPLIES)
@fuzzed(30, 300)
@given(
    size=st.integers(1, 200),
    start=st.sampled_from(["", "\ufeff", ": keep-alive\n\n"]),
    field=st.sampled_from(["data: ", "data:", "event: e\ndata: ", 'id: "usage"\ndata: ']),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    end=st.sampled_from(["", "\n\n", "\n\ndata: [DONE]\n\n"]),
    whole_numbers=st.sampled_from([int, float]),
)
def test_the_relay_reads_usage_however_events_are_framed(wire, size, start, field, newline, end, whole_numbers):
    events = json.loads(json.dumps(REPLIES[wire]), parse_int=whole_numbers)
    stream = start + "\n\n".join(field + json.dumps(event) for event in events) + end
    assert metered(in_chunks(stream.replace("\n", newline).encode(), size)) == (("m",), _USED)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_relay_reads_a_whole_reply(newline):
    assert metered(in_chunks(json.dumps(_DONE, indent=2).replace("\n", newline).encode(), 5), False) == (("m",), _USED)


@pytest.mark.parametrize("wire", REPLIES)
@fuzzed(40, 1000)
@given(data=st.data())
def test_any_reply_gives_counts_that_can_be_kept(wire, data):
    stream = data.draw(damaged(REPLIES[wire]).map(printed) | spliced(printed(REPLIES[wire]), JSON_PIECES))
    models, usage = metered([stream.replace(b"\n", b"\n\ndata: ")], data.draw(st.booleans()))
    assert all(name.isprintable() for name in models)
    assert all(count is None or 0 <= count < 2**53 for _, count in usage)


_WORDS = [
    "try again in ",
    "resets at ",
    "jan 1st, ",
    "9999 ",
    "0",
    "12",
    ":99",
    "pm",
    "m",
    "d",
    ".",
    " and ",
    "9" * 400,
]
_DATES = [
    "Sat, 02 Jan 2027 ",
    "10:00:00 ",
    "+9999",
    "GMT",
    "-",
    "0001-01-01T00:00+23:59",
    "1e999",
    "nan",
    ",",
    "\ud800",
]
_TIMES = st.lists(st.sampled_from(_WORDS + _DATES), max_size=6).map("".join)


@fuzzed(100, 3000)
@given(header=_TIMES, message=_TIMES)
def test_a_reset_is_to_come_or_unknown(header, message):
    before = datetime.now(UTC)
    found = resets.in_reply({"Retry-After": header}, json.dumps({"error": {"message": message}}).encode())
    assert found is None or 0 <= (found - before).days <= 366
