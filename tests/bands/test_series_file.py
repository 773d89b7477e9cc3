from datetime import UTC, datetime

import pytest

from bobsled.errors import InvalidInput
from bobsled.monitoring import series_file
from bobsled.monitoring.series_file import read_points, read_series

CLEAN = [
    {"timestamp": datetime(2026, 3, 7, 14, 5, tzinfo=UTC), "value": 1250.5},
    {"timestamp": datetime(2026, 3, 13, 0, 0, tzinfo=UTC), "value": -2.0},
]
PLAIN = [
    "timestamp,value\n2026-03-07 14:05:00,1250.5\n2026-03-08 00:00:00,\n2026-03-09,NaN\n2026-03-13,-2\n",
    "\ufeffValue\tTime (UTC)\r\n1250.5\t2026-03-07T14:05:00Z\r\n\r\n-2\t2026-03-13T00:00:00.000Z\r\n",
    "ts,latency_ms\n2026-03-07T19:35:00+05:30,1.2505e3\n2026-03-12T20:30:00-03:30,-2\n",
    ",time,value,host\n0,1772892300,1250.5,a\n1,1773360000,-2,a\n",
    '{"time": 1772892300000, "value": 1250.5}\n{"value": "-2", "time": 1773360000000}\n',
]
UNTIDY = [
    '# exported\n{"t": 1772892300, "v": 1250.5}\n// later\n{"t": 1773360000, "v": -2}\n',
    "Latency\nDate;07.03.2026\n\nDATE;TIME;VALUE\n07.03.2026;14:05;1.250,5\n;;\n13.03.2026;00:00;-2\n",
    'timestamp,value\n3/7/2026 2:05 PM,"1,250.5"\n# restarted\ntimestamp,value\n3/13/26 12:00:00 AM,\u22122\n',
    'timestamp|value\n"Sat, 7 Mar 2026 15:05:00 +0100"|1 250,5\nMarch 8, 2026|n/a\nMarch 13th, 2026|-2\n',
    "timestamp,value\r2026/03/07 14:05 UTC,1250.5\r1773360000000000000,-2\r",
    '[\n{"Timestamp": 1772892300.0, "Value": 1250.5},\n{"at": "2026-03-13", "value": -2}]',
]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "it's [a] file*.csv").write_bytes(text.encode(errors="surrogateescape"))
        return path

    return save


@pytest.mark.parametrize("text", PLAIN + UNTIDY)
def test_every_spelling_gives_the_clean_table(saved, monkeypatch, text):
    monkeypatch.setattr(series_file, "_plain", lambda *_: None)
    assert read_series(saved(text)).to_pylist() == CLEAN


@pytest.mark.parametrize("text", PLAIN)
def test_plain_files_are_not_read_row_by_row(saved, monkeypatch, text):
    monkeypatch.delattr(series_file, "_row_by_row")
    assert read_series(saved(text)).to_pylist() == CLEAN


@pytest.mark.parametrize("text", UNTIDY)
def test_untidy_files_are_not_taken_for_plain(saved, text):
    assert read_series(saved(text)).to_pylist() == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timestamp,value\n01/02/2026,1\n", "line 2: '01/02/2026' could start with the day or the month"),
        ('timestamp,value\n2026-01-01,7\n\n2026-01-02,"1,250"\n', "line 4: '1,250' could be 1.250 or 1250"),
        ("timestamp;value\n2026-01-01;1.250\n", "line 2: '1.250' could be"),
        ("timestamp,value\n2026-01-01,1,5\n", "line 2: it has 3 cells"),
        ("timestamp,value\n2026-01-01,1\n2026-01-02,inf\n", "line 3: 'inf' is not a finite number"),
        ("timestamp,value\n2026-01-01,5%\n2026-01-02,0.05\n", "line 3: '0.05' has no %"),
        ("timestamp,value\n2026-01-01 10:00:00 CST,1\n", "line 2: .* is not a time"),
        ("timestamp,value\n26-03-07,1\n", "line 2: .* is not a time"),
        ("timestamp,value\n46088.5,1\n", "line 2: '46088.5' is not a time"),
        ("timestamp,value\n2026-01-01,1\n,2\n", "line 3: '' is not a time"),
        ("timestamp,p50,p99\n2026-01-01,1,2\n", "line 1: any of 'p50', 'p99'"),
        ("2026-01-01,1\n", "line 1: no column holds the time"),
        ("timestamp,value\n", "holds no values"),
        ("timestamp,value\n2026-01-01,1\n\udce9,2\n", "line 3: not UTF-8"),
        ('{"time": "2026-01-01", "value": 1}\n{"time": "2026-01-02", "val', "line 2: this is not a JSON object"),
        ("time,metric,value\n2026-01-01,a,1\n2026-01-02,,1\n", "line 3: it names no metric"),
    ],
)
def test_what_is_bad_or_ambiguous_is_refused_by_line(saved, text, message):
    with pytest.raises(InvalidInput, match=message):
        read_series(saved(text))


@pytest.mark.parametrize("text", ["time;value\n2026-01-01;45,868\n", "A title\ntime,value\n2026-01-01,45.868\n"])
def test_three_decimals_after_the_files_usual_mark_are_decimals(saved, text):
    assert read_points(saved(text))[1].tolist() == [45.868]


def test_one_metric_is_chosen_among_several(saved):
    long = saved("time,metric,value\n2026-01-01,a,1\n2026-01-01,b,2\n")
    assert read_series(long)["metric"].to_pylist() == ["a", "b"]
    assert read_points(long, "b")[1].tolist() == [2]
    with pytest.raises(InvalidInput, match="several metrics"):
        read_points(long)
    assert read_points(saved("time,p50,p99\n2026-01-01,1,2\n"), "p99")[1].tolist() == [2]


@pytest.mark.parametrize("text", PLAIN)
def test_a_small_replay_goes_without_duckdb_and_reads_the_same(tmp_path, monkeypatch, text):
    (file := tmp_path / "series.txt").write_bytes(text.encode())
    with monkeypatch.context() as patch:
        patch.delattr(series_file, "_plain")
        small = read_points(file)
    monkeypatch.setattr(series_file, "_WORTH_DUCKDB", 0)
    assert [column.tolist() for column in read_points(file)] == [column.tolist() for column in small]
