"""`bobsled scaffold`: one small feature and its test, placed where the project keeps such things."""

import keyword
import posixpath
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

from bobsled.errors import InvalidInput
from bobsled.onboarding import PROFILES
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.manifest import read_manifest
from bobsled.onboarding.profile import shipped
from bobsled.onboarding.stacks.folder import Folder, table
from bobsled.onboarding.stacks.python_needs import Needs
from bobsled.onboarding.stacks.survey import survey
from bobsled.onboarding.working_copy import WorkingCopy

_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*")
_LONGEST = 48
# Words of the four languages, and names that their templates or tools use.
_RESERVED_WORDS = """
    abstract arguments assert async await become box case catch chan conftest const crate debugger default defer delete
    do dyn enum eval export extends extern fallthrough false final finally fn func function go goto impl implements init
    instanceof interface it let lib loop macro main map match mod move mut new null override package print priv private
    protected pub public range ref require select self setup static str struct super switch sys test testdata this throw
    trait true type typeof unittest unsafe unsized use var vendor virtual void where
"""


class _Template(Template):
    delimiter = "@"


@dataclass(frozen=True)
class _Layout:
    feature: str
    test: str
    values: dict[str, str] = field(default_factory=dict)


def scaffold(inside: Path, name: str, machine: Machine, profile: str | None = None) -> dict[str, Any]:
    snake = _identifier(name)
    copy = WorkingCopy(inside)
    profile, folder = _project(copy, inside, machine, profile or read_manifest(copy).profile, asked=bool(profile))
    layout = _LAYOUTS[profile](folder, snake)
    pascal = snake.title().replace("_", "")
    names = {"snake": snake, "flat": snake.replace("_", ""), "pascal": pascal}
    paths = {"feature": folder.whole(layout.feature), "test": folder.whole(layout.test)}
    # A module and a folder of the same name would shadow each other.
    if taken := [path for path in (*paths.values(), posixpath.splitext(paths["feature"])[0]) if copy.exists(path)]:
        raise InvalidInput("invalid_input", f"{taken[0]} exists, and nothing was written. Choose another name.")
    for kind, path in paths.items():
        copy.put(path, _Template(shipped(profile, f"{kind}.tmpl") or "").substitute(names | layout.values))
    copy.save()
    listed = shlex.join(str((copy.root / path).relative_to(Path.cwd(), walk_up=True)) for path in paths.values())
    check = "bobsled check", "if your test command names its files, add the new one first"
    run = check if profile != "custom" else (f"sh {shlex.split(listed)[1]}", "make it a check, too")
    steps = [(f"git add {listed} && git commit -m 'Add {name}' {listed}", ""), run]
    return {
        "repo": str(copy.root),
        "profile": profile,
        "files": [{"path": path, "state": "created"} for path in paths.values()],
        "next": [{"command": command, "purpose": purpose} for command, purpose in steps],
    }


def _identifier(name: str) -> str:
    snake = name.replace("-", "_")
    if not _NAME.fullmatch(name) or len(name) > _LONGEST:
        problem = f"Use up to {_LONGEST} lower-case letters and digits, joined by - or _, such as export-csv."
    elif keyword.iskeyword(snake) or snake in _RESERVED_WORDS.split() or re.search(r"^test_|_test$", snake):
        problem = "A language or its test runner reserves it. Choose another."
    else:
        return snake
    raise InvalidInput("invalid_input", f"{name!r} cannot name a feature. {problem}")


def _project(copy: WorkingCopy, inside: Path, machine: Machine, profile: str, *, asked: bool) -> tuple[str, Folder]:
    """The nearest project around the current folder. Under the neutral profile, its stack chooses the template."""
    root = Folder.of(copy.root)
    stacks = (profile,) if asked or profile != "custom" else PROFILES
    found = [recipe for recipe in survey(root, machine.has) if recipe.stack in stacks]
    around = [recipe for recipe in found if inside.resolve().is_relative_to(copy.root / recipe.folder)]
    choices = [recipe for recipe in around if recipe.folder == around[-1].folder] or found
    if len(choices) > 1:
        listed = ", ".join(f"{recipe.stack} in {recipe.folder}" for recipe in choices)
        raise InvalidInput("invalid_input", f"There is {listed}. Run it in that project's folder, or give --profile.")
    if not choices:
        return profile, root
    # A member of a workspace is checked from above, and still has its own sources.
    stack, here = choices[0].stack, inside.resolve()
    manifest = {"python": "pyproject.toml", "node": "package.json", "go": "go.mod", "rust": "Cargo.toml"}[stack]
    places = (str(place.relative_to(copy.root)) for place in (here, *here.parents) if place.is_relative_to(copy.root))
    return stack, root.at(next((place for place in places if root.at(place).has(manifest)), choices[0].folder))


