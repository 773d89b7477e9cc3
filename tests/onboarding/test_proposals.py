"""What is proposed for each way that a project says how it is built."""

import json
import shlex
from pathlib import Path

import pytest

from bobsled.client.transport import Client
from bobsled.errors import InvalidInput
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.proposal import propose
from bobsled.project.config_edit import edited
from bobsled.project.config_file import ConfigFile
from tests.support.clis import pinned_cli
from tests.support.scripted_model import dummy_sign_in
from tests.support.world import World, tools_in

PACKAGE = '[project]\nname = "a"\n[build-system]\nrequires = ["hatchling"]\n'
TEST = {"tests/test_a.py": "def test_a(): ...\n"}
UNITTEST = "import unittest\nclass A(unittest.TestCase): ...\n"
VENV, PIP, PYTEST = "python3 -m venv .venv", ".venv/bin/python -m pip install", ".venv/bin/python -m pytest"


def node(scripts=None, **more):
    return json.dumps({"scripts": {"test": "vitest"} if scripts is None else scripts, **more})


def proposed(folder, files, programs="", profile="custom"):
    world = World(folder)
    world.commit(files)
    for name in programs.split():
        Path(world.env["PATH"], name).symlink_to("/bin/true")
    proposal = propose(world.repo, profile, Machine(world.home, world.env))
    return ConfigFile(proposal.text.encode()).load({}), proposal


