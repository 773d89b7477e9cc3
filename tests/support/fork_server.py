"""`python -m tests.support.fork_server ROLE SOCKET [PLANES_SOCKET]`: load once, then fork for each request."""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from types import SimpleNamespace

from tests.support.forks import ask


def load_plane():
    from bobsled.api.__main__ import main
    from bobsled.api.routes import OPERATIONS, _arguments_of
    from bobsled.contracts.base import Record

    kinds = [Record]
    for kind in kinds:
        kinds += kind.__subclasses__()
        kind.model_rebuild()
    for operation in OPERATIONS.values():
        _arguments_of(operation)
    return main


def load_command(planes: socket.socket):
    import bobsled.cli
    from bobsled.cli.main import main
    from bobsled.client import launch

    for module in pkgutil.walk_packages(bobsled.cli.__path__, "bobsled.cli."):
        importlib.import_module(module.name)
    importlib.import_module("bobsled.sdk.queries")

    def start_plane(argv, *, stderr, cwd, env, **_):
        report, out = os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        for used in (ask(planes, argv[-2:], cwd, env, [nothing, out, stderr]), nothing, out):
            os.close(used)
        return SimpleNamespace(stdout=os.fdopen(report, "rb"), wait=lambda: None)

    launch.subprocess = SimpleNamespace(Popen=start_plane, DEVNULL=None, PIPE=None)
    return main


def become(main, orders: int, report: int, *streams: int) -> None:
    os.setsid()
    os.set_inheritable(report, False)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with os.fdopen(orders) as file:
        given = json.load(file)
    os.environ.clear()
    os.environ.update(given["env"])
    sys.argv, tempfile.tempdir, status = given["argv"], None, 0
    time.tzset()
    # The server's own stream remembers what it was opened on.
    sys.stdout = os.fdopen(1, "w", closefd=False)
    try:
        os.chdir(given["cwd"])
        main()
    except SystemExit as ended:
        status = ended.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    with suppress(BrokenPipeError):
        os.write(report, b"%d" % status)


def serve(role: str, requests: socket.socket, *others: socket.socket) -> None:
    main = load_plane() if role == "plane" else load_command(*others)
    for name in ("pyarrow.compute", "pyarrow.dataset"):
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 5)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                become(main, *descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    serve(sys.argv[1], *(socket.socket(fileno=int(number)) for number in sys.argv[2:]))
