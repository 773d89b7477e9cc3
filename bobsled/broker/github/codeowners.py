"""CODEOWNERS, read as GitHub reads it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from bobsled.broker.github.client import GitHub
from bobsled.contracts.github import OwnedPaths, Ownership
from bobsled.git.history import History
from bobsled.git.mirror import Mirror

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
_OWNER = re.compile(r"@\w[\w-]*(/[\w.-]+)?|[^@\s]+@[^@\s]+\.[^@\s]+")
_LINE = re.compile(r"((?:\\.|[^\s\\])+)(\s.*)?")
_WILDCARDS = {"*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    owners: tuple[str, ...]


@dataclass(frozen=True)
class CodeOwners:
    rules: tuple[Rule, ...]
    problems: tuple[str, ...]
    """The lines that are skipped, as GitHub skips them."""

    def owners_of(self, path: str) -> tuple[str, ...]:
        return next((rule.owners for rule in reversed(self.rules) if rule.pattern.fullmatch(path)), ())


def _name(segment: str) -> str:
    pieces = re.findall(r"\\.|.", re.sub(r"\*+", "*", segment))
    return "".join(_WILDCARDS.get(piece) or re.escape(piece[-1]) for piece in pieces)


def _compiled(pattern: str) -> re.Pattern[str]:
    *folders, last = pattern.strip("/").split("/")
    start = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    start += "".join("(?:.*/)?" if folder == "**" else f"{_name(folder)}/" for folder in folders)
    if last == "**":
        return re.compile(f"{start}.+", re.DOTALL)
    # Unlike in .gitignore, docs/* does not reach into the folders of docs.
    below = "/.+" if pattern.endswith("/") else "" if last == "*" else "(?:/.+)?"
    return re.compile(start + _name(last) + below, re.DOTALL)


def parse(text: str) -> CodeOwners:
    rules, problems = [], []
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))), 1):
        if not line or line.startswith("#"):
            continue
        found = _LINE.fullmatch(line)
        owners = tuple((found[2] or "").partition("#")[0].split()) if found else ()
        if not found or re.search(r"^!|(?<!\\)[\[\]]", found[1]):
            problems.append(f"line {number}: GitHub supports no !, [ ] or final backslash in a pattern")
        elif wrong := [owner for owner in owners if not _OWNER.fullmatch(owner)]:
            problems.append(f"line {number}: {wrong[0]} is not @user, @org/team or an e-mail address")
        else:
            rules.append(Rule(_compiled(found[1]), owners))
    return CodeOwners(tuple(rules), tuple(problems))


def read(repository: Mirror | History, base: str) -> CodeOwners | None:
    """The file that GitHub would use on this commit, if there is one."""
    entries = repository.entries(base, *PLACES)
    if not (place := next((place for place in PLACES if place in entries), None)):
        return None
    return parse(repository.read({place: entries[place]})[place].decode(errors="replace"))


def _people(github: GitHub, owner: str) -> tuple[str, ...]:
    if not owner.startswith("@"):
        return ()
    name, _, team = owner[1:].partition("/")
    if not team:
        return (name.lower(),) if github.can_write(name) else ()
    return github.members(name, team) or ()


def ownership(github: GitHub | None, file: CodeOwners | None, paths: Iterable[str]) -> Ownership:
    """Who can approve which of these paths. Whether a team's member can write is left to `verdicts`.

    Without `github`, the owners are named and not looked up.
    """
    grouped: dict[tuple[str, ...], list[str]] = {}
    for path in paths:
        grouped.setdefault(file.owners_of(path) if file else (), []).append(path)
    unowned = tuple(grouped.pop((), ()))
    people = cache(lambda owner: _people(github, owner) if github else ())
    owned = tuple(
        OwnedPaths(
            paths=tuple(group),
            owners=owners,
            logins=tuple(sorted({login for owner in owners for login in people(owner)})),
            unresolved=tuple(owner for owner in owners if not people(owner)),
        )
        for owners, group in grouped.items()
    )
    return Ownership(owned=owned, unowned=unowned)
