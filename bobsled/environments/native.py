"""Runs commands with no isolation: only a cleared environment, a private home and supervision."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from bobsled.environments.execution import Command, Share
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.processes import MARK_VARIABLE, Family, new_mark
from bobsled.environments.supervision import Exit, Watch, supervise
from bobsled.environments.toolchain import toolchain_variables


class Native:
    isolates = False

    def __init__(self, loop: ServiceLoop, family_file: Path) -> None:
        self._loop = loop
        self._family_file = family_file
        self._listeners: dict[int, socket.socket] = {}

    def seen(self, share: Share) -> str:
        return str(share.source)

    def reserve_port(self) -> int:
        listener = socket.create_server(("127.0.0.1", 0))
        port: int = listener.getsockname()[1]
        self._listeners[port] = listener
        return port

    def run(self, command: Command, watch: Watch) -> Exit:
        mark = new_mark()
        with ExitStack() as services:
            for port, service in command.services.items():
                services.enter_context(self._loop.serve(service, self._listeners.pop(port)))
            try:
                process = subprocess.Popen(
                    command.argv,
                    cwd=command.cwd,
                    env={**toolchain_variables(command.env["PATH"]), **command.env, MARK_VARIABLE: mark},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=watch.stderr,
                    start_new_session=True,
                )
            except OSError as error:
                (watch.on_stderr or watch.on_stdout)(os.fsencode(f"{error.filename}: {error.strerror}\n"))
                return Exit("not_started")
            family = Family.of(process.pid, mark)
            family.save(self._family_file)

            def end_all() -> None:
                family.end()
                # An orphan that cleared its environment has lost the mark, but is usually still in the group.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                self._family_file.unlink(missing_ok=True)

            return supervise(process, command.stdin, watch, end_all)
