"""The pinned agent CLIs that `make test` installs. Tests never use a copy that happens to be on the machine."""

import shutil
from pathlib import Path

from tests.support.programs import require

CLIS = ("claude", "codex", "copilot")
_FOLDER = Path(__file__).resolve().parents[2] / ".tools/clis/node_modules/.bin"


def pinned_cli(name: str) -> str:
    require(shutil.which("node") is not None, "node", "sudo apt-get install nodejs npm")
    require((_FOLDER / name).exists(), f"The pinned {name}", "make test")
    return str(_FOLDER / name)
