"""DuckDB's values, as `bobsled sql --json` gives them."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from bobsled.errors import InvalidInput
from bobsled.sdk.queries import rows

NO_TABLES = SimpleNamespace(call=lambda _: {"tables": []})


def test_a_sum_is_a_number_however_large_or_deep():
    query = "SELECT sum(n) AS total, [sum(1)] AS counts, {'mean': 1.5} AS inner FROM repeat(2::BIGINT << 61, 4) t(n)"
    assert rows(NO_TABLES, query) == [{"total": 1 << 64, "counts": [4], "inner": {"mean": 1.5}}]


def test_a_date_that_python_cannot_hold_has_a_remedy():
    with pytest.raises(InvalidInput, match="Cast it"):
        rows(NO_TABLES, "SELECT 'infinity'::TIMESTAMP")


def test_a_large_query_does_not_spill_into_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [found] = rows(NO_TABLES, "SELECT current_setting('temp_directory') AS folder")
    assert not Path(found["folder"]).resolve().is_relative_to(tmp_path)
