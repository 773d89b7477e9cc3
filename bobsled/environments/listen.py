"""Runs inside a sandbox: opens ports on its loopback, hands them to the control plane, and becomes the command.

The control plane then accepts the sandbox's connections itself, so no process or socket file bridges the two.
Arguments: the channel's descriptor, the ports joined by commas, and the command.
"""

# This runs before every command, and `socket` and `signal` take longer to import than Python does to start.
import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys


def main() -> None:
    descriptor, ports, *argv = sys.argv[1:]
    listeners = []
    for port in ports.split(","):
        listeners.append(listener := _socket.socket())
        listener.bind(("127.0.0.1", int(port)))
        listener.listen(128)
    descriptors = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    channel = _socket.socket(fileno=int(descriptor))
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    channel.close()
    # Python ignores these, and the command would inherit that.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main()
