"""The tests can fail: with any one guard disabled, one of them does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "mutate_guards.py"


@pytest.mark.timeout(3600)
def test_no_guard_can_be_disabled_unnoticed():
    how = ["--model-first"] if os.environ.get("BOBSLED_SOAK") == "1" else ["--sample", "5"]
    assert subprocess.run([sys.executable, SCRIPT, *how], check=False).returncode == 0
