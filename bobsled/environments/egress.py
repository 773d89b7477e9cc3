"""The only way out of a sandbox: an HTTP proxy that checks each destination."""

import asyncio
import re
import socket
from abc import ABC, abstractmethod
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlsplit

from bobsled.environments.hosts import LOOPBACK_NAMES, HostPolicy, HostRule, is_public
from bobsled.environments.loop import MOST_CONNECTIONS
from bobsled.environments.outbound import Proxy, place_of, proxy_for, tls_context

_CONNECT_SECONDS = 20
_MOST_NOTES = 50
_HOST = re.compile(r"[\w.:-]{1,253}")
_FOR_THE_PROXY = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")


def proxy_variables(port: int) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    settings = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(LOOPBACK_NAMES)}
    # Node's fetch, and Yarn from version 2, do not read the usual names.
    own = {"NODE_USE_ENV_PROXY": "1", "YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}
    return settings | {name.upper(): value for name, value in settings.items()} | own


async def _copy(source: StreamReader, sink: StreamWriter) -> None:
    try:
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()
        if sink.can_write_eof():
            sink.write_eof()
    except OSError:
        sink.close()


class _Splicer(ABC):
    """Joins each connection to the one that `_dial` makes for it."""

    @abstractmethod
    async def _dial(self, reader: StreamReader, writer: StreamWriter) -> tuple[StreamReader, StreamWriter] | None: ...

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        connections: set[asyncio.Task[None]] = set()

        def accept(reader: StreamReader, writer: StreamWriter) -> None:
            if len(connections) >= MOST_CONNECTIONS or not server.is_serving():
                writer.close()
                return
            task = asyncio.create_task(self._splice(reader, writer))
            connections.add(task)
            task.add_done_callback(connections.discard)
            task.add_done_callback(lambda _: writer.close())

        server = await asyncio.start_server(accept, sock=listener, start_serving=False)
        await server.start_serving()
        try:
            yield
        finally:
            server.close()
            for task in connections:
                task.cancel()
            await asyncio.gather(*connections, return_exceptions=True)

    async def _splice(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError, EOFError):
            if far := await self._dial(reader, writer):
                try:
                    await asyncio.gather(_copy(reader, far[1]), _copy(far[0], writer))
                finally:
                    far[1].close()


class Forwarder(_Splicer):
    """Offers one allowed port of this machine on the sandbox's loopback, which clients reach with no proxy."""

    def __init__(self, host: str, port: int, reached: Callable[[HostRule], None] = lambda place: None) -> None:
        self._destination = host, port
        self._reached = reached

    async def _dial(self, reader: StreamReader, writer: StreamWriter) -> tuple[StreamReader, StreamWriter]:
        self._reached(HostRule(*self._destination))
        return await asyncio.open_connection(*self._destination)


@dataclass(frozen=True)
class _Request:
    host: str
    port: int
    method: str
    path: str = ""
    rest: bytes = b""
    """What follows the path, up to the last header. A tunnel has none."""

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @property
    def place(self) -> str:
        return place_of(self.host, self.port)

    def for_host(self) -> bytes:
        return f"{self.method} {self.path} ".encode() + self.rest + b"\r\n\r\n"

    def for_proxy(self, proxy: Proxy) -> bytes:
        if self.is_tunnel:
            head = f"CONNECT {self.place} HTTP/1.1\r\nHost: {self.place}".encode()
        else:
            head = f"{self.method} http://{self.place}{self.path} ".encode() + self.rest
        return b"\r\n".join([head, *(f"{name}: {value}".encode() for name, value in proxy.headers.items()), b"", b""])


class StandIn(Protocol):
    """Answers in a host's place."""

    def serving(self) -> AbstractAsyncContextManager[None]: ...

    async def connect(self) -> tuple[StreamReader, StreamWriter]: ...


class EgressProxy(_Splicer):
    def __init__(
        self,
        policy: HostPolicy,
        note: Callable[[str], None],
        refused: Callable[[str], str],
        stand_ins: Mapping[HostRule, StandIn] | None = None,
        reached: Callable[[HostRule], None] = lambda place: None,
    ) -> None:
        """`refused` is told each `host:port` that is turned away, and returns the remedy."""
        self._policy = policy
        self._note = note
        self._refused = refused
        self._noted: set[str] = set()
        self._stand_ins = stand_ins or {}
        self._reached = reached

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for stand_in in self._stand_ins.values():
                await stack.enter_async_context(stand_in.serving())
            await stack.enter_async_context(super().serving(listener))
            yield

    async def _dial(self, reader: StreamReader, writer: StreamWriter) -> tuple[StreamReader, StreamWriter] | None:
        try:
            request = _parse(await reader.readuntil(b"\r\n\r\n"))
        except (ValueError, asyncio.LimitOverrunError):
            self._turn_away(writer, "400 Bad Request", "The egress proxy takes only CONNECT and http:// requests.")
            return None
        try:
            far = await self._open(request)
        except (OSError, UnicodeError, EOFError, asyncio.LimitOverrunError) as error:
            self._turn_away(writer, "502 Bad Gateway", f"Could not reach {request.place}: {str(error) or 'timed out'}")
            return None
        if far is None:
            remedy = self._refused(request.place)
            self._turn_away(writer, "403 Forbidden", f"Refused a connection to {request.place}. {remedy}")
            return None
        self._reached(HostRule(request.host, request.port))
        if request.is_tunnel:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return far

    async def _open(self, request: _Request) -> tuple[StreamReader, StreamWriter] | None:
        host, port = request.host, request.port
        # A refused name is never looked up: the query alone could carry data out.
        if not self._policy.allows_public(host, port):
            return None
        if stand_in := self._stand_ins.get(HostRule(host, port)):
            far = await stand_in.connect()
            if not request.is_tunnel:
                far[1].write(request.for_host())
            return far
        may_be_private = self._policy.allows_private(host, port)
        if proxy := proxy_for("https" if request.is_tunnel else "http", host, port):
            if not may_be_private:
                # Behind a proxy, public names often do not resolve here at all.
                with suppress(socket.gaierror):
                    if not all(map(is_public, await _addresses(host, port))):
                        return None
            return await asyncio.wait_for(_through(proxy, request), _CONNECT_SECONDS)
        addresses = [address for address in await _addresses(host, port) if may_be_private or is_public(address)]
        if not addresses:
            return None
        far = await _connect(addresses, port)
        if not request.is_tunnel:
            far[1].write(request.for_host())
        return far

    def _turn_away(self, writer: StreamWriter, status: str, message: str) -> None:
        if message not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(message)
            self._note(message)
        body = f"{message}\n".encode()
        writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)


