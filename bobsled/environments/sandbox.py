"""Runs commands in bubblewrap: an allow-listed file system, and their own processes, loopback and environment."""

import itertools
import json
import os
import re
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path

from bobsled.contracts.environments import Caps
from bobsled.environments.caps import UNCAPPED, Watchdog, on_fewer_cores
from bobsled.environments.execution import FIRST_PORT, ROOT, Command, Execution, Share, find_program, require_plain
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.processes import Family
from bobsled.environments.supervision import Exit, Watch, supervise
from bobsled.environments.tether import tethered_group
from bobsled.environments.toolchain import own_interpreter, toolchain_variables
from bobsled.environments.view import HostView
from bobsled.errors import Refusal

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"),
)
_START_SECONDS = 30
_ACCOUNTS = Path("/etc/passwd")
_WITHOUT = "To run with no isolation instead, set `execution: native` and `allow_native: true` in the environment."
_INSTALL = "Install it with `sudo apt-get install bubblewrap` or `sudo dnf install bubblewrap`; it needs Linux."
_APPARMOR = (
    "On Ubuntu 24.04, AppArmor must be told to allow it: sudo apt-get install apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict . "
    "Elsewhere, allow unprivileged user namespaces (in a container, its runtime must)."
)


def working_bubblewrap(path: str) -> str:
    """The program, once it has been seen to start a sandbox."""
    program = find_program("bwrap", path)
    if program is None:
        raise Refusal("environment", f"The sandbox needs bubblewrap, and bwrap is not on PATH. {_INSTALL} {_WITHOUT}")
    _launch_once(program)
    return program


@cache
def _launch_once(program: str) -> None:
    argv = [program, "--ro-bind", "/", "/", *_ISOLATION, "--", "/bin/sh", "-c", ":"]
    try:
        subprocess.run(argv, env={}, input=b"", capture_output=True, timeout=_START_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
        raise Refusal("environment", f"{program} cannot start a sandbox: {said}. {_APPARMOR} {_WITHOUT}") from None


class Sandbox(Execution):
    """A sandbox dies with the thread that started it, and so with the control plane."""

    isolates = True

    def __init__(
        self,
        loop: ServiceLoop,
        family_file: Path,
        path: str,
        data_home: Path,
        readable: Sequence[str],
        caps: Caps = UNCAPPED,
    ) -> None:
        self.python = str(own_interpreter())
        self._caps = caps
        self._loop = loop
        self._family_file = family_file
        self._bubblewrap = working_bubblewrap(path)
        self._ports = itertools.count(FIRST_PORT)
        self._variables = toolchain_variables(path)
        self._view = HostView(path, data_home, readable)

    def seen(self, share: Share) -> str:
        return f"{ROOT}/{share.name}"

    def reserve_port(self) -> int:
        return next(self._ports)

    def run(self, command: Command, watch: Watch) -> Exit:
        options = b"".join(os.fsencode(word) + b"\0" for word in self._options(command))
        with ExitStack() as stack:
            # Options go through a socket, not the command line, because variables may hold secrets.
            settings, status, channel = (_pair(stack) for _ in range(3))
            argv = [self._bubblewrap, "--args", str(settings[1].fileno()), "--json-status-fd", str(status[1].fileno())]
            passed = [settings[1], status[1], *([channel[1]] if command.services else [])]
            group = stack.enter_context(tethered_group())
            with on_fewer_cores(self._caps):
                process = subprocess.Popen(
                    [*argv, "--", *self._listen_first(command, channel[1]), *command.argv],
                    env={},
                    cwd="/",
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=watch.stderr,
                    pass_fds=[end.fileno() for end in passed],
                    process_group=group,
                )
            stack.callback(process.kill)
            for end in passed:
                end.close()
            with suppress(BrokenPipeError), settings[0]:
                settings[0].sendall(options)
            reports = stack.enter_context(status[0].makefile("rb"))
            family = Family.of(json.loads(reports.readline() or "{}").get("child-pid", process.pid))
            family.save(self._family_file)
            if command.services:
                _, listeners, _, _ = socket.recv_fds(channel[0], 1, len(command.services))
                for service, listener in zip(command.services.values(), listeners, strict=False):
                    stack.enter_context(self._loop.serve(service, socket.socket(fileno=listener)))
            watchdog = Watchdog(self._caps, family, watch)
            ended = watchdog.judge(supervise(process, command.stdin, watchdog.watch, family.end))
            self._family_file.unlink()
            # Bubblewrap exits 1 when it cannot start the command, as a failing test does, but then reports no code.
            return Exit("not_started") if ended.code == 1 and b"exit-code" not in reports.read() else ended

    @cached_property
    def _accounts(self) -> list[str]:
        """A user from LDAP or the like is not in /etc/passwd, and many programs do not start for one with no name."""
        uid, listed = os.getuid(), _ACCOUNTS.read_bytes() if _ACCOUNTS.exists() else b""
        if re.search(rb"^[^:\n]*:[^:\n]*:%d:" % uid, listed, re.MULTILINE):
            return []
        file = self._family_file.with_suffix(".passwd")
        file.write_bytes(f"bobsled:x:{uid}:{os.getgid()}::{ROOT}/home:/bin/sh\n".encode() + listed)
        return ["--ro-bind", str(file), str(_ACCOUNTS.resolve())]

    def _options(self, command: Command) -> list[str]:
        require_plain(command.env)
        options = [*_ISOLATION, *self._view.for_command(command).arguments(), *self._accounts]
        for share in command.shares:
            options += ["--bind" if share.writable else "--ro-bind", str(share.source), self.seen(share)]
        for name, value in {**self._variables, **command.env}.items():
            options += ["--setenv", name, value]
        return [*options, "--chdir", command.cwd, "--remount-ro", "/"]

    def _listen_first(self, command: Command, channel: socket.socket) -> list[str]:
        if not command.services:
            return []
        source = Path(__file__).with_name("listen.py").read_text()
        return [self.python, "-I", "-S", "-c", source, str(channel.fileno()), ",".join(map(str, command.services))]


def _pair(stack: ExitStack) -> tuple[socket.socket, socket.socket]:
    """Bobsled's end of a new channel, and the sandbox's."""
    ours, theirs = socket.socketpair()
    ours.settimeout(_START_SECONDS)
    return stack.enter_context(ours), stack.enter_context(theirs)
