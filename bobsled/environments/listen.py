"""Runs inside a sandbox: opens ports on its loopback, hands them to the control plane, and becomes the command.

The control plane then accepts the sandbox's connections itself, so no process or socket file bridges the two.
Arguments: the channel's descriptor, the ports joined by commas, and the command.
"""

import os
import signal
import socket
import sys


def main() -> None:
    descriptor, ports, *argv = sys.argv[1:]
    with socket.socket(fileno=int(descriptor)) as channel:
        listeners = [socket.create_server(("127.0.0.1", int(port)), backlog=128) for port in ports.split(",")]
        socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main()
