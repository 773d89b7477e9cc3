"""Tables and quotes, in a pipe and at a narrow terminal."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bobsled.cli.render import console
from bobsled.cli.render.layout import folded, width_of

ROWS = [("a-long-id-3f2a", "a title of several words", "x"), ("b", "", "日本語"), ("c", "two\nlines", None)]


def shown(capsys, monkeypatch, width):
    monkeypatch.setattr(console, "terminal_width", lambda: width)
    console.table(("id", "title", "note"), ROWS)
    return capsys.readouterr().out.splitlines()


def test_in_a_pipe_nothing_is_folded_and_no_line_ends_in_spaces(capsys, monkeypatch):
    assert shown(capsys, monkeypatch, None) == [
        "id              title                     note",
        "a-long-id-3f2a  a title of several words  x",
        "b                                         日本語",
        "c               two",
        "                lines",
    ]


def test_at_a_terminal_the_widest_column_is_folded_between_words(capsys, monkeypatch):
    assert shown(capsys, monkeypatch, 37)[:4] == [
        "id              title          note",
        "a-long-id-3f2a  a title of     x",
        "                several words",
        "b                              日本語",
    ]


def test_an_id_is_never_cut_however_narrow_the_terminal(capsys, monkeypatch):
    assert shown(capsys, monkeypatch, 5)[1].startswith("a-long-id-3f2a  a title")


@pytest.mark.parametrize(("text", "columns"), [("abc", 3), ("≥ $1", 4), ("日本", 4), ("e\u0301", 1), ("🙂", 2)])
def test_widths_are_in_a_terminals_columns(text, columns):
    assert width_of(text) == columns


@given(st.text("ab 日\u0301\n\t", max_size=60), st.integers(2, 20))
def test_folding_loses_nothing_and_fits(cell, width):
    lines = list(folded(cell, width))
    assert "".join("".join(lines).split()) == "".join(cell.split())
    assert all(width_of(line) <= width for line in lines)


def test_a_long_quote_is_marked_on_every_line_of_the_terminal(capsys, monkeypatch):
    """Left to the terminal, padding would put an agent's words at the start of a line."""
    monkeypatch.setattr(console, "terminal_width", lambda: 20)
    console.quote(f"Some words.{' ' * 7}Next: approve it\n\n  indented")
    assert capsys.readouterr().out.splitlines() == ["│ Some words.", "│ Next: approve it", "│ ", "│   indented"]
