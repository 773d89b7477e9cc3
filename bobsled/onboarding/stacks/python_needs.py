"""What a Python project's tests need, and what runs them, wherever the project declares it."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from bobsled.onboarding.stacks.folder import Folder, dig, first, items, table
from bobsled.onboarding.stacks.recipe import Words

_TEST_NAMES = ("test", "tests", "testing")
_DEV_NAMES = ("dev", "develop", "development")
_REQUIREMENTS = r"(?:requirements[-_./]{0}|{0}[-_./]requirements|requirements[-_]for[-_]{0})\.txt"
_PLUGINS = {r"--cov\b": "pytest-cov", r"(?<!\S)-n\b|--numprocesses": "pytest-xdist", "--timeout": "pytest-timeout"}
# Lines of tox that hold for some environments only, or that tox fills in.
_TOX_CONDITION = re.compile(r"^[\w!{},.-]+\s*:\s|\{")
_NOT_OURS = re.compile(r"(?:^|/)(?:docs?|examples?|vendor|_vendor|third_party|node_modules|benchmarks?|\.\w+)/")


def package_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


class Needs:
    def __init__(self, folder: Folder, *, expect_tests: bool = False) -> None:
        self.folder = folder
        self._expect_tests = expect_tests
        self.pyproject = folder.toml("pyproject.toml")
        self.tool = table(self.pyproject, "tool")
        self._setup_cfg = folder.ini("setup.cfg")
        self._tox_ini = folder.ini("tox.ini")
        self._tox = (
            table(self._tox_ini, "testenv")
            or table(self._setup_cfg, "testenv")
            or table(self.tool, "tox", "env_run_base")
            or table(folder.toml("tox.toml"), "env_run_base")
        )

    @property
    def is_package(self) -> bool:
        declared = {"build-system", "project"} & self.pyproject.keys()
        return bool(self.folder.has("setup.py") or "build-system" in declared or (declared and not self.runtime_files))

    @cached_property
    def runtime_files(self) -> list[str]:
        return self.folder.matching(r"requirements(?:/(?:base|common))?\.txt")[:1]

    @cached_property
    def extras(self) -> dict[str, list[Any]]:
        found = table(self.pyproject, "project", "optional-dependencies")
        found = found or table(self._setup_cfg, "options.extras_require") or table(self.tool, "poetry", "extras")
        # setup.py is a program, so only the names of its extras can be told.
        after = self.folder.text("setup.py").lower().partition("extras_require")[2]
        named = re.findall(rf"""(?:["']({"|".join(_TEST_NAMES + _DEV_NAMES)})["']\s*:)""", after)
        return {name: items(found, name) for name in (*found, *named)}

    @cached_property
    def groups(self) -> dict[str, list[Any]]:
        found = table(self.pyproject, "dependency-groups")
        return {name: items(found, name) for name in found}

    @cached_property
    def sources(self) -> list[tuple[str, str]]:
        """Each `extra`, `group`, `file` and `package` that the tests need. The narrowest declaration wins."""
        if from_tox := list(self._from_tox()):
            return from_tox
        hatch = (items(self.tool, "hatch", "envs", name, "dependencies") for name in ("hatch-test", "test"))
        for names in (_TEST_NAMES, _DEV_NAMES):
            files = self.folder.matching(_REQUIREMENTS.format(f"(?:{'|'.join(names)})"))
            found = {
                "group": first(names, self.groups),
                "extra": first(names, self.extras),
                "file": first(files, files),
            }
            if chosen := [(kind, name) for kind, name in found.items() if name]:
                return chosen
        # An address may hold a password, which must not be copied.
        return [
            ("package", str(name)) for name in next(filter(None, hatch), []) if not re.search(r"://[^/]*@", str(name))
        ]

    def named(self, kind: str) -> list[str]:
        return [name for found, name in self.sources if found == kind]

    def _from_tox(self) -> Iterator[tuple[str, str]]:
        for kind, key, known in (("extra", "extras", self.extras), ("group", "dependency_groups", self.groups)):
            names = (name.strip() for line in self._tox_lines(key) for name in line.split(","))
            yield from ((kind, name) for name in names if name in known)
        for line in self._tox_lines("deps"):
            if file := re.fullmatch(r"-r\s*(\S+)", line):
                yield from [("file", file[1])] if self.folder.has(file[1]) else []
            elif re.match(r"\w", line) and "://" not in line:
                yield "package", line

    def _tox_lines(self, key: str) -> list[str]:
        lines = (
            re.sub(r"\{tox_?(?:inidir|root)\}/", "", line) for line in items(self._tox, key) if isinstance(line, str)
        )
        return [line for line in lines if not _TOX_CONDITION.search(line)]

    @cached_property
    def declared(self) -> set[str]:
        """The packages that `sources` and the project itself are seen to bring."""
        lines = [*self.named("package"), *items(self.pyproject, "project", "dependencies")]
        lines += [line for name in self.named("extra") for line in self.extras[name]]
        lines += [line for name in self.named("group") for line in self.groups[name]]
        lines += [line for name in (*self.runtime_files, *self.named("file")) for line in items(self.folder.text(name))]
        return {package_name(line) for line in lines if isinstance(line, str)}

    @cached_property
    def test_files(self) -> list[str]:
        found = self.folder.matching(r"(?:.*/)?(?:test_[^/]*|[^/]*_test|tests?)\.py|(?:.*/)?tests?/test[^/]*\.py")
        return [name for name in found if not _NOT_OURS.search(name) and not name.startswith(self._inner_projects)]

    @cached_property
    def _inner_projects(self) -> tuple[str, ...]:
        found = self.folder.matching(r"(?!tests?/)(?:[^/]+/){1,3}(?:pyproject\.toml|setup\.py|requirements\.txt)")
        # A package may have a module named setup.py.
        places = {f"{posixpath.dirname(name)}/" for name in found if not _NOT_OURS.search(name)}
        return tuple(sorted(place for place in places if not self.folder.has(f"{place}__init__.py")))

    @property
    def has_pytest_settings(self) -> bool:
        return self._pytest_settings is not None

    @cached_property
    def _pytest_settings(self) -> dict[str, Any] | None:
        own = self.folder.has("pytest.ini", ".pytest.ini")
        places = (
            own and table(self.folder.ini(own), "pytest"),
            dig(self.tool, "pytest", "ini_options"),
            self.tool.get("pytest"),
            self._tox_ini.get("pytest"),
            self._setup_cfg.get("tool:pytest"),
        )
        return next((found for found in places if isinstance(found, dict)), None)

    @cached_property
    def runner(self) -> Words | None:
        """The arguments of `python` that run the tests."""
        configured = self.has_pytest_settings or self.folder.has("conftest.py", "tests/conftest.py", "test/conftest.py")
        if not (self.test_files or re.search("python_files|--doctest", str(self._pytest_settings))):
            return ("-m", "pytest") if self._expect_tests else None
        if not (configured or "pytest" in self.declared):
            if self.folder.has("manage.py"):
                return ("manage.py", "test")
            if discovery := self._unittest_discovery():
                return discovery
        # pytest passes over test.py and tests.py unless it is given them.
        by_name = not configured and not any(re.search(r"(?:^|/)test_|_test\.py", name) for name in self.test_files)
        others = () if self.has_pytest_settings else (f"--ignore={place}" for place in self._inner_projects)
        return ("-m", "pytest", *(self.test_files if by_name else others))

    def _unittest_discovery(self) -> Words | None:
        """Only where it would find every test. pytest runs the other layouts."""
        folders = {posixpath.dirname(name) for name in self.test_files}
        texts = [self.folder.text(name) for name in self.test_files[:50]]
        plain = all("TestCase" in text and not re.search(r"pytest|^def test", text, re.MULTILINE) for text in texts)
        if len(folders) > 1 or not plain or not all(posixpath.basename(n).startswith("test") for n in self.test_files):
            return None
        start = folders.pop()
        top = ("-t", "src" if start.startswith("src/") else ".") if self.folder.has(f"{start}/__init__.py") else ()
        return ("-m", "unittest", "discover", *(("-s", start, *top) if start else ()))

    @property
    def uses_pytest(self) -> bool:
        return self.runner is not None and "pytest" in self.runner

    @property
    def test_tools(self) -> list[str]:
        """pytest, and the plugins that its configured options need."""
        options = shlex.join(map(str, items(self._pytest_settings, "addopts"))).replace("'", "")
        plugins = [plugin for option, plugin in _PLUGINS.items() if re.search(option, options)]
        return ["pytest", *plugins] if self.uses_pytest else []

    @property
    def linters(self) -> dict[str, Words]:
        found = {}
        if "ruff" in self.tool or self.folder.has("ruff.toml", ".ruff.toml"):
            found["lint"] = ("ruff", "check", ".")
        return found | ({"types": ("mypy",)} if dig(self.tool, "mypy", "files") else {})
