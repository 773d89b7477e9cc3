"""The only way out of a sandbox: an HTTP proxy that checks each destination."""

import asyncio
import socket
from abc import ABC, abstractmethod
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from bobsled.environments.hosts import LOOPBACK_NAMES, HostPolicy, is_public
from bobsled.environments.loop import MOST_CONNECTIONS

_CONNECT_SECONDS = 20
_MOST_NOTES = 50
_FOR_THE_PROXY = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")


def proxy_variables(port: int) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    settings = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(LOOPBACK_NAMES)}
    return settings | {name.upper(): value for name, value in settings.items()} | {"NODE_USE_ENV_PROXY": "1"}


async def _copy(source: StreamReader, sink: StreamWriter) -> None:
    try:
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()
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

    def __init__(self, host: str, port: int) -> None:
        self._destination = host, port

    async def _dial(self, reader: StreamReader, writer: StreamWriter) -> tuple[StreamReader, StreamWriter]:
        return await asyncio.open_connection(*self._destination)


class EgressProxy(_Splicer):
    def __init__(self, policy: HostPolicy, note: Callable[[str], None]) -> None:
        self._policy = policy
        self._note = note
        self._noted: set[str] = set()

    async def _dial(self, reader: StreamReader, writer: StreamWriter) -> tuple[StreamReader, StreamWriter] | None:
        try:
            host, port, onward = _parse(await reader.readuntil(b"\r\n\r\n"))
        except (ValueError, asyncio.LimitOverrunError):
            self._turn_away(writer, "400 Bad Request", "The egress proxy takes only CONNECT and http:// requests.")
            return None
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            addresses = await self._allowed_addresses(host, port)
            far = await _connect(addresses, port) if addresses else None
        except (OSError, UnicodeError) as error:
            self._turn_away(writer, "502 Bad Gateway", f"Could not reach {place}: {str(error) or 'timed out'}")
            return None
        if far is None:
            remedy = f'To allow it, add to the environment in .bobsled/config.yaml: allow_hosts: ["{place}"]'
            self._turn_away(writer, "403 Forbidden", f"Refused a connection to {place}. {remedy}")
        elif onward:
            far[1].write(onward)
        else:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return far

    async def _allowed_addresses(self, host: str, port: int) -> list[str]:
        # A refused name is never looked up: the query alone could carry data out.
        if not self._policy.allows_public(host, port):
            return []
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        return addresses if self._policy.allows_private(host, port) else list(filter(is_public, addresses))

    def _turn_away(self, writer: StreamWriter, status: str, message: str) -> None:
        if message not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(message)
            self._note(message)
        body = f"{message}\n".encode()
        writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)


def _parse(head: bytes) -> tuple[str, int, bytes]:
    """The destination, and the request to pass on to it, which is empty for a tunnel."""
    request, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    method, target, version = request.decode("ascii").split(" ")
    tunnel = method == "CONNECT"
    url = urlsplit(f"//{target}" if tunnel else target)
    if not url.hostname or not target.isprintable() or not (tunnel or url.scheme == "http"):
        raise ValueError(target)
    host, port = url.hostname.rstrip("."), url.port or (443 if tunnel else 80)
    if tunnel:
        return host, port, b""
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # One request to a connection, since the next might be meant for another host.
    start = f"{method} {path} {version}\r\nHost: {url.netloc.rpartition('@')[2]}\r\nConnection: close".encode()
    kept = [header for header in headers if header.partition(b":")[0].strip().lower() not in _FOR_THE_PROXY]
    return host, port, b"\r\n".join([start, *kept, b"", b""])


async def _connect(addresses: list[str], port: int) -> tuple[StreamReader, StreamWriter]:
    """Dials the addresses that were checked, so that a second look-up cannot give another."""
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_SECONDS / 4)
    return await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), _CONNECT_SECONDS)
