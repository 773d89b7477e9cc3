"""What may be shown to a sandbox. A read-only mount is no protection for a secret or a socket."""

import os
import pwd
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_GENERAL = ("/opt", "/etc", "/var", "/var/lib", "/var/tmp", "/tmp", "/home", "/mnt", "/media", "/srv")
_GENERAL_IN_HOME = (".local", ".local/share", ".local/state", ".config", ".cache")
_LIVE = ("/proc", "/sys", "/dev", "/run")
_CREDENTIALS_IN_HOME = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".password-store",
    ".config/gh",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/github-copilot",
    ".config/pip",
    ".config/uv",
    ".local/share/keyrings",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".gem/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".copilot/config.json",
)
_CREDENTIAL_NAMES = frozenset(
    (".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".env", "credentials", "credentials.toml")
)


@dataclass(frozen=True)
class Exposure:
    data_home: Path
    homes: tuple[Path, ...]

    @classmethod
    def around(cls, data_home: Path) -> Self:
        homes = [Path.home()]
        with suppress(KeyError):
            homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
        return cls(data_home.resolve(), tuple(home.resolve() for home in homes))

    def is_general(self, folder: Path) -> bool:
        """Whether unrelated programs and their data share this folder."""
        in_home = any(home.is_relative_to(folder) for home in self.homes)
        return in_home or str(folder) in _GENERAL or folder in self._in_homes(_GENERAL_IN_HOME)

    def objection(self, path: Path) -> str | None:
        """Why this path, which has no symlink in it, must not be mounted."""
        if any(home.is_relative_to(path) for home in self.homes):
            return "it holds your home folder"
        if self.data_home.is_relative_to(path) or path.is_relative_to(self.data_home):
            return f"it would show Bobsled's data folder, {self.data_home}"
        if self.is_general(path):
            return "it is a general folder that many programs share"
        if any(path.is_relative_to(folder) for folder in _LIVE):
            return "it belongs to the running system"
        for known in self._in_homes(_CREDENTIALS_IN_HOME):
            if path.is_relative_to(known) or (known.is_relative_to(path) and known.exists()):
                return f"it would show the credentials in {known}"
        try:
            return next(filter(None, map(_private, path.iterdir() if path.is_dir() else [path])), None)
        except OSError as error:
            return f"it cannot be read ({error.strerror})"

    def _in_homes(self, names: tuple[str, ...]) -> list[Path]:
        return [Path(os.path.realpath(home / name)) for home in self.homes for name in names]


def _private(path: Path) -> str | None:
    found = path.lstat()
    if stat.S_ISSOCK(found.st_mode):
        return f"it would show the socket {path}"
    if path.name in _CREDENTIAL_NAMES and stat.S_ISREG(found.st_mode) and found.st_size:
        return f"it would show the credentials in {path}"
    return None
