"""Commands and control planes, forked from a process that has their modules loaded. Loading was half of a test's time.

Each is still a process of its own, with its own arguments, variables, folder and streams. BOBSLED_COLD=1 starts every
one as users do, and so do the soak, the manual's examples, the installs and every test at a terminal.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

COLD = "1" in (os.environ.get("BOBSLED_COLD"), os.environ.get("BOBSLED_SOAK"))
SERVER = "tests.support.fork_server"
LANG = "C.UTF-8"
_ROOT = Path(__file__).parents[2]
# A process with other threads cannot be forked safely.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}
_STARTED: list[subprocess.Popen] = []


def ask(server: socket.socket, argv, cwd, env, streams) -> int:
    """Start a process on three descriptors. Returns a pipe, which gives its exit status unless it is killed."""
    status, report = os.pipe()
    with tempfile.TemporaryFile("w+") as orders:
        json.dump({"argv": argv, "cwd": str(cwd), "env": {name: str(value) for name, value in env.items()}}, orders)
        orders.seek(0)
        socket.send_fds(server, [b"."], [orders.fileno(), report, *streams])
    os.close(report)
    return status


def _serve(role: str, *others: socket.socket) -> socket.socket:
    """The server ends when the last holder of the socket does."""
    ours, theirs = socket.socketpair()
    passed = [each.fileno() for each in (theirs, *others)]
    argv = [sys.executable, "-m", SERVER, role, *map(str, passed)]
    with theirs:
        # Kept, or Popen would warn of a process that is still running.
        _STARTED.append(
            subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, cwd=_ROOT, env=_ONE_THREAD | {"LANG": LANG}, pass_fds=passed
            )
        )
    return ours


@cache
def _commands() -> socket.socket:
    with _serve("plane") as planes:
        return _serve("command", planes)


def can_fork(env) -> bool:
    """Not if the variables say how Python itself starts."""
    return not COLD and env.get("LANG") == LANG and not any(name.startswith(("PYTHON", "LC_")) for name in env)


def run_command(argv, cwd, env, stdin: str) -> subprocess.CompletedProcess:
    with ExitStack() as stack:
        given, out, errors = streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        given.write(stdin)
        given.seek(0)
        status = ask(_commands(), argv, cwd, env, [stream.fileno() for stream in streams])
        code = int(stack.enter_context(os.fdopen(status)).read() or -9)
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(argv, code, out.read(), errors.read())
