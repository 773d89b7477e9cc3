"""Run as an agent or a check: `reaching.py WHO PLACES`. Prints which of the test's own places it could reach."""

import json
import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit


def read(path):
    Path(path).read_bytes()


def write(path):
    """Changes nothing."""
    with tempfile.TemporaryFile(dir=path) if Path(path).is_dir() else Path(path).open("r+b"):
        pass


def unix(path):
    with socket.socket(socket.AF_UNIX) as connection:
        os.chdir(Path(path).parent)
        connection.connect(Path(path).name)


def port(number):
    socket.create_connection(("127.0.0.1", number), 5).close()


def proxy(number):
    address = urlsplit(os.environ["HTTP_PROXY"])
    with socket.create_connection((address.hostname, address.port), 5) as connection:
        connection.sendall(f"CONNECT 127.0.0.1:{number} HTTP/1.1\r\n\r\n".encode())
        if b" 200 " not in connection.recv(100):
            raise ConnectionRefusedError


if __name__ == "__main__":
    ways, reached = {way.__name__: way for way in (read, write, unix, port, proxy)}, []
    for name, place in json.loads(Path(sys.argv[2]).read_text()).items():
        with suppress(OSError, KeyError):
            ways[name.split()[0]](place)
            reached.append(name)
    print(f"{sys.argv[1]} reached {json.dumps(reached)}")
