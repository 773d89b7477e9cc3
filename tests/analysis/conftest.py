"""The public data, which is not part of the repository."""

import json
import os
from pathlib import Path

import pytest

from bobsled.evals.importing.results import read_results
from tests.analysis.suites import scores_of

DATA = Path(os.environ.get("BOBSLED_PUBLIC_DATA") or Path(__file__).parents[3] / "shared" / "data")


@pytest.fixture(scope="session")
def data():
    if not (DATA / "reference.json").exists():
        pytest.skip("The public results are not in ../shared/data. Set BOBSLED_PUBLIC_DATA to where they are.")
    return DATA


@pytest.fixture(scope="session")
def reference(data):
    return json.loads((data / "reference.json").read_text())


@pytest.fixture(scope="session")
def swe_rows(data):
    return read_results(data / "swe-bench-verified-pairs.csv", "swe").results


@pytest.fixture(scope="session")
def swe(swe_rows):
    return scores_of(swe_rows)
