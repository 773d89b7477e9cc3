"""The files that decide what a check tests. An agent's edits to them never count towards a task."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from bobsled.contracts.config import Check
from bobsled.contracts.names import POLICY_DIR
from bobsled.workflow.rules import TEST_FILES

TESTS = (*TEST_FILES, "**/testdata", "**/fixtures", "**/__fixtures__", "**/__snapshots__", "**/test.*", "**/tests.*")
_SETTINGS = (
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "setup.cfg", "setup.py",
    "pyproject.toml", "uv.lock", "poetry.lock", "requirements*.txt", "sitecustomize.py", "usercustomize.py", "*.pth",
    "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", ".npmrc", "node_modules", ".mocharc*",
    "jest.config.*", "vitest.config.*", "vite.config.*", "go.mod", "go.sum", "Cargo.toml", "Cargo.lock", ".cargo",
    "Makefile", "makefile", "GNUmakefile", "justfile", "Rakefile", "Gemfile", "Gemfile.lock", ".rspec", "pom.xml",
    "build.gradle*", "phpunit.xml*",
)  # fmt: skip
_INTERPRETER = re.compile(r"(.*/)?(sh|bash|zsh|python[\d.]*|node|ruby|perl)")


def guarded_by(checks: Iterable[Check]) -> tuple[str, ...]:
    scripts = (posixpath.normpath(f"{check.cwd}/{name}") for check in checks for name in _scripts(check))
    return tuple(dict.fromkeys((*TESTS, *(f"**/{name}" for name in _SETTINGS), POLICY_DIR, *scripts)))


def _scripts(check: Check) -> Iterator[str]:
    """What a check runs from the repository, or would if a file of that name were put there."""
    words = re.findall(r"[^\s;&|()'\"]+", " ".join(check.run))
    for before, word in pairwise(("", *words)):
        if before == "-m" and word.isidentifier():
            yield from (word, f"{word}.py")
        elif _is_script(word, before):
            yield word


def _is_script(word: str, before: str) -> bool:
    if word.startswith(("-", "/")):
        return False
    return bool(_INTERPRETER.fullmatch(before)) or word.endswith(".sh") or (not before and "/" in word)
