"""The page on security names only tests that exist."""

import re
from pathlib import Path

TESTS = Path(__file__).parent
PAGE = (TESTS.parent / "docs/security.md").read_text()
NAMED = re.compile(r"`(\w+)/(\w+)::(\w+)`")


def exists(folder: str, file: str, test: str) -> bool:
    path = TESTS / folder / f"test_{file}.py"
    return path.exists() and f"\ndef test_{test}(" in path.read_text()


def test_every_test_that_it_names_exists():
    assert [named for named in NAMED.findall(PAGE) if not exists(*named)] == []


def test_everything_that_it_calls_enforced_names_a_test():
    tables = re.findall(r"^\| Enforced \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    rows = [row for table in tables for row in table.splitlines()]
    assert rows
    assert [row for row in rows if not 0 < len(NAMED.findall(row)) == row.count("::")] == []
