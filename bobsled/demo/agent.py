"""The demo's simulated agent: a `command` runner that follows a script. It uses only the standard library."""

import json
import sys
from pathlib import Path

_CACHE = '''\
"""A cache whose entries live for a set time."""

import time


class Cache:
    def __init__(self, ttl, clock=time.monotonic):
        self.ttl, self.clock, self.entries = ttl, clock, {}

    def put(self, key, value):
        self.entries[key] = (value, self.clock())

    def get(self, key):
        value, stored_at = self.entries.get(key, (None, 0))
        return value
'''
_TESTS = """\
import unittest

from cache import Cache


class CacheTest(unittest.TestCase):
    def setUp(self):
        self.now = 0
        self.cache = Cache(ttl=60, clock=lambda: self.now)
        self.cache.put("key", "value")

    def test_a_fresh_entry_is_returned(self):
        self.now = 59
        self.assertEqual(self.cache.get("key"), "value")
"""
_NEW_TEST = """
    def test_an_entry_is_gone_once_its_time_is_up(self):
        self.now = 60
        self.assertIsNone(self.cache.get("key"))
"""
STARTING_FILES = {"cache.py": _CACHE, "test_cache.py": _TESTS, ".gitignore": "__pycache__/\n"}

_ANSWERS: dict[str, object] = {
    "capture_intent": {
        "markdown": "## Problem\nCallers get values from the cache long after their time to live has passed.\n\n"
        "## Outcome\nAn expired entry is never returned.\n\n## Out of scope\nFreeing the memory of expired entries.\n"
    },
    "design_spec": {
        "markdown": "## Today\n`Cache.get` in `cache.py` reads `stored_at` and never compares it with the clock.\n\n"
        "## Required behaviour\n1. `get` returns the value while less than `ttl` seconds have passed.\n"
        "2. From exactly `ttl` seconds on, `get` returns `None`.\n"
    },
    "implementation_plan": {
        "markdown": "Add a test for the moment of expiry, then compare the entry's age with `ttl` in `Cache.get`.\n",
        "tasks": [
            {
                "id": "expire",
                "title": "Stop returning expired entries",
                "owned_paths": ["cache.py", "test_cache.py"],
                "acceptance": ["An entry is returned at 59 seconds, and not at 60."],
            }
        ],
    },
    "routine_review": {
        "verdict": "approve",
        "summary": "Both requirements are met, and each has a test at its boundary.",
        "findings": [
            {"severity": "minor", "message": "Expired entries still take up memory.", "path": "cache.py", "line": 15}
        ],
    },
}


def _build(prompt: str) -> object:
    # The first try is off by one, so that the demo shows a failed check and its repair.
    repairing = "What builders reported earlier" in prompt
    comparison = "<" if repairing else "<="
    fixed = f"return value if self.clock() - stored_at {comparison} self.ttl else None"
    Path("cache.py").write_text(_CACHE.replace("return value", fixed), encoding="utf-8")
    Path("test_cache.py").write_text(_TESTS + _NEW_TEST, encoding="utf-8")
    return {"summary": "An entry now expires at its ttl, not after it." if repairing else "Added expiry, with a test."}


def main() -> None:
    request = json.load(sys.stdin)
    role = request["role"]
    print(json.dumps({"type": "text", "text": f"Simulated {role}: following the demo's script."}))
    output = _build(request["prompt"]) if role == "build" else _ANSWERS[role]
    print(json.dumps({"type": "result", "resolved_model": request["model"], "cost_usd": None, "output": output}))


if __name__ == "__main__":
    main()
