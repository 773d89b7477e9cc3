"""Go, Rust, and the build systems of C and C++."""

import re

from bobsled.onboarding.stacks.folder import Folder, first
from bobsled.onboarding.stacks.recipe import Recipe, Words

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_NOT_A_TEST_SWITCH = frozenset(("WITHOUT", "NO", "DISABLE", "SKIP", "INSTALL", "FUZZ", "CUDA", "PERF", "SLOW"))


def go(folder: Folder, *, expect_tests: bool) -> Recipe | None:
    if not folder.has("go.mod"):
        return None
    setup: list[Words] = [] if folder.has("vendor/modules.txt") else [("go", "mod", "download")]
    # With no tests, `go test` proves only that the code compiles, and the receipt should say so.
    name = "test" if expect_tests or folder.matching(r"(?!vendor/).*_test\.go") else "build"
    return Recipe("go", "go", "go.mod", setup, {name: ("go", name, "./...")}, {"vet": ("go", "vet", "./...")})


def rust(folder: Folder) -> Recipe | None:
    if not (manifest := folder.toml("Cargo.toml")):
        return None
    locked, every = ("--locked",) * bool(folder.has("Cargo.lock")), ("--workspace",) * ("workspace" in manifest)
    setup: list[Words] = [("cargo", "fetch", *locked)]
    if not folder.ignores("target"):
        # What set-up makes stays out of the agent's diff.
        setup.append(("cargo", "check", "--offline", *every))
    # CARGO_NET_OFFLINE would hold for set-up too.
    checks = {"test": ("cargo", "test", "--offline", *locked, *every)}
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
    target = "check" if folder.has("Makefile.am") else first(("check", "test"), _targets(folder.text("Makefile.in")))
    checks: dict[str, Words] = {"test": ("make", target)} if target else {"build": ("make",)}
    setup = [*generate, ("./configure",), ("make",)]
    return Recipe("c", "autotools", "configure.ac", setup, checks, covers_subfolders=True)


def _targets(makefile: str) -> set[str]:
    return {name for line in re.findall(r"^([\w ./-]+?)::?(?!:?=)", makefile, re.MULTILINE) for name in line.split()}


def make(folder: Folder) -> Recipe | None:
    name = folder.has(*MAKEFILES)
    targets = _targets(folder.text(name)) if name else set()
    if not name or not (test := first(("test", "tests", "check"), targets)):
        return None
    # `install` is left alone: as often as not, it installs the program on the machine.
    prepare = first(("setup", "bootstrap", "deps"), targets)
    recipe = Recipe("make", "make", name, [("make", prepare)] if prepare else [], {"test": ("make", test)})
    recipe.suggested = {"lint": ("make", "lint")} if "lint" in targets else {}
    recipe.covers_subfolders = True
    return recipe
