"""Runs commands with no isolation: only a cleared environment, a private home and supervision."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from bobsled.contracts.environments import Caps
from bobsled.environments.caps import UNCAPPED, Watchdog, on_fewer_cores
from bobsled.environments.execution import Command, Execution, Share, require_plain
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.processes import MARK_VARIABLE, Family, new_mark
from bobsled.environments.supervision import Exit, Watch, supervise
from bobsled.environments.toolchain import own_interpreter, toolchain_variables


class Native(Execution):
    isolates = False

    def __init__(self, loop: ServiceLoop, family_file: Path, caps: Caps = UNCAPPED) -> None:
        self.python = str(own_interpreter())
        self._caps = caps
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
        require_plain(command.env)
        mark = new_mark()
        with ExitStack() as services:
            for port, service in command.services.items():
                services.enter_context(self._loop.serve(service, self._listeners.pop(port)))
            try:
                with on_fewer_cores(self._caps):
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
                watch.say(f"{error.filename}: {error.strerror}\n")
                return Exit("not_started")
            family = Family.of(process.pid, mark)
            family.save(self._family_file)

            def end_all() -> None:
                family.end()
                # An orphan that cleared its environment has lost the mark, but is usually still in the group.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                self._family_file.unlink(missing_ok=True)

            watchdog = Watchdog(self._caps, family, watch)
            return watchdog.judge(supervise(process, command.stdin, watchdog.watch, end_all))
