"""What the wheel and the sdist hold, and that the declared dependencies are the imported ones."""

import ast
import email
import re
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import bobsled
from tests.install.package import ROOT, source_files

# Where each folder's files go in the wheel.
PLACES = {"bobsled/": "bobsled/", "dashboards/": "", "notebooks/": "bobsled/notebooks/"}
SHIPPED = [name for name in source_files() if name.startswith(tuple(PLACES))]


def test_the_wheel_has_every_file_of_the_product_and_no_other(package):
    expected = {to + name.removeprefix(at) for name in SHIPPED for at, to in PLACES.items() if name.startswith(at)}
    with zipfile.ZipFile(package.wheel) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        info = f"bobsled-{bobsled.__version__}.dist-info"
        metadata, licence = email.message_from_bytes(wheel.read(f"{info}/METADATA")), f"{info}/licenses/LICENSE"
        assert (metadata["License-Expression"], wheel.read(licence)) == ("MIT", (ROOT / "LICENSE").read_bytes())
    assert names == expected
    assert "bobsled/py.typed" in names


def test_the_sdist_has_the_product_and_its_manual(package):
    with tarfile.open(package.sdist) as sdist:
        top = {name.split("/")[1] for name in sdist.getnames()}
    folders = {"bobsled", "dashboards", "docs", "notebooks"}
    assert top == folders | {".gitignore", "CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}


def _normal(requirement: str) -> str:
    return re.sub(r"[._]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def _imported() -> set[str]:
    trees = (ast.parse((ROOT / name).read_text()) for name in SHIPPED if name.endswith(".py"))
    modules = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
    own = {"bobsled", "bobsled_dashboards", "compression"}  # The last is in the standard library from 3.14.
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - own


def test_what_is_imported_is_declared_and_what_is_declared_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = set(map(_normal, project["dependencies"] + project["optional-dependencies"]["dask"]))
    providers = packages_distributions() | {"backports": ["backports.zstd"]}
    imported = {_normal(name) for module in _imported() for name in providers[module]}
    assert imported == declared - {"linkify-it-py"}  # That one is only held back.
