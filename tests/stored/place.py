"""A ledger names its repositories by path. Mounting a scratch folder at one fixed path makes a kept one portable."""

import shutil
import subprocess
from pathlib import Path

from tests.support import fake_agent
from tests.support.world import BOBSLED, PYTHON, World, tools_in

ROOT = Path("/example")
PERSON = {"HOME": str(ROOT / "home"), "USER": "operator", "LOGNAME": "operator", "TZ": "UTC"}
_GIT_SETTINGS = "[user]\nname = Example Operator\nemail = operator@example.com\n"


def mounted(folder: Path, *options: str) -> list[str]:
    """The start of a command that sees this machine as it is, and `folder` at ROOT."""
    argv = [shutil.which("bwrap"), "--bind", str(folder), str(ROOT)]
    for entry in set(filter(Path.is_dir, Path("/").iterdir())) - {ROOT}:
        how = ("--symlink", entry.readlink()) if entry.is_symlink() else ("--dev-bind-try", entry)
        argv += map(str, (*how, entry))
    return [*argv, *options]


def furnish(folder: Path) -> None:
    """What a kept config expects to find at ROOT."""
    (folder / "home").mkdir()
    (folder / "home" / ".gitconfig").write_text(_GIT_SETTINGS)
    shutil.copyfile(fake_agent.__file__, folder / "agent.py")
    (tools_in(folder / "path" / "bin") / "python3").symlink_to(PYTHON)


class MountedWorld(World):
    """Bobsled sees this world at ROOT."""

    def run(self, *args):
        env = self.env | PERSON | {"PATH": f"{ROOT}/path/bin", "BOBSLED_HOME": f"{ROOT}/data"}
        argv = [*mounted(self.root, "--chdir", str(ROOT / self.repo.name)), BOBSLED, *map(str, args)]
        return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def close(self):
        self.bob("stop")