CASES = {
    "uv with a test group and a pinned linter": (
        {
            "pyproject.toml": f'{PACKAGE}[dependency-groups]\ndev = ["ruff"]\ntest = ["pytest"]\n[tool.ruff]\n',
            "uv.lock": "",
            **TEST,
        },
        ["uv sync --locked --group test"],
        {"test": "uv run pytest", "lint": "uv run ruff check ."},
    ),
    "uv that declares no pytest": (
        {"pyproject.toml": '[project]\nname = "a"\n', "uv.lock": "", **TEST},
        ["uv sync --locked", "uv pip install pytest"],
        {"test": "uv run python -m pytest"},
    ),
    "a uv workspace": (
        {
            "pyproject.toml": "[tool.uv.workspace]\n",
            "uv.lock": 'name = "pytest"\n',
            "api/pyproject.toml": PACKAGE,
            "api/tests/test_a.py": "import pytest",
        },
        ["uv sync --locked --all-packages"],
        {"api-test": "uv run python -m pytest"},
    ),
    "poetry with an optional group": (
        {"pyproject.toml": '[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = "*"}\n', **TEST},
        ["poetry install --with test"],
        {"test": "poetry run python -m pytest"},
    ),
    "an extra, and a plugin that the options need": (
        {
            "pyproject.toml": f'{PACKAGE}[project.optional-dependencies]\ntests = ["PyTest>=8"]\ndev = ["x"]\n',
            "pytest.ini": "[pytest]\naddopts = --cov=a\n",
            **TEST,
        },
        [VENV, f"{PIP} -e '.[tests]' pytest-cov"],
        {"test": PYTEST},
    ),
    "tox": (
        {
            "setup.py": "",
            "tox.ini": "[testenv]\ndeps =\n  pytest>=7 # new\n  py27: mock\n  -r{toxinidir}/r.txt\n",
            "r.txt": "",
            **TEST,
        },
        [VENV, f"{PIP} -e . -r r.txt 'pytest>=7'"],
        {"test": PYTEST},
    ),
    "requirements": (
        {"requirements.txt": "flask", "requirements-dev.txt": "pytest==8", **TEST},
        [VENV, f"{PIP} -r requirements.txt -r requirements-dev.txt"],
        {"test": PYTEST},
    ),
    "unittest alone": ({"tests/test_a.py": UNITTEST}, [], {"test": "python3 -m unittest discover -s tests"}),
    "unittest in folders that it would not search": (
        {"tests/test_a.py": UNITTEST, "tests/deep/test_b.py": UNITTEST},
        [VENV, f"{PIP} pytest"],
        {"test": PYTEST},
    ),
    "django": (
        {"manage.py": "", "requirements.txt": "django", "shop/tests.py": UNITTEST},
        [VENV, f"{PIP} -r requirements.txt"],
        {"test": ".venv/bin/python manage.py test"},
    ),
    "npm, with a linter that the tests run and a formatter that rewrites": (
        {
            "package.json": node(
                {
                    "pretest": "npm run lint",
                    "test": "jest",
                    "lint": "eslint",
                    "format": "prettier --write .",
                    "typecheck": "tsc",
                }
            ),
            "package-lock.json": "",
        },
        ["npm ci"],
        {"test": "npm test", "types": "npm run typecheck"},
    ),
    "npm with no lock file": (
        {"package.json": node({"test": "jest", "lint": "eslint"})},
        ["npm install --no-package-lock"],
        {"test": "npm test"},
    ),
    "npm's placeholder": (
        {"package.json": node({"test": 'echo "Error: no test specified" && exit 1'})},
        ["npm install --no-package-lock"],
        {},
    ),
    "a script that cannot fail": (
        {"package.json": node({"test": "echo none yet"})},
        ["npm install --no-package-lock"],
        {},
    ),
    "an audit after the tests": (
        {"package.json": node({"test": "tape", "posttest": "npm audit"}), "package-lock.json": ""},
        ["npm ci"],
        {"test": "npm test --ignore-scripts"},
    ),
    "a pnpm workspace that is built first": (
        {
            "package.json": node({"build": "pnpm -r build"}, packageManager="pnpm@10.0.0"),
            "pnpm-lock.yaml": "",
            "pnpm-workspace.yaml": "packages: [p/*]",
            "p/a/package.json": node(),
        },
        ["pnpm install --frozen-lockfile", "pnpm run build"],
        {"test": "pnpm --recursive test"},
    ),
    "yarn 1": ({"package.json": node(), "yarn.lock": ""}, ["yarn install --frozen-lockfile"], {"test": "yarn test"}),
    "yarn 4": (
        {"package.json": node(packageManager="yarn@4.5.0"), "yarn.lock": ""},
        ["corepack yarn install --immutable"],
        {"test": "corepack yarn test"},
    ),
    "go with no tests": ({"go.mod": "", "vendor/modules.txt": ""}, [], {"build": "go test ./..."}),
    "a cargo workspace": (
        {
            "Cargo.toml": "[workspace]\n",
            "Cargo.lock": "",
            ".gitignore": "/target\n",
            "crates/a/Cargo.toml": "[package]\n",
            "crates/a/src/lib.rs": "#[cfg(test)]\nmod tests;\n",
        },
        ["cargo fetch --locked"],
        {"test": "cargo test --offline --locked --workspace"},
    ),
    "a crate that has no test and does not ignore its output": (
        {"Cargo.toml": "[package]\n"},
        ["cargo fetch", "cargo check --offline"],
        {"build": "cargo test --offline"},
    ),
    "cmake": (
        {
            "CMakeLists.txt": 'project(a)\noption(A_BUILD_TESTS "")\noption(A_WITHOUT_TESTS "")\nenable_testing()\n',
            "tests/test_x.py": "",
        },
        ["cmake -S . -B build -DA_BUILD_TESTS=ON"],
        {"test": "sh -c 'cmake --build build && cd build && ctest --output-on-failure --no-tests=error'"},
    ),
    "a Makefile that says how": (
        {"Makefile": "setup: tools\ncheck:\n\n# All.\nifdef A\n\t@./run \\\n  all\nendif\ntest := 1\n", "go.mod": ""},
        ["make setup"],
        {"test": "make check"},
    ),
    "a Makefile that only prints": ({"Makefile": "test:\n\t@echo none yet\n\t-./run\ncheck: ## soon\n"}, [], {}),
    "a target that a folder hides": ({"Makefile": "test:\n\t./run\n", "test/a": ""}, [], {"test": "make -B test"}),
    "a phony target": ({"Makefile": ".PHONY: test\ntest:\n\t./run\n", "test/a": ""}, [], {"test": "make test"}),
    "a Makefile whose check is not the tests": (
        {"Makefile": "deps:\n\tgo mod tidy\ncheck:\n\tgo vet\n", "go.mod": "", "a_test.go": ""},
        ["go mod download"],
        {"test": "go test ./..."},
    ),
    "automake with no tests": (
        {"configure.ac": "", "Makefile.am": "bin_PROGRAMS = a\n"},
        ["autoreconf --install", "./configure", "make"],
        {"build": "make check"},
    ),
    "a dependency with a password": (
        {
            "pyproject.toml": f'{PACKAGE}[tool.hatch.envs.test]\ndependencies = ["b @ https://me:pw@example.com/b"]\n',
            **TEST,
        },
        [VENV, f"{PIP} -e . pytest"],
        {"test": PYTEST},
    ),
    "a monorepo": (
        {
            "my web/package.json": node(),
            "my web/package-lock.json": "",
            "svc/a/go.mod": "",
            "svc/a/a_test.go": "",
            "examples/x/package.json": node(),
        },
        ["sh -c " + shlex.quote("cd 'my web' && npm ci"), "sh -c 'cd svc/a && go mod download'"],
        {"my-web-test": "npm test", "svc-a-test": "go test ./..."},
    ),
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize(("files", "setup", "checks"), CASES.values(), ids=CASES)
def test_set_up_and_checks(tmp_path, files, setup, checks, saved):
    files = {name: text if name == ".gitignore" else saved(text) for name, text in files.items()}
    config, _ = proposed(tmp_path, files, "pnpm yarn corepack")
    assert [shlex.join(argv) for argv in config.setup] == setup
    assert {name: shlex.join(check.run) for name, check in config.checks.items()} == checks


@pytest.mark.parametrize(
    ("script", "is_check"),
    [
        ("jest || true", False),
        ("jest; exit 0", False),
        ("jest && echo passed || echo failed", False),
        ("jest 2>&1 | tee log", False),
        ('echo a && echo "none; sorry"', False),
        ("npm run idle", False),
        ("mocha -w", False),
        ("npm run idle && npm run unit", True),
        ("echo start; jest && echo done", True),
        ("jest || (echo failed && exit 1)", True),
        ("for t in a b; do node $t || exit 1; done; echo passed", True),
        ("set -e; jest; echo done", True),
        ("jest -w 2 -t 'a || true'", True),
        ("npm test", True),
    ],
)
def test_a_script_that_cannot_fail_or_end_is_no_check(tmp_path, script, is_check):
    config, _ = proposed(tmp_path, {"package.json": node({"test": script, "idle": "echo none", "unit": "jest"})})
    assert (config.checks["test"].run == ("npm", "test")) == is_check


def test_a_suggested_check_stays_among_the_checks(tmp_path):
    _, proposal = proposed(tmp_path, {"go.mod": "", "a_test.go": ""})
    longer = edited(proposal.text.encode(), {"budgets": {"change_usd": "5"}})
    assert set(ConfigFile(longer.replace(b"# vet", b"vet")).load({}).checks) == {"test", "vet"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", "registry=https://a.example.com/hunter2hunter2hunter2/me/"),
        (".npmrc", "registry=https://a.example.com/\n//a.example.com/:_authToken=$hunter2"),
        ("requirements.txt", "-i https://me:$A-hunter2@a.example.com/"),
    ],
)
def test_a_token_is_not_taken_for_a_path_or_a_variable(tmp_path, name, text):
    config, _ = proposed(tmp_path, {name: text})
    assert [(r.url, r.credential_env) for r in config.registries] == [("https://a.example.com/", None)]


