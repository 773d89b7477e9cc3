"""Python projects: uv, Poetry, PDM, Pipenv, or pip in a virtual environment."""

from collections.abc import Iterable

from bobsled.onboarding.stacks.folder import Folder, dig, first, items, table
from bobsled.onboarding.stacks.python_needs import Needs, package_name
from bobsled.onboarding.stacks.recipe import Recipe, Words

MANIFESTS = ("pyproject.toml", "setup.py", "Pipfile", "requirements.txt", "tox.ini", "pytest.ini", "manage.py")
_PYTHON = ".venv/bin/python"
_PIP = (_PYTHON, "-m", "pip", "install")


def detect(folder: Folder, *, expect_tests: bool) -> Recipe | None:
    needs = Needs(folder, expect_tests=expect_tests)
    # Projects in other languages keep a pyproject.toml or requirements.txt for their tools and docs.
    if not (needs.runner or _is_uv_workspace(folder) or (needs.is_package and folder.matching(r".*\.py"))):
        return None
    if not folder.has("uv.lock") and any(map(_is_uv_workspace, folder.parents)):
        # The workspace's set-up installs its members.
        return _with_checks(Recipe("python", "uv", "pyproject.toml"), needs, ("uv", "run"), set())
    if folder.has("uv.lock") or ("uv" in needs.tool and not folder.has("poetry.lock", "pdm.lock")):
        return _uv(needs)
    if folder.has("poetry.lock") or "poetry" in needs.tool:
        return _poetry(needs)
    if folder.has("pdm.lock"):
        install = ("pdm", "sync", "--dev", *_each("--group", needs.named("extra")))
        return _managed(needs, "pdm", "pdm.lock", install, {"PDM_CHECK_UPDATE": "false"})
    if folder.has("Pipfile"):
        install = ("pipenv", "sync" if folder.has("Pipfile.lock") else "install", "--dev")
        return _managed(needs, "pipenv", "Pipfile", install, {"PIPENV_VENV_IN_PROJECT": "1"})
    return _pip(needs)


def _is_uv_workspace(folder: Folder) -> bool:
    return "workspace" in table(folder.toml("pyproject.toml"), "tool", "uv")


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def _loose(needs: Needs, present: set[str]) -> list[str]:
    """For pip: what the tests need and the project's manager would not install."""
    packages = [line for line in needs.named("package") if package_name(line) not in present]
    tools = [tool for tool in needs.test_tools if tool not in present | needs.declared]
    return [*_each("-r", needs.named("file")), *packages, *tools]


def _locked(folder: Folder, name: str) -> set[str]:
    # Lock files are large, and only the packages' names are wanted.
    lines = folder.text(name).splitlines()
    return {package_name(line.split('"')[1]) for line in lines if line.startswith('name = "')}


def _uv(needs: Needs) -> Recipe:
    locked, is_workspace = needs.folder.has("uv.lock"), _is_uv_workspace(needs.folder)
    groups = [name for name in needs.named("group") if name != "dev"]
    sync = ["uv", "sync", *["--locked"] * bool(locked), *["--all-packages"] * is_workspace]
    setup: list[Words] = [(*sync, *_each("--group", groups), *_each("--extra", needs.named("extra")))]
    dev = (*needs.groups.get("dev", ()), *items(needs.tool, "uv", "dev-dependencies"))
    present = {package_name(line) for line in dev if isinstance(line, str)}
    if loose := _loose(needs, present | (_locked(needs.folder, "uv.lock") if is_workspace else set())):
        setup.append(("uv", "pip", "install", *loose))
    recipe = Recipe("python", "uv", locked or "pyproject.toml", setup, env={"UV_NO_SYNC": "1"})
    recipe.covers_subfolders = is_workspace and needs.has_pytest_settings
    # `pytest` alone does not look in the current folder, which is where a project that is not installed is found.
    if needs.runner == ("-m", "pytest") and "build-system" in needs.pyproject:
        recipe.checks["test"] = ("uv", "run", "pytest")
    return _with_checks(recipe, needs, ("uv", "run"), (present | needs.declared) if locked else set())


def _poetry(needs: Needs) -> Recipe:
    groups = table(needs.tool, "poetry", "group")
    optional = first(("test", "tests", "testing", "dev"), (name for name in groups if dig(groups, name, "optional")))
    install = (
        "poetry",
        "install",
        *_each("--with", filter(None, [optional])),
        *_each("--extras", needs.named("extra")),
    )
    env = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "POETRY_NO_INTERACTION": "1", "POETRY_KEYRING_ENABLED": "false"}
    tables = [
        table(needs.tool, "poetry", "dev-dependencies"),
        *(table(groups, name, "dependencies") for name in groups),
    ]
    present = {package_name(name) for found in tables for name in found}
    return _managed(needs, "poetry", needs.folder.has("poetry.lock") or "pyproject.toml", install, env, present)


def _managed(
    needs: Needs, tool: str, source: str, install: Words, env: dict[str, str], present: Iterable[str] = ()
) -> Recipe:
    locked = _locked(needs.folder, source) if source.endswith(".lock") else set()
    known = {*present, *locked, *table(needs.folder.toml("Pipfile"), "dev-packages")}
    recipe = Recipe("python", tool, source, [install], env=env)
    if loose := _loose(needs, known):
        # PDM makes its environments without pip.
        recipe.setup += [(tool, "run", "python", "-m", "ensurepip")] * (tool == "pdm")
        recipe.setup.append((tool, "run", "python", "-m", "pip", "install", *loose))
    return _with_checks(recipe, needs, (tool, "run"), locked)


def _pip(needs: Needs) -> Recipe:
    extras = f"[{','.join(needs.named('extra'))}]" * bool(needs.named("extra"))
    wanted = [*["-e", f".{extras}"] * needs.is_package, *_each("-r", set(needs.runtime_files) - {*needs.named("file")})]
    wanted += [*_each("--group", needs.named("group")), *_loose(needs, set())]
    source = needs.folder.has(*MANIFESTS) or next(iter(needs.test_files), "the python profile")
    if not wanted:
        return Recipe("python", "unittest", source, checks={"test": ("python3", *(needs.runner or ()))})
    setup: list[Words] = [("python3", "-m", "venv", ".venv")]
    setup += [(*_PIP, "pip>=25.1")] * bool(needs.named("group"))
    recipe = Recipe("python", "pip", source, [*setup, (*_PIP, *wanted)], env={"PIP_DISABLE_PIP_VERSION_CHECK": "1"})
    recipe.checks = {"test": (_PYTHON, *needs.runner)} if needs.runner else {}
    recipe.suggested = {
        name: (_PYTHON, "-m", *words) for name, words in needs.linters.items() if words[0] in needs.declared
    }
    return recipe


def _with_checks(recipe: Recipe, needs: Needs, run: Words, pinned: set[str]) -> Recipe:
    if needs.runner:
        recipe.checks.setdefault("test", (*run, "python", *needs.runner))
    recipe.checks |= {name: (*run, *words) for name, words in needs.linters.items() if words[0] in pinned}
    return recipe
