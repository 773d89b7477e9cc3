"""Finds each project in a repository, at its root or in subfolders."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from bobsled.onboarding.stacks import compiled, node, python
from bobsled.onboarding.stacks.folder import Folder
from bobsled.onboarding.stacks.recipe import Recipe

MANIFESTS = {
    *python.MANIFESTS,
    *compiled.MAKEFILES,
    *("package.json", "go.mod", "Cargo.toml", "CMakeLists.txt", "meson.build", "configure.ac"),
}
_ASIDE = re.compile(
    r"(?:^|/)(?:[._][^/]*|docs?|website|examples?|samples?|demos?|tests?|e2e|testdata|fixtures?|templates?|bench\w*"
    r"|fuzz|vendor|third[-_]?party|extern(?:al)?|deps|node_modules|debian|contrib)(?:/|$)",
    re.IGNORECASE,
)
_DEEPEST = 3


def survey(root: Folder, on_path: Callable[[str], bool], expected: str = "") -> list[Recipe]:
    """Outer projects come first. One of the `expected` stack, at the root, is checked even before it has a test."""
    places = {posixpath.dirname(name) for name in root.tracked if posixpath.basename(name) in MANIFESTS}
    inner = (place for place in places if place and place.count("/") < _DEEPEST and not _ASIDE.search(place))
    found: list[Recipe] = []
    for place in (".", *sorted(inner)):
        outer = [recipe for recipe in found if recipe.folder == "." or place.startswith(f"{recipe.folder}/")]
        covered = {recipe.stack for recipe in outer if recipe.covers_subfolders}
        for recipe in _recipes(root.at(place), on_path, covered, expected if place == "." else ""):
            # A folder that only has a Makefile, or nothing to check, is a part of the project around it.
            if not outer or (recipe.checks and recipe.stack != "make"):
                found.append(replace(recipe, folder=place))
    return found


def _recipes(folder: Folder, on_path: Callable[[str], bool], covered: set[str], expected: str) -> Iterator[Recipe]:
    detectors: dict[str, Callable[[Folder], Recipe | None]] = {
        "node": lambda folder: node.detect(folder, on_path, expect_tests=expected == "node"),
        "go": lambda folder: compiled.go(folder, expect_tests=expected == "go"),
        "rust": lambda folder: compiled.rust(folder, expect_tests=expected == "rust"),
        "c": lambda folder: compiled.cmake(folder) or compiled.meson(folder) or compiled.autotools(folder),
    }
    found = [recipe for stack, detect in detectors.items() if stack not in covered and (recipe := detect(folder))]
    make = compiled.make(folder)
    # A few test scripts do not make a Python project of one that is built another way.
    is_python = folder.has(*python.MANIFESTS) or not (found or make) or expected == "python"
    if is_python and "python" not in covered and (recipe := python.detect(folder, expect_tests=expected == "python")):
        found = [recipe, *(other for other in found if other.stack != "c")]
    tested = any("test" in recipe.checks for recipe in found)
    # `make check` is as often a linter, so it does not stand in for a stack's own tests.
    if make and (not tested or (make.setup and make.checks["test"][-1] != "check")):
        # The Makefile says how it is done here. The tools still need their switches, and maybe their set-up.
        for recipe in found:
            yield replace(
                recipe, setup=[] if make.setup or recipe.stack == "c" else recipe.setup, checks={}, suggested={}
            )
        yield make
    else:
        yield from found
