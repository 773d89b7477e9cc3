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

FIX_EXPIRY, HASH_KEYS = "Fix TTL expiry", "Hash cache keys"
REPORT_SIZE, ADD_CLEAR, LIMIT_SIZE = (
    "Report how many entries there are",
    "Add a way to empty the cache",
    "Limit the cache's size",
)
_FEATURES = {
    REPORT_SIZE: (
        "size",
        "`size(cache)` gives the number of entries.",
        "def size(cache):\n    return len(cache.entries)\n",
    ),
    ADD_CLEAR: ("clear", "`clear(cache)` removes every entry.", "def clear(cache):\n    cache.entries.clear()\n"),
    LIMIT_SIZE: (
        "trim",
        "`trim(cache, most)` keeps only the newest entries.",
        "def trim(cache, most):\n    cache.entries = dict(list(cache.entries.items())[-most:])\n",
    ),
}
_SEPARATOR = {
    "severity": "minor",
    "message": "A user with `:` in their name can share a key.",
    "path": "keys.py",
    "line": 7,
}
_INTENT = (
    "## Problem\nCallers get values from the cache long after their time to live has passed.\n\n"
    "## Outcome\nAn expired entry is never returned.\n\n## Out of scope\nFreeing the memory of expired entries.\n"
)
_SPEC = (
    "## Today\n`Cache.get` in `cache.py` reads `stored_at` and never compares it with the clock.\n\n"
    "## Required behaviour\n1. `get` returns the value while less than `ttl` seconds have passed.\n"
    "2. From exactly `ttl` seconds on, `get` returns `None`.\n"
)
_ANSWERS: dict[str, object] = {
    "capture_intent": {"markdown": _INTENT},
    "design_spec": {"markdown": _SPEC},
    "implementation_plan": {
        "intent": _INTENT,  # This and the spec are read only under --quick.
        "spec": _SPEC,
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


def _small_feature(title: str, role: str) -> object:
    """The other sample changes: each adds one function, in a file of its own."""
    name, wanted, code = _FEATURES[title]
    task = {"id": name, "title": title, "owned_paths": [f"{name}.py"], "acceptance": [wanted]}
    if role == "build":
        Path(f"{name}.py").write_text(code, encoding="utf-8")
        return {"summary": f"Added `{name}.py`."}
    if role == "implementation_plan":
        spec = f"1. {wanted}\n2. `Cache` itself does not change."
        return {"intent": f"## Outcome\n{wanted}", "spec": spec, "markdown": f"Add `{name}.py`.", "tasks": [task]}
    return {"markdown": f"## {'Outcome' if role == 'capture_intent' else 'Required behaviour'}\n{wanted}\n"}


def _answer(role: str, prompt: str) -> object:
    title = next((line.removeprefix("Title: ") for line in prompt.splitlines() if line.startswith("Title: ")), "")
    if role == "security_review" or (role == "routine_review" and title != FIX_EXPIRY):
        findings = [_SEPARATOR] if title == HASH_KEYS else []
        return {"verdict": "approve", "summary": "It is small, and does what its title says.", "findings": findings}
    if title == LIMIT_SIZE and "Answer:" not in prompt:
        return {
            "question": "When the cache is full, should it drop the oldest entry or refuse the new one? I would drop."
        }
    if title in _FEATURES:
        return _small_feature(title, role)
    if title != FIX_EXPIRY:
        return {"question": "I am the demo's script, and know only its sample changes. Cancel this one?"}
    return _build(prompt) if role == "build" else _ANSWERS[role]


def main() -> None:
    request = json.load(sys.stdin)
    print(json.dumps({"type": "text", "text": f"Simulated {request['role']}: following the demo's script."}))
    output = _answer(request["role"], request["prompt"])
    print(json.dumps({"type": "result", "resolved_model": request["model"], "cost_usd": None, "output": output}))


if __name__ == "__main__":
    main()
