"""The part of the host's file system that a sandbox sees, all of it read-only."""

import os
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path

from bobsled.environments.exposure import Exposure

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store")
_SETTINGS = (
    *("passwd", "group", "hosts", "nsswitch.conf", "localtime", "os-release", "protocols", "services", "mime.types"),
    *("alternatives", "ld.so.cache", "fonts", "java*", "maven/m2.conf", "maven/logging", "python3.*"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
)
# Package managers keep logins in these files, inside their own installation.
_LOGIN_FILES = ("etc/npmrc", "local/etc/npmrc", "pip.conf", ".condarc")
_MOST_LINKS = 40


@dataclass
class Mounts:
    exposure: Exposure
    paths: set[Path] = field(default_factory=set)
    """Files and folders, with no symlink in their paths."""
    links: dict[Path, str] = field(default_factory=dict)
    """The symlinks that lead to them, which the sandbox needs for a path to mean the same there."""
    examined: set[Path] = field(default_factory=set)
    """The programs and installations whose needs have been added."""

    def copy(self, exposure: Exposure | None = None) -> "Mounts":
        return Mounts(exposure or self.exposure, set(self.paths), dict(self.links), set(self.examined))

    def add_system(self) -> None:
        for path in _system_paths():
            self.paths.add(self.follow(path))

    def add(self, path: Path) -> str | None:
        """Mount `path` unless there is an objection, which is returned."""
        real = self.follow(path)
        if not os.access(real, os.F_OK):  # Path.exists raises when a parent cannot be searched.
            return "it does not exist"
        if self.shows(real):
            return None
        if (objection := self.exposure.objection(real)) is None:
            self.paths.add(real)
        return objection

    def shows(self, real: Path) -> bool:
        """The nearest folder that is either mounted or private decides."""
        private = self.exposure.private
        nearest = next((step for step in chain([real], real.parents) if step in self.paths or step in private), None)
        return nearest is not None and nearest not in private

    def follow(self, path: Path) -> Path:
        """Resolve an absolute path, remembering each symlink on the way."""
        real, parts, followed = Path("/"), list(reversed(path.parts[1:])), 0
        while parts:
            part = parts.pop()
            step = real.parent if part == ".." else real / part
            if followed < _MOST_LINKS and os.path.islink(step):  # noqa: PTH114 (as for Path.exists)
                target = step.readlink()
                self.links[step] = str(target)
                parts += reversed(target.parts)
                followed += 1
            else:
                real = step
        return real

    def outermost(self) -> list[Path]:
        return sorted(path for path in self.paths if not self.shows(path.parent))

    def arguments(self) -> list[str]:
        """For bubblewrap."""
        shown = self.outermost()
        mounts = {path: ["--ro-bind-try", str(path), str(path)] for path in shown}
        # A home or the data folder may lie in a system folder, as under /usr/local, and toolchains in that home.
        masked = (path for path in self.exposure.private if self.shows(path.parent) and os.access(path, os.F_OK))
        mounts |= {path: ["--tmpfs", str(path)] for path in masked}
        arguments = [word for path in sorted(mounts) for word in mounts[path]]
        for link, target in sorted(self.links.items()):
            if not self.shows(link) and link.parts[1] not in ("proc", "dev"):
                arguments += ["--symlink", target, str(link)]
        for file in login_files(shown):
            arguments += ["--dev-bind", os.devnull, file]
        return arguments


def login_files(folders: list[Path]) -> list[str]:
    """What must be hidden again, inside folders that are shown."""
    files = (f"{folder}/{name}" for folder in folders for name in _LOGIN_FILES)
    return [file for file in files if os.access(file, os.F_OK) and os.path.realpath(file) == file]


@cache
def _system_paths() -> list[Path]:
    patterns = (*_SYSTEM, *(f"etc/{name}" for name in _SETTINGS))
    return [path for pattern in patterns for path in Path("/").glob(pattern) if os.access(path, os.F_OK)]
