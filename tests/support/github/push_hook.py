"""Run by the fake's repository once a push has moved a ref, and before git is told so."""

import os
import signal
import socket
import sys

if __name__ == "__main__":
    moved = sys.stdin.buffer.read()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        connection.sendall(b"PUSHED / HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(moved), moved))
        if not connection.makefile("rb").read():
            # No answer orders the reply dropped. The parent is this push's receive-pack.
            os.kill(os.getppid(), signal.SIGKILL)
