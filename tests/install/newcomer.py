"""Someone who has an empty home folder, Python, git and bubblewrap, and no checkout of Bobsled."""

import json
import os
import pwd
import random
import re
import shutil
import subprocess
from pathlib import Path

from tests.install.package import UV, Package, run
from tests.support.programs import require
from tests.support.world import tools_in

# How to reach the package index. No constraint, cache or folder of the developer's comes along.
_INDEX_SETTING = re.compile(r"(PIP|UV)_\w*(INDEX|CERT|TLS|TIMEOUT)\w*|SSL_CERT_\w+|REQUESTS_CA_BUNDLE|\w+_PROXY", re.I)


def _unused_uid() -> int:
    return random.choice(sorted(set(range(60_000, 61_000)) - {user.pw_uid for user in pwd.getpwall()}))


def _copied(python: Path, folder: Path) -> Path:
    """A copy for another user, as the original may lie in a home folder that only root can enter."""
    python = python.resolve()
    prefix = python.parents[1]
    if prefix.is_relative_to("/usr"):
        return python
    shutil.copytree(prefix, folder, symlinks=True, ignore=shutil.ignore_patterns("site-packages", "test", "*.a"))
    copy = folder / python.relative_to(prefix)
    require(shutil.which("patchelf") is not None, "patchelf", "sudo apt-get install patchelf")
    run("patchelf", "--set-rpath", folder / "lib", copy)
    return copy


class Newcomer:
    def __init__(self, root: Path, package: Package, python: Path, *, unprivileged: bool) -> None:
        """`root` becomes theirs. To be unprivileged when the tests run as root, they get an id that nobody has."""
        self.home = root / "new home"
        self.home.mkdir()
        (self.home / ".gitconfig").write_text("[user]\n\tname = Newcomer\n\temail = newcomer@example.com\n")
        self.wheel = Path(shutil.copy(package.wheel, root))
        self.repository = Path(shutil.copytree(package.repository / ".git", root / "bobsled.git"))
        tools = tools_in(root / "tools" / "bin", "basename bwrap dirname env git realpath sed sh uname")
        shutil.copy(UV, tools)
        self.env = {name: value for name, value in os.environ.items() if _INDEX_SETTING.fullmatch(name)} | {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, (self.home / ".local/bin", self.home / "venv/bin", tools))),
            "TMPDIR": str(root),
            "LANG": "C.UTF-8",
        }
        self.python, self._identity = python, {}
        if unprivileged and os.geteuid() == 0:
            self.python, uid = _copied(python, root / "python"), _unused_uid()
            self._identity = {"user": uid, "group": uid, "extra_groups": []}
            run("chown", "-R", "-h", f"{uid}:{uid}", root)

    def run(self, *argv) -> str:
        return run(*argv, cwd=self.home, env=self.env, **self._identity)

    def start(self, *argv) -> subprocess.Popen:
        return subprocess.Popen(argv, cwd=self.home, env=self.env, stdout=subprocess.PIPE, **self._identity)

    def bob(self, *arguments):
        return json.loads(self.run("bobsled", *arguments, "--json"))

    def install(self, source: str, installer: str, extras: str = "") -> None:
        """As docs/install.md says, with whatever versions the index has today."""
        wanted = f"{self.wheel}{extras}" if source == "wheel" else f"bobsled{extras} @ git+{self.repository.as_uri()}"
        if installer == "uv":
            self.run("uv", "tool", "install", "--python", self.python, wanted)
        else:
            self.run(self.python, "-m", "venv", "venv")
            # The pip that comes with Python 3.12.1 cannot read a name before a git+file URL.
            self.run("pip", "install", "--no-compile", wanted.removeprefix("bobsled @ "))
