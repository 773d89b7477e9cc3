"""The first config that `init`, the interview and the dashboard all start from."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bobsled.contracts.config import Pair
from bobsled.onboarding.ignores import NOT_FOR_PRETTIER, formatters
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.profile import starter
from bobsled.onboarding.routes import routes_for, usable_pairs
from bobsled.onboarding.stacks.folder import Folder
from bobsled.onboarding.stacks.recipe import Recipe, Words
from bobsled.onboarding.stacks.registries import registries
from bobsled.onboarding.stacks.survey import survey

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(?!.*(?:: | #|:$))[A-Za-z_./][ -~]*")


@dataclass(frozen=True)
class Proposal:
    folder: Folder
    recipes: list[Recipe]
    pairs: list[Pair]

    @property
    def projects(self) -> list[dict[str, str]]:
        return [{"folder": r.folder, "stack": r.stack, "tool": r.tool, "source": r.source} for r in self.recipes]

    @cached_property
    def settings(self) -> dict[str, Any]:
        places = dict.fromkeys((".", *(recipe.folder for recipe in self.recipes)))
        return {
            "env": {name: value for recipe in self.recipes for name, value in recipe.env.items()},
            "registries": registries(map(self.folder.at, places)),
            "setup": [_command(_within(r.folder, words)) for r in self.recipes for words in r.setup],
            "lock": self._lock(),
            "checks": self._checks(suggested=False),
            "routes": routes_for(self.pairs),
        }

    def _lock(self) -> list[str]:
        """`lock` stands in for every lock file's usual command, so only a lone project may set it."""
        return [_command(_within(r.folder, words)) for r in self.recipes for words in r.lock if len(self.recipes) == 1]

    def _checks(self, *, suggested: bool) -> dict[str, Any]:
        checks: dict[str, Any] = {}
        for recipe in self.recipes:
            neighbours = [other for other in self.recipes if other.folder == recipe.folder and other.checks]
            place = re.sub(r"\W+", "-", recipe.folder).strip("-")[-40:].lstrip("-")
            for kind, words in (recipe.suggested if suggested else recipe.checks).items():
                name = "-".join(filter(None, (place, recipe.stack * (len(neighbours) > 1), kind)))
                name += f"-{len(checks)}" * (name in checks)
                run = _command(words)
                checks[name] = run if recipe.folder == "." else {"run": run, "cwd": _literal(recipe.folder)}
        return checks

    @property
    def text(self) -> str:
        return NOT_FOR_PRETTIER * ("prettier" in formatters(self.folder)) + "\n".join((*self._lines(), ""))

    def _lines(self) -> Iterator[str]:
        yield "# Bobsled's policy. `bobsled interview` edits it; `bobsled doctor` tests it."
        yield "schema_version: 1"
        unpinned = [f"  # {line}" for line in _block(self._checks(suggested=True))]
        comments = {
            "env": "For set-up, agents' tools and checks.",
            "registries": "Set-up may reach these. A token is added outside the sandbox.",
            "setup": "Prepares each workspace, with network and no credentials.",
            "lock": "Updates the lock file when an agent adds a dependency.",
            "checks": "A change lands only if these pass. They have no network.",
            "routes": "A starting point: these pairs are not measured on this repository.",
        }
        for key, comment in comments.items():
            if value := self.settings[key]:
                # Below the last entry, a comment would end up under whichever key is added next.
                name, *entries = _block({key: value})
                yield from ("", f"# {comment}", name, *(unpinned if key == "checks" else ()), *entries)


def propose(root: Path, profile: str, machine: Machine) -> Proposal:
    folder = Folder.of(root)
    recipes = survey(folder, machine.has, expected=profile)
    if (usual := starter(profile)) and not any(recipe.stack == profile for recipe in recipes):
        recipes.append(usual)
    return Proposal(folder, recipes, usable_pairs(machine.path, machine.data_home))


def _within(folder: str, words: Words) -> Words:
    if folder == ".":
        return words
    script = words[2] if words[:2] == ("sh", "-c") else shlex.join(words)
    return "sh", "-c", f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {script}"


def _literal(text: str) -> str:
    """What comes from the repository's files must not read the operator's variables."""
    return re.sub(r"\$(?=\{\w+\})", "$$", text)


def _command(words: Words) -> str:
    return _literal(shlex.join(words))


def _scalar(value: str) -> str:
    return value if _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=not value.isprintable())


def _block(value: Mapping[str, Any] | list[Any]) -> Iterator[str]:
    """Block style, which formatters have the fewest opinions on."""
    if isinstance(value, list):
        for item in value:
            lines = [_scalar(item)] if isinstance(item, str) else _block(item)
            yield from (f"{'  ' if number else '- '}{line}" for number, line in enumerate(lines))
        return
    for key, item in value.items():
        if isinstance(item, str):
            yield f"{_scalar(key)}: {_scalar(item)}"
        else:
            yield from (f"{_scalar(key)}:", *(f"  {line}" for line in _block(item)))
