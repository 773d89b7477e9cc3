"""The client against a socket that answers badly."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from bobsled.client.protocol import SOCKET_FILE, socket_address
from bobsled.client.transport import Away, Client

WHOLE = b'HTTP/1.0 200 OK\r\nContent-Length: 8\r\nServer: x\r\n\r\n{"a": 1}'


def answered(home, reply):
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        with socket_address(home) as address:
            listener.bind(address)
        listener.listen()
        call = pool.submit(Client(home, guest=True).call, "status")
        with listener.accept()[0] as connection:
            asked = b""
            while not asked.endswith(b"\r\n\r\n{}"):
                asked += connection.recv(1000)
            connection.sendall(reply)
        (home / SOCKET_FILE).unlink()
        return call.result()


def test_an_answer_that_is_cut_short_anywhere_is_never_taken_for_whole(tmp_path):
    assert answered(tmp_path, WHOLE) == {"a": 1}
    for length in range(len(WHOLE)):
        with pytest.raises(Away, match="went away"):
            answered(tmp_path, WHOLE[:length])