def test_a_lock_file_that_git_does_not_track_is_not_relied_on(tmp_path):
    (world := World(tmp_path)).commit({"package.json": node()})
    (world.repo / "package-lock.json").write_text("{}")
    assert propose(world.repo, "custom", Machine(world.home, world.env)).settings["setup"] != ["npm ci"]


def test_names_from_the_repository_stay_text(tmp_path):
    folder = "a: b #${HOME} 'é"
    config, _ = proposed(tmp_path, {f"{folder}/package.json": node()})
    assert [check.cwd for check in config.checks.values()] == [folder]
    assert shlex.split(config.setup[0][2])[:2] == ["cd", folder]


@pytest.mark.parametrize("text", ["{", "[]", '{"scripts": [], "packageManager": 1, "workspaces": 2}'])
def test_a_malformed_manifest_gives_no_check(tmp_path, text):
    config, proposal = proposed(tmp_path, {"package.json": text, "pyproject.toml": "tool = 1\nproject = 2"})
    assert not config.checks
    assert list(proposal.folder.unreadable) == ["package.json"] * (text == "{")


def test_registries_are_proposed_and_no_token_is_copied(tmp_path):
    npmrc = "@a:registry=https://npm.example.com/a/\n//npm.example.com/:_authToken=${NPM_TOKEN}\n"
    npmrc += "registry = https://all.example.com\n//all.example.com/:_authToken=hunter2\n; registry=https://old.example.com\n"
    files = {
        ".npmrc": npmrc,
        ".yarnrc.yml": "npmScopes: {b: {npmRegistryServer: 'https://y.example.com', npmAuthToken: '${Y-}'}}",
        "pyproject.toml": '[[tool.uv.index]]\nurl = "https://me:hunter2@uv.example.com/simple?key=hunter2"\n',
        "requirements.txt": "--extra-index-url https://me:${PIP_TOKEN}@pip.example.com/simple\n",
        ".cargo/config.toml": '[registries.a]\nindex = "sparse+https://crates.example.com/"\n',
    }
    config, proposal = proposed(tmp_path, files)
    assert {registry.url: registry.credential_env for registry in config.registries} == {
        "https://npm.example.com/a/": "NPM_TOKEN",
        "https://all.example.com": None,
        "https://y.example.com": "Y",
        "https://uv.example.com/simple": None,
        "https://pip.example.com/simple": "PIP_TOKEN",
        "https://crates.example.com/": None,
    }
    assert [registry.username for registry in config.registries if registry.username] == ["me"]
    assert "hunter2" not in proposal.text


