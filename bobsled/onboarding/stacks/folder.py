"""A folder of the repository as a workspace would hold it: only the files that git tracks."""

import configparser
import json
import posixpath
import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, Self

from bobsled.errors import InvalidInput
from bobsled.git.command import paths_of, run_git
from bobsled.project.yaml_text import YamlText

_LARGEST = 1 << 20


@dataclass(frozen=True)
class Folder:
    root: Path
    tracked: frozenset[str]
    path: str = "."
    unreadable: dict[str, str] = field(default_factory=dict)
    """Each file that could not be parsed, and why. All folders of a repository share it."""

    @classmethod
    def of(cls, root: Path) -> Self:
        """Before the first commit, what is not ignored counts as tracked."""
        listed = paths_of(run_git(root, "ls-files", "-z", user_config=True))
        listed = listed or paths_of(run_git(root, "ls-files", "-z", "--others", "--exclude-standard", user_config=True))
        return cls(root, frozenset(listed))

    def at(self, name: str) -> Self:
        return replace(self, path=self.whole(name))

    @property
    def parents(self) -> list[Self]:
        return [replace(self, path=str(place)) for place in PurePosixPath(self.path).parents]

    def whole(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))

    @cached_property
    def files(self) -> list[str]:
        """At any depth, relative to this folder."""
        prefix, names = "" if self.path == "." else f"{self.path}/", _in_order(self.tracked)
        inside = takewhile(lambda name: name.startswith(prefix), names[bisect_left(names, prefix) :])
        return [name.removeprefix(prefix) for name in inside]

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, self.files))

    def has(self, *names: str) -> str | None:
        """The first of these that is there."""
        return next((name for name in names if self.whole(name) in self.tracked), None)

    def has_folder(self, name: str) -> bool:
        return any(file.startswith(f"{name}/") for file in self.files)

    def ignores(self, name: str) -> bool:
        """By the repository's own rules. The user's global ones do not reach a workspace."""
        asked = f"{self.whole(name)}/x\0".encode(errors="surrogateescape")
        said = run_git(
            self.root, "check-ignore", "-z", "-v", "--stdin", stdin=asked, user_config=True, allow=(0, 1, 128)
        )
        return bool(said.stdout) and paths_of(said)[0] in self.tracked

    def text(self, name: str) -> str:
        file = (self.root / self.whole(name)).resolve() if self.has(name) else None
        if file is None or not file.is_relative_to(self.root) or not file.is_file():
            return ""
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            return opened.read(_LARGEST)

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, tomllib.loads)

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, json.loads)

    def yaml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, lambda text: YamlText(name, text).data)

    def ini(self, name: str) -> dict[str, Any]:
        return self._parsed(name, _sections)

    def _parsed(self, name: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(text)) if (text := self.text(name)) else {}
        except (ValueError, RecursionError, configparser.Error, InvalidInput) as error:
            # The message's later lines quote the file, which may hold a token.
            self.unreadable[self.whole(name)] = str(error).partition("\n")[0]
            return {}


@lru_cache(maxsize=1)
def _in_order(tracked: frozenset[str]) -> list[str]:
    """Once for all the folders of a monorepo."""
    return sorted(tracked)


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def dig(data: object, *keys: str) -> object:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def table(data: object, *keys: str) -> dict[str, Any]:
    """Whatever a file holds there, this is a mapping."""
    return found if isinstance(found := dig(data, *keys), dict) else {}


def items(data: object, *keys: str) -> list[Any]:
    """A list, or the lines of a text."""
    if isinstance(found := dig(data, *keys), str):
        return [line.strip() for line in found.splitlines() if line.strip()]
    return found if isinstance(found, list) else []


def first(wanted: Iterable[str], among: Iterable[str]) -> str | None:
    present = set(among)
    return next((name for name in wanted if name in present), None)
