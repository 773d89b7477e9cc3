"""What may be shown to a sandbox. A read-only mount is no protection for a secret or a socket."""

import os
import pwd
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

_GENERAL = ("/opt", "/etc", "/var", "/var/lib", "/var/tmp", "/tmp", "/home", "/mnt", "/media", "/srv")
_GENERAL_IN_HOME = (".local", ".local/share", ".local/state", ".config", ".cache")
_SYSTEM_DEPTH = len(Path("/usr/sbin").parts)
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
        return cls(data_home.resolve(), tuple(dict.fromkeys(home.resolve() for home in homes)))

    @cached_property
    def private(self) -> frozenset[Path]:
        """What stays hidden even inside a system folder. A service's account may have one, such as /bin, for a home."""
        homes = (home for home in self.homes if len(home.parts) > _SYSTEM_DEPTH)
        return frozenset((self.data_home, *homes))

    def is_general(self, folder: Path) -> bool:
        """Whether unrelated programs and their data share this folder."""
        in_home = any(_within(home, folder) for home in self.homes)
        return in_home or str(folder) in _GENERAL or folder in self._general

    def objection(self, path: Path) -> str | None:
        """Why this path, which has no symlink in it, must not be mounted."""
        if any(_within(home, path) for home in self.homes):
            return "it holds your home folder"
        if _within(self.data_home, path) or _within(path, self.data_home):
            return f"it would show Bobsled's data folder, {self.data_home}"
        if self.is_general(path):
            return "it is a general folder that many programs share"
        if any(_within(path, folder) for folder in _LIVE):
            return "it belongs to the running system"
        for known in self._credentials:
            if _within(path, known) or (_within(known, path) and os.access(known, os.F_OK)):
                return f"it would show the credentials in {known}"
        try:
            return next(filter(None, map(_objection_to, path.iterdir() if path.is_dir() else [path])), None)
        except OSError as error:
            return f"it cannot be read ({error.strerror})"

    @cached_property
    def _general(self) -> list[Path]:
        return self._in_homes(_GENERAL_IN_HOME)

    @cached_property
    def _credentials(self) -> list[Path]:
        return self._in_homes(_CREDENTIALS_IN_HOME)

    def _in_homes(self, names: tuple[str, ...]) -> list[Path]:
        return [Path(os.path.realpath(home / name)) for home in self.homes for name in names]


def _within(path: Path, folder: Path | str) -> bool:
    # Many times as fast as Path.is_relative_to, and asked hundreds of times for one command.
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def _objection_to(path: Path) -> str | None:
    found = path.lstat()
    if stat.S_ISSOCK(found.st_mode):
        return f"it would show the socket {path}"
    if path.name in _CREDENTIAL_NAMES and stat.S_ISREG(found.st_mode) and found.st_size:
        return f"it would show the credentials in {path}"
    return None
