import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bobsled.environments.redaction import RedactedStream, Redactor

SECRET = 'dummy/"sécret"\\value'


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        json.dumps(SECRET),
        json.dumps(SECRET, ensure_ascii=False),
        json.dumps(json.dumps(SECRET)),
        json.dumps(SECRET).replace("/", "\\/"),
        quote(SECRET, safe=""),
    ],
)
def test_every_spelling_gets_the_same_label(spelling: str):
    redactor = Redactor({"KEY": SECRET}, b"key")
    label = redactor.text(SECRET)
    assert re.fullmatch(r"\[redacted:KEY:[0-9a-f]{8}\]", label)
    assert redactor.text(spelling).strip('"\\') == label


def test_the_label_depends_on_the_key_and_the_value():
    cases = [(SECRET, b"one"), (SECRET, b"two"), ("another value", b"one")]
    assert len({Redactor({"KEY": value}, key).text(value) for value, key in cases}) == 3


def test_a_secret_inside_another_leaves_nothing_of_the_longer():
    redacted = Redactor({"A": "dummy", "B": "dummy-and-more"}, b"key").text("dummy-and-more")
    assert re.fullmatch(r"\[redacted:B:\w+\]", redacted)


def test_one_line_of_a_long_secret_is_redacted_and_a_tiny_value_is_not():
    redactor = Redactor({"PEM": "first-line-of-the-key\nsecond-line-of-the-key\n", "FLAG": "1", "NONE": ""}, b"key")
    assert re.fullmatch(r"1 \[redacted:PEM:\w+\]", redactor.text("1 second-line-of-the-key"))


@given(
    secrets=st.lists(st.text("ab", min_size=4, max_size=7), min_size=1, max_size=3),
    chunks=st.lists(st.text("abc", max_size=9)),
)
def test_a_stream_is_redacted_alike_however_it_is_cut(secrets: list[str], chunks: list[str]):
    redactor = Redactor({f"S{number}": secret for number, secret in enumerate(secrets)}, b"key")
    stream = RedactedStream(redactor)
    streamed = b"".join(stream.feed(chunk.encode()) for chunk in chunks) + stream.finish()
    assert streamed == redactor.bytes("".join(chunks).encode())


def test_a_stream_holds_back_only_what_may_begin_a_secret():
    assert RedactedStream(Redactor({"KEY": SECRET}, b"key")).feed(b"progress dum") == b"progress "
