"""Runs inside a container, a VM, srt or an agent server: starts one command, and carries its streams and ports.

All of that goes over the guest's own standard input and output. So no secret is on a command line, no socket is
mounted and no network is needed; and when the control plane dies, the end of input ends the command.
"""

from __future__ import annotations

import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Iterator  # noqa: UP035

from bobsled.environments.link import CHUNK, EXIT, HELLO, OPEN, STDERR, STDIN, STDOUT, Link, in_background

_DRAIN_SECONDS = 5


def main() -> None:
    sys.stdout.buffer.write(HELLO)
    sys.stdout.buffer.flush()
    link = Link(sys.stdin.buffer, sys.stdout.buffer)
    messages = link.messages()
    order = json.loads(next(messages)[2])
    stdin, numbers = link.expect(STDIN), itertools.count(STDERR + 1)
    listeners = [socket.create_server(("127.0.0.1", port)) for port in order["ports"]]
    try:
        process = _start(order)
    except OSError as error:
        link.send(EXIT, 0, json.dumps({"problem": f"{error.filename}: {error.strerror}\n"}).encode())
        return

    def obey() -> None:
        list(messages)
        _end_family(process.pid, order["mark"])
        os._exit(1)

    assert process.stdin
    in_background(obey)
    in_background(partial(_feed, process.stdin, stdin))
    for listener in listeners:
        in_background(partial(_accept, link, listener, numbers))
    pipes = ((STDOUT, process.stdout), (STDERR, process.stderr))
    readers = [in_background(partial(link.forward, n, partial(os.read, p.fileno(), CHUNK))) for n, p in pipes if p]
    code = _wait(process.pid)
    _end_family(process.pid, order["mark"])
    deadline = time.monotonic() + _DRAIN_SECONDS
    for reader in readers:
        reader.join(max(0, deadline - time.monotonic()))
    link.send(EXIT, 0, json.dumps({"code": code}).encode())
    os._exit(0)


def _start(order: dict[str, Any]) -> subprocess.Popen[bytes]:
    argv, env = order["argv"], order["env"]
    if order["in_image"]:
        own = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        env = {**own, **env, "PATH": os.pathsep.join(filter(None, (env.get("PATH"), own.get("PATH"))))}
    pipe = subprocess.PIPE
    stderr = subprocess.STDOUT if order["merged"] else pipe
    return subprocess.Popen(
        argv, cwd=order["cwd"], env=env, stdin=pipe, stdout=pipe, stderr=stderr, start_new_session=True
    )


def _feed(pipe: IO[bytes], chunks: Iterator[bytes]) -> None:
    with suppress(OSError), pipe:
        for chunk in chunks:
            pipe.write(chunk)
            pipe.flush()


def _accept(link: Link, listener: socket.socket, numbers: Iterator[int]) -> None:
    while True:
        connection, number = listener.accept()[0], next(numbers)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        incoming = link.expect(number)
        link.send(OPEN, number, str(listener.getsockname()[1]).encode())
        link.splice(number, incoming, connection)


def _wait(pid: int) -> int:
    """Reaps orphans too, as a container's first process must."""
    while (ended := os.wait())[0] != pid:
        pass
    return 128 + os.WTERMSIG(ended[1]) if os.WIFSIGNALED(ended[1]) else os.WEXITSTATUS(ended[1])


def _end_family(group: int, mark: str) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    while marked := list(_marked(mark.encode())):
        for pid in marked:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _marked(mark: bytes) -> Iterator[int]:
    # srt shows the /proc of an outer namespace, whose numbers mean other processes here. There, as where there is no
    # /proc, it falls to Bobsled's end to find them.
    if Path("/proc/self").resolve().name != str(os.getpid()):
        return
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                yield int(folder.name)


if __name__ == "__main__":
    main()
