"""Go, Rust, and the build systems of C and C++."""

import re

from bobsled.onboarding.stacks.folder import Folder, first
from bobsled.onboarding.stacks.recipe import Recipe, Words
from bobsled.onboarding.stacks.shell import can_fail

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RUST_TEST = re.compile(r"#\[[\w:(]*test|^\s*//[/!] *```", re.MULTILINE)
_NOT_A_TEST_SWITCH = frozenset(("WITHOUT", "NO", "DISABLE", "SKIP", "INSTALL", "FUZZ", "CUDA", "PERF", "SLOW"))


def go(folder: Folder, *, expect_tests: bool) -> Recipe | None:
    if not folder.has("go.mod"):
        return None
    setup: list[Words] = [] if folder.has("vendor/modules.txt") else [("go", "mod", "download")]
    # With no tests, `go test` proves only that the code compiles, and the receipt should say so.
    # It is still the command, so that the first test to be written is run.
    name = "test" if expect_tests or folder.matching(r"(?!vendor/).*_test\.go") else "build"
    return Recipe("go", "go", "go.mod", setup, {name: ("go", "test", "./...")}, {"vet": ("go", "vet", "./...")})


def rust(folder: Folder, *, expect_tests: bool) -> Recipe | None:
    if not (manifest := folder.toml("Cargo.toml")):
        return None
    locked, every = ("--locked",) * bool(folder.has("Cargo.lock")), ("--workspace",) * ("workspace" in manifest)
    setup: list[Words] = [("cargo", "fetch", *locked)]
    if not folder.ignores("target"):
        # What set-up makes stays out of the agent's diff.
        setup.append(("cargo", "check", "--offline", *every))
    tested = expect_tests or any(_RUST_TEST.search(folder.text(name)) for name in folder.matching(r".*\.rs"))
    # CARGO_NET_OFFLINE would hold for set-up too.
    checks = {"test" if tested else "build": ("cargo", "test", "--offline", *locked, *every)}
    suggested = {
        "format": ("cargo", "fmt", "--check"),
        "lint": ("cargo", "clippy", "--offline", "--", "-D", "warnings"),
    }
    return Recipe("rust", "cargo", "Cargo.toml", setup, checks, suggested, covers_subfolders=bool(every))


def _build_folder(folder: Folder) -> str:
    return "build-checks" if folder.has_folder("build") or folder.has("build") else "build"


def cmake(folder: Folder) -> Recipe | None:
    if not re.search(r"^\s*project\s*\(", folder.text("CMakeLists.txt"), re.IGNORECASE | re.MULTILINE):
        return None
    text = "\n".join(map(folder.text, folder.matching(r"(?:.*/)?CMakeLists\.txt|.*\.cmake")[:200]))
    text = re.sub(r"#.*", "", text)
    switch = r"option\s*\(\s*((?:\w+_)?(?:(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?|TESTS))\s"
    names = dict.fromkeys(re.findall(switch, text, re.IGNORECASE))
    options = [f"-D{name}=ON" for name in names if _NOT_A_TEST_SWITCH.isdisjoint(name.upper().split("_"))]
    build = _build_folder(folder)
    checks: dict[str, Words] = {"build": ("cmake", "--build", build)}
    if re.search(r"enable_testing|include\s*\(\s*CTest", text, re.IGNORECASE):
        test = f"cmake --build {build} && cd {build} && ctest --output-on-failure --no-tests=error"
        checks = {"test": ("sh", "-c", test)}
    setup: list[Words] = [("cmake", "-S", ".", "-B", build, *options)]
    return Recipe("c", "cmake", "CMakeLists.txt", setup, checks, covers_subfolders=True)


def meson(folder: Folder) -> Recipe | None:
    if not re.search(r"^\s*project\s*\(", folder.text("meson.build"), re.MULTILINE):
        return None
    tested = any(re.search(r"\btest\s*\(", folder.text(name)) for name in folder.matching(r"(?:.*/)?meson\.build"))
    build, (name, verb) = _build_folder(folder), ("test", "test") if tested else ("build", "compile")
    checks: dict[str, Words] = {name: ("meson", verb, "-C", build)}
    return Recipe("c", "meson", "meson.build", [("meson", "setup", build)], checks, covers_subfolders=True)


def autotools(folder: Folder) -> Recipe | None:
    if not folder.has("configure.ac") or not folder.has("Makefile.am", "Makefile.in"):
        return None
    # A checkout gives every file a new time, so a committed `configure` looks stale to make, and is made again.
    generate: list[Words] = [("autoreconf", "--install")] * bool(
        folder.has("Makefile.am") or not folder.has("configure")
    )
    if folder.has("Makefile.am"):
        parts = map(folder.text, folder.matching(r".*\.(?:am|mk)"))
        tested = any(re.search(r"\bTESTS\b|\bcheck-local\b|\bDEJATOOL\b", part) for part in parts)
        checks: dict[str, Words] = {"test" if tested else "build": ("make", "check")}
    else:
        test = _make(folder, "Makefile.in", ("check", "test"))
        checks = {"test": test} if test else {"build": ("make",)}
    setup = [*generate, ("./configure",), ("make",)]
    return Recipe("c", "autotools", "configure.ac", setup, checks, covers_subfolders=True)


def _make(folder: Folder, makefile: str, wanted: tuple[str, ...]) -> Words | None:
    """The command for the first of these targets that is there and could fail."""
    text = folder.text(makefile).replace("\\\n", " ")
    text = re.sub(r"^ *(?:ifn?eq|ifn?def|else|endif)\b.*", "", text, flags=re.MULTILINE)
    rules = re.findall(r"^([\w ./-]+?)::?(?!:?=)(.*)((?:\n(?:\t.*|#.*|(?=\n)))*)", text, re.MULTILINE)
    phony = {name for names, needs, _ in rules if names.strip() == ".PHONY" for name in needs.split()}
    real = (name for names, needs, steps in rules if _does_work(needs, steps) for name in names.split())
    if not (target := first(wanted, real)):
        return None
    # Beside a folder of its name, a target that is not phony is "up to date", and nothing is run.
    is_hidden = target not in phony and (folder.has(target) or folder.has_folder(target))
    return "make", *["-B"] * bool(is_hidden), target


def _does_work(needs: str, steps: str) -> bool:
    lines = [line.strip().lstrip("@+") for line in steps.splitlines() if line.startswith("\t")]
    checked = (line for line in lines if not line.startswith(("-", "#")))
    return bool(needs.partition("#")[0].strip()) or any(map(can_fail, checked))


def make(folder: Folder) -> Recipe | None:
    if not (name := folder.has(*MAKEFILES)) or not (test := _make(folder, name, ("test", "tests", "check"))):
        return None
    # `install` is left alone: as often as not, it installs the program on the machine.
    prepare, lint = _make(folder, name, ("setup", "bootstrap", "deps")), _make(folder, name, ("lint",))
    recipe = Recipe("make", "make", name, [prepare] if prepare else [], {"test": test})
    recipe.suggested = {"lint": lint} if lint else {}
    recipe.covers_subfolders = True
    return recipe