def _parse(head: bytes) -> _Request:
    first, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    method, target, version = first.decode("ascii").split(" ")
    tunnel = method == "CONNECT"
    url = urlsplit(f"//{target}" if tunnel else target)
    # An upstream proxy must not be able to read another host in it than the one that was checked.
    plain = _HOST.fullmatch(url.hostname or "") and first.decode().isprintable()
    if not url.hostname or not plain or not (tunnel or url.scheme == "http"):
        raise ValueError(target)
    host, port = url.hostname.rstrip("."), url.port or (443 if tunnel else 80)
    if tunnel:
        return _Request(host, port, method)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # One request to a connection, since the next might be meant for another host.
    start = f"{version}\r\nHost: {url.netloc.rpartition('@')[2]}\r\nConnection: close".encode()
    kept = [header for header in headers if header.partition(b":")[0].strip().lower() not in _FOR_THE_PROXY]
    return _Request(host, port, method, path, b"\r\n".join([start, *kept]))


async def _addresses(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


async def _through(proxy: Proxy, request: _Request) -> tuple[StreamReader, StreamWriter]:
    reader, writer = await asyncio.open_connection(
        proxy.host, proxy.port, ssl=tls_context() if proxy.scheme == "https" else None
    )
    try:
        writer.write(request.for_proxy(proxy))
        if request.is_tunnel:
            status = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3]
            if not status.startswith(b"2"):
                raise OSError(f"your proxy, {proxy.url}, answered {status.decode()}")
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def _connect(addresses: list[str], port: int) -> tuple[StreamReader, StreamWriter]:
    """Dials the addresses that were checked, so that a second look-up cannot give another."""
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_SECONDS / 4)
    return await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), _CONNECT_SECONDS)
