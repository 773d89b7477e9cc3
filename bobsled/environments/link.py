"""Many streams over one pair of pipes. Both ends of a bridge run this, so it needs only Python 3.8's own library."""

from __future__ import annotations

import queue
import socket
import struct
import threading
from contextlib import suppress
from typing import IO, Callable, Iterator  # noqa: UP035

HELLO = b"bobsled-guest\n"
START, DATA, TAKEN, OPEN, EXIT = range(5)
STDIN, STDOUT, STDERR = range(3)
CHUNK = 1 << 16
_HEADER = struct.Struct("!BII")
_LONGEST_FRAME = 1 << 24
# Chunks on their way in one stream. Without such a window, one slow reader would hold up every other stream.
_WINDOW = 16


def in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


class Link:
    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._source, self._sink = source, sink
        self._sending = threading.Lock()
        self._room: dict[int, threading.Semaphore] = {}
        self._arrived: dict[int, queue.Queue[bytes]] = {}
        self._released = False
        self.connections: set[socket.socket] = set()

    def send(self, kind: int, number: int, data: bytes = b"") -> None:
        # That the other end has gone is for the reader to find out.
        with self._sending, suppress(OSError, ValueError):
            self._sink.write(_HEADER.pack(kind, number, len(data)) + data)
            self._sink.flush()

    def messages(self) -> Iterator[tuple[int, int, bytes]]:
        """Routes streams' frames and yields the others, until the other end goes or breaks the protocol."""
        while len(header := self._source.read(_HEADER.size)) == _HEADER.size:
            kind, number, size = _HEADER.unpack(header)
            if size > (CHUNK if kind == DATA else _LONGEST_FRAME) or len(data := self._source.read(size)) < size:
                return
            if kind == DATA:
                if arrived := self._arrived.get(number):
                    if arrived.qsize() > _WINDOW:
                        return
                    arrived.put(data)
            elif kind == TAKEN:
                if room := self._room.get(number):
                    room.release()
            else:
                yield kind, number, data

    def forward(self, number: int, read: Callable[[], bytes]) -> None:
        """Send all that `read` gives, and then the stream's end, which is an empty chunk."""
        room = self._room[number] = threading.Semaphore(_WINDOW)
        with suppress(OSError):
            while not self._released and room.acquire() and (chunk := read()):
                self.send(DATA, number, chunk)
        self.send(DATA, number)
        del self._room[number]

    def expect(self, number: int) -> Iterator[bytes]:
        """A stream's chunks. They are kept from this call on, so make it before the other end can send any."""
        arrived = self._arrived[number] = queue.Queue()

        def chunks() -> Iterator[bytes]:
            for chunk in iter(arrived.get, b""):
                yield chunk
                self.send(TAKEN, number)
            self._arrived.pop(number, None)

        return chunks()

    def splice(self, number: int, incoming: Iterator[bytes], connection: socket.socket) -> None:
        """Join a connection to a stream in both directions."""
        self.connections.add(connection)

        def carry() -> None:
            with connection:
                outgoing = in_background(lambda: self.forward(number, lambda: connection.recv(CHUNK)))
                for chunk in incoming:
                    with suppress(OSError):
                        connection.sendall(chunk)
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_WR)
                outgoing.join()
            self.connections.discard(connection)

        in_background(carry)

    def release(self) -> None:
        """Let every stream's threads end, once the other end has gone."""
        self._released = True
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for arrived in list(self._arrived.values()):
            arrived.put(b"")
        for room in list(self._room.values()):
            room.release()
