"""Damaged tables and bands: a typed error or a sound result, and never two readings of one file."""

import io
import json
import math
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bobsled.analysis.bands.evaluation import evaluate
from bobsled.analysis.bands.replay_json import replay_json
from bobsled.contracts.base import canonical_json
from bobsled.errors import InvalidInput
from bobsled.evals.importing.results import read_results
from bobsled.monitoring import series_file
from bobsled.project.bands import load_bands
from tests.files.sweeps import damaged, fuzzed, spliced

PIECES = [
    *(b",", b";", b"\t", b'"', b"\n", b"\r", b" ", b"#", b".", b"_", b"-", b"+", b"0", b"99", b"e9", b"\xef\xbb\xbf"),
    *(b"{", b"}", b"[", b"[" * 2000, b"null", b"true", b"NaN", b"\\ud800", b"\xc2\xa0", b"9" * 5000, b'"metric":"b",'),
]
SERIES = [
    b"timestamp,value\n2026-03-07T14:05:00Z,1.5\n2026-03-08 09:00:00+01:00,-2\n2026-03-09,1.250\n",
    b"metric,time,value\na,1772892300,1.5\nb,1772892360,20\n",
    b'{"time":1772892300000,"value":1.5}\n{"time":1772892360000,"value":2}\n',
    b'{"time":"2026-03-07T14:05:00","value":"7","metric":"a"}\n{"time":"2026-03-08","value":2,"metric":"a"}\n',
    b'Date;Time;Value\n13.03.2026;2:05 PM;"1.250,5"\nMar 14, 2026;00:00;3\n',
]
ROWS = [
    {"runner": "a", "model": "m", "task": "t1", "resolved": True, "cost_usd": 0.25, "input_tokens": 12},
    {"runner": "a", "model": "m", "task": "t2", "resolved": False, "cost_usd": 1.5, "input_tokens": 3400},
]
_SPEC = {"model": "m", "task": "t", "task_id": "i", "scorers": [{"name": "s"}], "task_args_passed": {"n": 1}}
_SAMPLE = {"id": 1, "epoch": 1, "scores": {"s": {"value": "C"}}, "model_usage": {"m": {"total_cost": 0.5}}}
INSPECT_LOG = {"eval": _SPEC, "plan": {"steps": [{"solver": "x"}], "config": {"t": 1}}, "samples": [_SAMPLE]}
BC_BENCH = {"agent_name": "a", "model": "m", "experiment": {"mcp_servers": ["x"]}, "instance_results": {"o__r-1": True}}
BANDS = b"""\
bands:
  a: &a {metric: m, rule: cusum, baseline: 3, slack: 0.5, threshold: 5, cooldown_minutes: 1}
  b: {metric: "m", rule: fixed, max: 2, stale_minutes: 1, tiers: {diagnose: 1}}
  c:
    metric: m
    rule: ewma
    center: 1
    sigma: 0.5
    weight: 0.2
  d: {metric: m, baseline: 2, margin: 0.4}
"""
YAML_PIECES = [
    *(b"*a", b"&b ", b"<<: ", b"! ", b"!!binary ", b"? ", b"- ", b"|", b">9", b"---\n", b"%YAML 9.9\n---\n", b": "),
    *(b'"\\U99999999"', b"e300", b"e-300", b"=", *PIECES),
]


def archived(log):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in (("header.json", log), ("summaries.json", log["samples"])):
            archive.writestr(zipfile.ZipInfo(name), json.dumps(part), zipfile.ZIP_DEFLATED)
    return file.getvalue()


RESULTS = {
    "csv": spliced(pandas.DataFrame(ROWS).to_csv(index=False).encode(), PIECES),
    "semicolons": spliced(pandas.DataFrame(ROWS).to_csv(index=False, sep=";", decimal=",").encode(), PIECES),
    "json text": spliced(json.dumps(ROWS).encode(), PIECES),
    "json values": st.one_of(map(damaged, (ROWS, INSPECT_LOG, BC_BENCH))).map(lambda value: json.dumps(value).encode()),
    "parquet": spliced(pandas.DataFrame(ROWS).to_parquet(), PIECES[:14]),
    "archive": spliced(archived(INSPECT_LOG), PIECES[:14]),
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table"


@pytest.mark.parametrize("form", RESULTS)
@fuzzed(40, 2000)
@given(data=st.data())
def test_results_are_refused_or_can_be_kept(file, form, data):
    file.write_bytes(data.draw(RESULTS[form]))
    with suppress(InvalidInput):
        for result in read_results(file, "s").results:
            canonical_json(result)
            assert all(name.strip() for name in (result.runner, result.model, result.task))


def read_series(file):
    try:
        return series_file.read_series(file).to_pylist()
    except InvalidInput:
        return None


@pytest.mark.parametrize("clean", SERIES, ids=range(len(SERIES)))
@fuzzed(15, 400)
@given(data=st.data())
def test_the_quick_reader_of_metrics_agrees_with_the_careful_one(file, clean, data):
    file.write_bytes(data.draw(spliced(clean, PIECES)))
    found = read_series(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(series_file, "_plain", lambda *_: None)
        assert found == read_series(file)
    assert all(math.isfinite(row["value"]) and row["timestamp"].year >= 1000 for row in found or ())


_SPELLINGS = ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %X"]
_MOMENTS = st.integers(10**9, 4 * 10**9).map(lambda seconds: datetime.fromtimestamp(seconds, UTC))
_MARKS = st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")])


@fuzzed(40, 500)
@given(
    points=st.lists(st.tuples(_MOMENTS, st.integers(-(10**9), 10**9)), min_size=1, max_size=4),
    spelling=st.sampled_from(_SPELLINGS),
    marks=_MARKS,
    decimals=st.sampled_from([1, 2, 4]),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_locales_points_come_back_or_their_dates_are_called_ambiguous(
    file, points, spelling, marks, decimals, delimiter
):
    rows = [{"timestamp": at, "value": count / 10**decimals} for at, count in points]
    local = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [(f"{row['timestamp']:{spelling}}", f"{row['value']:,.{decimals}f}".translate(local)) for row in rows]
    file.write_text(pandas.DataFrame(cells, columns=["timestamp", "value"]).to_csv(index=False, sep=delimiter))
    if "/" in spelling and all(at.day <= 12 for at, _ in points) and any(at.day != at.month for at, _ in points):
        with pytest.raises(InvalidInput, match="the day or the month"):
            series_file.read_series(file)
    else:
        assert series_file.read_series(file).to_pylist() == rows


@fuzzed(100, 4000)
@given(text=spliced(BANDS, YAML_PIECES))
def test_bands_are_refused_or_can_be_replayed(text):
    times, values = np.arange(8) * 60_000_000 + 1_772_892_300_000_000, np.array([1, 1.5, 1, 1.2, 9, 9, 1, -4])
    with suppress(InvalidInput):
        for band in load_bands(text).values():
            json.loads(b"".join(replay_json(evaluate(times, values, band))), parse_constant=pytest.fail)
