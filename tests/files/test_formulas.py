"""Bobsled's only way to a spreadsheet is `COPY` in a user's query. What it writes there holds no live formula."""

import csv
import json
import re
from types import SimpleNamespace

import pyarrow
import pytest

from bobsled.errors import InvalidInput
from bobsled.sdk.queries import executed

LIVE = ['=HYPERLINK("x")', "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "é;=1+1", 'a;"=1"', "a\n=1+1"]
HARMLESS = ["Fix a-b = c", "-5", "é TO 'x' (FORMAT json)"]
TITLES = pyarrow.table({"title": LIVE + HARMLESS, "cost": [-1.5] * len(LIVE + HARMLESS)})


def run(query, *parameters):
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, TITLES.schema) as writer:
        writer.write(TITLES)
    client = SimpleNamespace(call=lambda _: {"tables": ["changes"]}, raw=lambda *_, name: sink.getvalue())
    with executed(client, query, parameters) as result:
        return result.fetchall()


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells_in(path, delimiter):
    with path.open(newline="") as file:
        return [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]


@pytest.mark.parametrize(
    "query",
    [
        "COPY changes TO 'out'",
        "/* é */ copy changes (title) /* to */ to 'out' (FORMAT csv, DELIMITER ';');",
        "COPY (SELECT 'é' AS \"to\", title FROM changes -- all of them\n) TO 'out' WITH CSV HEADER; SELECT 1",
        "COPY (SELECT to_json({'t': title}) ->> 't', [title], title, title FROM changes) TO 'out' (DELIMITER '\t')",
        "COPY (PIVOT changes ON title USING count(*)) TO 'out'",
    ],
)
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(tmp_path, query):
    run(query)
    assert "HYPERLINK" in (tmp_path / "out").read_text()
    cells = (cell for delimiter in ",;\t" for cell in cells_in(tmp_path / "out", delimiter))
    assert [cell for cell in cells if re.match(r" *([=+@]|-(?!1\.5|5))", cell)] == []


def test_queries_see_the_text_as_it_is_and_the_rest_is_written_as_it_is(tmp_path):
    run("COPY (FROM changes WHERE list_contains(?, title)) TO 'out.csv'", [*HARMLESS, "+1+1"])
    assert cells_in(tmp_path / "out.csv", ",")[2:] == [cell for text in ("'+1+1", *HARMLESS) for cell in (text, "-1.5")]


def test_other_formats_are_exact(tmp_path):
    run("COPY changes TO 'a.parquet'; COPY changes TO 'b' (FORMAT 'json'); EXPORT DATABASE 'c' (FORMAT parquet)")
    assert [title for (title,) in run("SELECT title FROM 'a.parquet'")] == LIVE + HARMLESS
    assert [json.loads(line)["title"] for line in (tmp_path / "b").read_text().splitlines()] == LIVE + HARMLESS


def test_a_database_is_not_exported_as_csv():
    with pytest.raises(InvalidInput, match="FORMAT parquet"):
        run("CREATE TABLE mine AS FROM changes; EXPORT DATABASE 'out'")