def test_routes_prefer_what_is_signed_in_and_take_no_key_from_the_environment(tmp_path):
    world = World(tmp_path)
    for name in ("claude", "codex"):
        (tools_in(Path(world.env["PATH"])) / name).symlink_to(pinned_cli(name))
    machine = Machine(world.home, world.env | {"ANTHROPIC_API_KEY": "dummy"})

    def runners():
        proposal = propose(world.repo, "custom", machine)
        assert "ANTHROPIC" not in proposal.text
        return {role: route["runner"] for role, route in proposal.settings["routes"].items()}

    assert runners() == {"default": "claude", "routine_review": "codex", "security_review": "codex"}
    dummy_sign_in(world.home, "codex", "codex")
    assert runners() == {"default": "codex"}


def test_the_dashboard_starts_from_what_init_would_write(tmp_path):
    (world := World(tmp_path)).commit({"go.mod": "", "a_test.go": ""})

    def form(**settings):
        return Client(world.home, guest=True).call("first_config", repo=world.repo, env=world.env, settings=settings)

    try:
        world.bob("repo", "add", ".")
        shown, typed = form(), form(checks={"test": "echo start && false"}, setup=["a | b"])
        with pytest.raises(InvalidInput, match="not the key"):
            form(runners={"copilot": {"credential_env": "github_pat_dummy"}})
    finally:
        world.close()
    config = ConfigFile(typed["text"].encode()).load({})
    assert (config.checks["test"].run, *config.setup) == (("sh", "-c", "echo start && false"), ("sh", "-c", "a | b"))
    assert (shown["text"], shown["missing"]) == (world.bob("init")["config"], ["model"])
