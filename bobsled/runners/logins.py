"""A CLI's own sign-in, kept for Bobsled's use. Only the CLI opens the file; Bobsled sees only its size and time."""

import fcntl
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bobsled.contracts.config import Runner
from bobsled.environments.files import write_whole
from bobsled.environments.hosts import HostRule
from bobsled.environments.indexes import certificate_variables
from bobsled.environments.outbound import proxy_settings
from bobsled.errors import Refusal
from bobsled.runners.clis import CLIS, NO_UPDATES

_TERMINAL = ("TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_ALL")
_RETRY_SECONDS = 0.05


@dataclass(frozen=True)
class Login:
    name: str
    runner: Runner
    data_home: Path

    @property
    def folder(self) -> Path:
        return self.data_home / "logins" / self.name

    @property
    def file(self) -> Path:
        return self.folder / CLIS[self.runner.kind].sign_in_file

    @property
    def signed_in(self) -> bool:
        return os.path.isfile(self.file) and self.file.stat().st_size > 0  # noqa: PTH113 (never raises)

    @property
    def stamp(self) -> int | None:
        """Differs once a CLI has written to the file."""
        with suppress(OSError):
            return self.file.stat().st_mtime_ns
        return None

    @property
    def remedy(self) -> str:
        return f"Sign in with: bobsled runners login {self.name}"

    @property
    def hosts(self) -> tuple[HostRule, ...]:
        if self.runner.base_url:
            return (HostRule.of_url(self.runner.base_url),)
        return tuple(HostRule(host, 443) for host in CLIS[self.runner.kind].hosts)

    def require(self) -> None:
        if not self.signed_in:
            problem = f"The runner {self.name} is not signed in, and `runners.{self.name}.credential_env` names no key."
            raise Refusal("login", f"{problem} {self.remedy}")

    def sign_in(self, program: str, path: str, extra: Sequence[str]) -> int:
        """With a throw-away home and no desktop session, the CLI cannot find the user's everyday sign-in."""
        cli, had_one = CLIS[self.runner.kind], self.signed_in
        for folder in (self.data_home, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, text in cli.sign_in_settings:
            write_whole(self.folder / name, text)
        with tempfile.TemporaryDirectory(prefix="bobsled-login-") as home:
            env = {
                **{name: os.environ[name] for name in _TERMINAL if name in os.environ},
                **certificate_variables(os.environ),
                **proxy_settings(),
                **NO_UPDATES,
                "COPILOT_DISABLE_KEYTAR": "1",
                "PATH": path,
                "HOME": home,
                cli.sign_in_variable: str(self.folder.absolute()),
            }
            status = None
            try:
                status = subprocess.run([program, *cli.sign_in, *extra], env=env, cwd=home, umask=0o077).returncode
            finally:
                # Copilot keeps other things in the same file, which must not pass for a sign-in.
                if status != 0 and not had_one:
                    self.file.unlink(missing_ok=True)
        return status if status >= 0 else 128 - status

    @contextmanager
    def starting(self, cancel: threading.Event) -> Iterator[Callable[[], None]]:
        """Lets one run start at a time. Yields what to call once the CLI is under way.

        A CLI renews an expired token as it starts, and two that did so together would spend one refresh token twice.
        """
        descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            while not _locked(descriptor) and not cancel.wait(_RETRY_SECONDS):
                pass
            yield lambda: fcntl.flock(descriptor, fcntl.LOCK_UN)
        finally:
            os.close(descriptor)


def _locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
