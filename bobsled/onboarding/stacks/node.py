"""Node projects: npm, pnpm, Yarn or Bun, and the scripts of package.json."""

import json
import posixpath
import re
from collections.abc import Callable
from typing import Any

from bobsled.onboarding.stacks.folder import Folder, table
from bobsled.onboarding.stacks.recipe import Recipe, Words
from bobsled.onboarding.stacks.shell import can_fail

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_TESTS = ("test", "test:ci", "tests-only", "test:unit", "unit")
_OTHER_CHECKS = {
    "lint": ("lint", "lint:check"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types"),
    "format": ("format:check", "check:format", "check-format", "prettier:check", "fmt:check", "format", "prettier"),
}
_NEEDS_NETWORK = re.compile(r"\b(?:audit|aud|nsp|snyk|codecov|coveralls)\b(?![-./])|\bnpx\s+npm@")
_NEVER_PASSES = re.compile(r"no test specified|--watch(?:All)?\b(?!=false)|\bmocha\b[^&|;\n]*\s-w\b")
_REWRITES = re.compile(r"--(?:fix|write)\b|prettier\b.*\s-w\b")
_OFFLINE = {
    "npm": {"npm_config_update_notifier": "false", "npm_config_audit": "false"},
    "pnpm": {"npm_config_update_notifier": "false", "pnpm_config_verify_deps_before_run": "false"},
    "yarn": {"YARN_ENABLE_TELEMETRY": "0"},
    "bun": {},
}


class _Scripts:
    def __init__(self, package: dict[str, Any]) -> None:
        self.all = {name: text for name, text in table(package, "scripts").items() if isinstance(text, str)}

    def reached(self, name: str, *, hooks: bool = True) -> set[str]:
        """The script, and all that it runs."""
        found: set[str] = set()
        waiting = [name, *[f"pre{name}", f"post{name}"] * hooks]
        while waiting:
            if (script := waiting.pop()) in self.all and script not in found:
                found.add(script)
                called = re.findall(
                    r"\b(?:run|run-script|yarn|pnpm|npm)\s+(?=(?:-\S+\s+)*([\w:.-]+))", self.all[script]
                )
                # pnpm takes a pattern, which is most often a prefix.
                prefixes = tuple(re.findall(r"\brun\s+\S?/\^([\w:-]+)", self.all[script]))
                called += [other for other in self.all if other.startswith(prefixes)]
                waiting += [f"{hook}{other}" for other in called for hook in ("", "pre", "post")]
        return found

    def text(self, name: str, *, hooks: bool = True) -> str:
        return "\n".join(self.all[script] for script in self.reached(name, hooks=hooks))

    def is_check(self, name: str, *, hooks: bool = True) -> bool:
        text = self.text(name, hooks=hooks)
        return self._can_fail(name) and not _NEVER_PASSES.search(text) and not _NEEDS_NETWORK.search(text)

    def _can_fail(self, name: str, callers: tuple[str, ...] = ()) -> bool:
        def calls_one_that_cannot(words: list[str]) -> bool:
            called = re.fullmatch(r"(?:npm|pnpm|yarn|bun) (?:run |run-script )?(\S+)", " ".join(words))
            if not called or called[1] not in self.all or called[1] in callers:
                return False
            return not any(self._can_fail(hook + called[1], (*callers, called[1])) for hook in ("pre", "", "post"))

        return can_fail(self.all.get(name, ""), calls_one_that_cannot)


def detect(folder: Folder, on_path: Callable[[str], bool], *, expect_tests: bool) -> Recipe | None:
    if not (package := folder.json("package.json")):
        return None
    pinned = re.match(r"(npm|pnpm|yarn|bun)@(\d+)", str(package.get("packageManager")))
    by_lock = _LOCKS.get(folder.has(*_LOCKS) or "", "pnpm" if folder.has("pnpm-workspace.yaml") else "npm")
    tool = pinned[1] if pinned else by_lock
    lock = folder.has(*(name for name, owner in _LOCKS.items() if owner == tool))
    berry = tool == "yarn" and (pinned[2] != "1" if pinned else "__metadata:" in folder.text("yarn.lock"))
    # A global Yarn 1 refuses a project that pins a later one, whereas pnpm fetches the pinned version by itself.
    needs_corepack = not on_path(tool) or (berry and "yarnPath" not in folder.yaml(".yarnrc.yml"))
    program = ("corepack", tool) if tool in ("pnpm", "yarn") and needs_corepack and on_path("corepack") else (tool,)

    recipe = Recipe("node", tool, lock or "package.json", [(*program, *_install(tool, bool(lock), berry))])
    # CI keeps test runners out of watch mode.
    recipe.env = {"CI": "true", **_OFFLINE[tool]}
    if tool in ("pnpm", "yarn"):
        recipe.env |= {"COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}
        # With no pin, Corepack then takes the version that it ships a hash of, and asks for no newer one.
        recipe.env |= {} if pinned else {"COREPACK_DEFAULT_TO_LATEST": "0"}
        relock = ("--lockfile-only", "--no-frozen-lockfile") if tool == "pnpm" else ("--mode=update-lockfile",) * berry
        recipe.lock = [(*program, "install", *relock)] * bool(lock and (berry or program[0] == "corepack"))
    if program == ("corepack", "pnpm"):
        # Scripts call `pnpm` by its bare name, and they have this folder on their PATH.
        recipe.setup.append(
            ("sh", "-c", "mkdir -p node_modules/.bin && corepack enable pnpm --install-directory node_modules/.bin")
        )
    recipe.covers_subfolders = bool(package.get("workspaces") or folder.yaml("pnpm-workspace.yaml").get("packages"))
    _add_scripts(recipe, folder, package, program, berry)
    if expect_tests:
        recipe.checks.setdefault("test", ("node", "--test"))
    return recipe


def _install(tool: str, locked: bool, berry: bool) -> Words:
    if tool == "npm":
        return ("ci",) if locked else ("install", "--no-package-lock")
    if berry:
        return ("install", "--immutable" if locked else "--no-immutable")
    return ("install", *["--frozen-lockfile"] * locked)


def _add_scripts(recipe: Recipe, folder: Folder, package: dict[str, Any], program: Words, berry: bool) -> None:
    scripts, tool = _Scripts(package), recipe.tool

    def run(name: str) -> Words:
        # `bun test` is Bun's own runner, and not the script.
        return (*program, *["run"] * (name != "test" or tool == "bun"), name)

    covered: set[str] = set()
    if test := next(filter(scripts.is_check, _TESTS), None):
        recipe.checks["test"], covered = run(test), scripts.reached(test)
    elif tool == "npm" and scripts.is_check("test", hooks=False):
        recipe.checks["test"] = (*run("test"), "--ignore-scripts")
    elif recipe.covers_subfolders and _members_have_tests(folder):
        every = {
            "npm": ("test", "--workspaces", "--if-present"),
            "pnpm": ("--recursive", "test"),
            "yarn": ("workspaces", *("foreach", "--all") * berry, "run", "test"),
            "bun": ("run", "--filter", "*", "test"),
        }
        recipe.checks["test"] = (*program, *every[tool])
    if "build" in scripts.all.keys() - covered - scripts.reached("prepare"):
        if not recipe.checks:
            recipe.checks["build"] = run("build")
        elif recipe.covers_subfolders or _entry_is_built(folder, package):
            recipe.setup.append(run("build"))
    others = recipe.checks if recipe.source != "package.json" else recipe.suggested
    for kind, names in _OTHER_CHECKS.items():
        usable = (name for name in names if scripts.is_check(name) and not _REWRITES.search(scripts.text(name)))
        if (name := next(usable, None)) and name not in covered:
            others[kind] = run(name)
            covered |= scripts.reached(name)


def _members_have_tests(folder: Folder) -> bool:
    return any(_Scripts(folder.json(name)).is_check("test") for name in folder.matching(r".+/package\.json"))


def _entry_is_built(folder: Folder, package: dict[str, Any]) -> bool:
    """Whether the package points into a folder that is not committed, such as dist."""
    entries = json.dumps([package.get(key) for key in ("main", "module", "exports", "bin")])
    places = {posixpath.dirname(posixpath.normpath(path)) for path in re.findall(r'"([^"*]+\.[cm]?js)"', entries)}
    return any(place and not folder.has_folder(place) for place in places)
