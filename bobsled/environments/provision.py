"""Runs inside an environment: brings the test resources up, runs the command, and stops them.

Nothing is printed before the line that says that all are up, unless one is not. Needs only Python 3.8's own library.
"""

from __future__ import annotations

import errno
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

PLAN_VARIABLE = "BOBSLED_RESOURCES"
ALL_UP = b"bobsled-resources-up\n"
_STOP_SECONDS = 2


class NotUp(Exception):
    pass


class Provision:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.server: subprocess.Popen[bytes] | None = None
        self._log = Path(plan["folder"] + ".log")
        self._deadline = time.monotonic() + plan["seconds"]

    def start(self) -> None:
        # `localhost` may mean ::1, which is all that Node's servers listen on by default.
        for address in ("127.0.0.1", "0.0.0.0", "::1"):
            self._require_free(address)
        Path(self.plan["folder"]).mkdir()
        for argv in self.plan["prepare"]:
            if (code := self._complete(argv)) != 0:
                raise NotUp(f"`{shlex.join(argv)}` " + ("took too long" if code is None else f"exited with {code}"))
        if self.plan["command"]:
            self.server = self._spawn(self.plan["command"])

    def wait(self) -> None:
        pause = 0.005
        while self.server and not self._is_ready():
            # One that exits with 0 may have left a daemon.
            if code := self.server.poll():
                raise NotUp(f"`{shlex.join(self.plan['command'])}` exited with {code}")
            if time.monotonic() > self._deadline:
                unmet = "its `ready` command does not pass" if self._listens() else "nothing listens on its port"
                raise NotUp(f"after {self.plan['seconds']:g} seconds, {unmet}")
            time.sleep(pause := min(pause * 1.3, 0.1))

    def stop(self) -> None:
        """Whatever is left after this, the execution kills."""
        if self.server:
            self.server.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.server.wait(_STOP_SECONDS)

    def last_words(self) -> str:
        # Whole lines, since half of a secret would not be recognized and redacted.
        lines = self._log.read_bytes().decode(errors="replace").splitlines() if self._log.exists() else []
        said = "\n".join(line for line in lines[-12:] if len(line) < 500).strip()
        return said and f" Its output ends:\n{said}"

    def _require_free(self, address: str) -> None:
        """Or the tests would talk to whatever has the port, which may be the user's own database."""
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            socket.create_server((address, self.plan["port"]), family=family).close()
        except OSError as error:
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):  # It has no such address.
                raise NotUp(f"port {self.plan['port']} cannot be had ({os.strerror(error.errno or 0)})") from None

    def _listens(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.plan["port"]), 1):
            return True
        return False

    def _is_ready(self) -> bool:
        return self._listens() and (not self.plan["ready"] or self._complete(self.plan["ready"]) == 0)

    def _complete(self, argv: list[str]) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._spawn(argv).wait(max(1, self._deadline - time.monotonic()))
        return None

    def _spawn(self, argv: list[str]) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            try:
                return subprocess.Popen(argv, cwd=self.plan["cwd"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            except OSError as error:
                raise NotUp(f"{error.filename}: {error.strerror}") from None


def main() -> int:
    provisions = [Provision(plan) for plan in json.loads(os.environ.pop(PLAN_VARIABLE))]
    try:
        for step in (Provision.start, Provision.wait):
            for provision in provisions:
                try:
                    step(provision)
                except NotUp as problem:
                    name = provision.plan["name"]
                    print(f"The test resource {name} did not come up: {problem}.{provision.last_words()}")
                    return 1
        os.write(1, ALL_UP)
        code = _run(sys.argv[1:])
        for provision in provisions:
            if code and provision.server and provision.server.poll():
                said = f"[bobsled] The test resource {provision.plan['name']} had stopped.{provision.last_words()}"
                print(said, file=sys.stderr)
        return code
    finally:
        for provision in provisions:
            provision.stop()


def _run(argv: list[str]) -> int:
    try:
        code = subprocess.call(argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
