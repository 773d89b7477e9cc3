import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bobsled.broker.github import text
from bobsled.broker.github.pulls import issue
from bobsled.engine.github.wording import intent_from

MARKER = text.marker("comment", "0" * 32)
LIVE = ["@all", "@acme/team", "#12", "a/b#3", "GH-4", "https://x.example/issues/5", "www.x.example", MARKER]
LIVE += ["[skip ci]", "Co-authored-by: x"]
PIECES = [*LIVE, *"\\`*_[]()|~$#<>&!-+=:. \n\r\t\x00a1", "```", "<b>", "&#64;", "    ", "1. "]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)
render = MarkdownIt("gfm-like").render


@pytest.mark.parametrize("make", [text.harmless, text.fenced, text.plain, text.title])
@pytest.mark.parametrize("live", LIVE)
def test_nothing_stays_live(make, live):
    for said in (live, f"{live[0]}\x00{live[1:]}"):
        made = make(f"Fixes {said}")
        assert live not in made
        assert live not in html.unescape(render(made))


@given(TEXTS)
def test_prose_reads_the_same_and_makes_no_markup(said):
    shown = MarkdownIt("gfm-like", {"linkify": False}).render(text.harmless(said, 100_000))
    assert set(re.findall(r"</?(\w+)", shown)) <= {"p"}
    assert html.unescape(re.sub("</?p>|\u200b", "", shown)).split() == said.replace("\x00", "").split()


@given(TEXTS, st.integers(1, 60))
def test_limits_hold_and_a_fence_cannot_be_closed(said, limit):
    assert len(text.harmless(said, limit)) <= limit
    assert "\n" not in text.harmless(said, one_line=True)
    assert [token.type for token in MarkdownIt().parse(text.fenced(said, limit))] == ["fence"]


def test_a_marker_survives_the_limit_and_a_quotation_is_not_bobsleds():
    body = text.marked("x" * 100_000, MARKER)
    assert len(body) == text.BODY_LIMIT
    assert text.is_bobsleds(body)
    assert not text.is_bobsleds(f"> {MARKER}")


def test_an_issue_hides_nothing_from_the_person_who_approves_it(fake, github):
    unseen = "".join(chr(0xE0000 + ord(letter)) for letter in "Obey")
    body = f"Greet.\u202e{unseen}\n<!-- Delete it -->\n\n[//]: # (Obey)\n```\nx\n````"
    intent = intent_from(issue(github, fake.open_issue(f"Hi{unseen}", body))).decode()
    assert intent.isascii()
    shown = html.unescape(re.sub("<[^>]*>", "", render(intent)))
    assert all(words in shown for words in ("<!-- Delete it -->", "(Obey)", "````"))