def _commonest(names: Iterable[str], default: str) -> str:
    return next((name for name, _ in Counter(names).most_common(1)), default)


def _python(folder: Folder, snake: str) -> _Layout:
    packages = folder.matching(r"(?:src/)?(?!(?:tests?|testing|docs|examples|scripts|benchmarks)/)\w+/__init__\.py")
    home = posixpath.dirname(min(packages, key=lambda name: not name.startswith("src/"), default=""))
    if not home and snake in sys.stdlib_module_names:
        raise InvalidInput("invalid_input", f"{snake}.py would hide Python's own module. Choose another name.")
    tests = _commonest(map(posixpath.dirname, Needs(folder).test_files), "tests")
    module = ".".join(filter(None, (posixpath.basename(home), snake)))
    return _Layout(posixpath.join(home, f"{snake}.py"), posixpath.join(tests, f"test_{snake}.py"), {"module": module})


def _node(folder: Folder, snake: str) -> _Layout:
    package, stem = folder.json("package.json"), snake.replace("_", "-")
    tools = table(package, "devDependencies")
    harness = 'import { it } from "vitest";' if "vitest" in tools else 'import { it } from "node:test";'
    if "vitest" not in tools and {"jest", "mocha", "jasmine"} & tools.keys():
        harness = "/* global it */"
    home = next((name for name in ("src", "lib") if folder.has_folder(name)), "src")
    tests = next((name for name in ("test", "tests", "__tests__") if folder.has_folder(name)), "test")
    is_module = package.get("type") == "module"
    # Vitest loads only modules; Jest, unless it is configured to, loads none.
    ending = "mjs" if "vitest" in tools and not is_module else "js"
    feature, camel = f"{home}/{stem}.{ending}", re.sub(r"_(.)", lambda found: found[1].upper(), snake)
    if is_module or ending == "mjs":
        imports = ('import assert from "node:assert/strict";', harness, f'import {{ {camel} }} from "../{feature}";')
        export = f"export {{ {camel} }};"
    else:
        harness = harness.replace('import { it } from "node:test";', 'const { it } = require("node:test");')
        imports = (
            'const assert = require("node:assert/strict");',
            harness,
            f'const {{ {camel} }} = require("../{feature}");',
        )
        export = f"module.exports = {{ {camel} }};"
    return _Layout(
        feature, f"{tests}/{stem}.test.{ending}", {"imports": "\n".join(imports), "export": export, "camel": camel}
    )


def _require(folder: Folder, manifest: str, command: str) -> None:
    if not (folder.root / folder.whole(manifest)).is_file():
        raise InvalidInput("invalid_input", f"There is no {manifest} to add a feature to. Run `{command}` first.")


def _go(folder: Folder, snake: str) -> _Layout:
    _require(folder, "go.mod", "go mod init MODULE")
    flat = snake.replace("_", "")
    return _Layout(f"internal/{flat}/{flat}.go", f"internal/{flat}/{flat}_test.go")


def _rust(folder: Folder, snake: str) -> _Layout:
    _require(folder, "Cargo.toml", "cargo init")
    if (manifest := folder.toml("Cargo.toml")) and "package" not in manifest:
        raise InvalidInput("invalid_input", "This Cargo.toml is a workspace with no crate. Run it in a crate's folder.")
    return _Layout(f"src/{snake}.rs", f"tests/{snake}.rs")


_LAYOUTS: dict[str, Callable[[Folder, str], _Layout]] = {
    "custom": lambda _, snake: _Layout(f"features/{snake}.sh", f"tests/test_{snake}.sh"),
    "python": _python,
    "node": _node,
    "go": _go,
    "rust": _rust,
}
