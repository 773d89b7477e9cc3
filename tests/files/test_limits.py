"""Past a limit, Bobsled refuses quickly and in little memory; and the manual gives the limits that the code has."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bobsled import limits
from bobsled.errors import Refusal
from bobsled.git import diffs
from tests.files.oversized import CHOSEN, committed, saved

ROOT = Path(__file__).parents[2]


def test_what_is_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.files.oversized", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    said = {name: outcome for name, outcome, _ in map(json.loads, done.stdout.splitlines())}
    assert {name: said[name] for name, (_, expected) in CHOSEN.items() if expected not in said[name]} == {}


def test_a_diff_is_whole_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The NUL makes git call it binary, so it is fetched apart from the rest.
    change = committed("a.py", "\0" + "print(1)\n" * 1000 + "the end\n")
    whole = diffs.patch(*change)
    assert whole.endswith(b"+the end\n")
    assert b"+the end" in diffs.lines_ever_added(*change)
    monkeypatch.setattr(diffs, "LARGEST_DIFF", len(whole) - 1)
    with pytest.raises(Refusal, match="never cut"):
        diffs.patch(*change)


def test_a_diff_too_large_for_an_agent_waits_for_a_person_who_gets_all_of_it(world):
    text = "A line of a long file.\n" * (limits.LARGEST_REVIEWED_DIFF // 20)
    world.register().commit_on("long", {"src/long.txt": text})
    change = world.wait(world.new("--branch", "long", "--author", "person"), status=3)
    assert (change["blocked"]["reason"], change["attempts"]) == ("review", [])
    assert world.run("diff", change["id"]).stdout.endswith(text.replace("A line", "+A line"))
    # Sent whole, this would be refused for the size of the request.
    huge = saved("", world.root / "intent.md", 100 * limits.MB)
    assert "over 1,000,000 bytes" in world.error("new", "X", "--intent", huge, status=2)["message"]


def test_the_manual_lists_each_limit_with_its_value():
    rows = re.findall(
        r"^\|.*\| ([\d,.]+)( MB)? \|.*`([A-Z_]+)` \|$", (ROOT / "docs/limits.md").read_text(), re.MULTILINE
    )
    listed = {name: round(float(number.replace(",", "")) * (limits.MB if unit else 1)) for number, unit, name in rows}
    assert listed == {name: value for name, value in vars(limits).items() if name.isupper() and name != "MB"}
