"""An HTTP server on a listener that a sandbox handed over."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from bobsled.environments.loop import MOST_CONNECTIONS


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


@asynccontextmanager
async def serving_http(
    handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]],
    listener: socket.socket | None,
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[Callable[[socket.socket], None]]:
    """Yields a function that serves one more connection, which came by another way than the listener."""
    loop, handlers = asyncio.get_running_loop(), web.Server(handle, handler_cancellation=True, access_log=None)
    greetings: set[asyncio.Task[None]] = set()

    def protocol() -> asyncio.Protocol:
        return handlers() if len(handlers.connections) < MOST_CONNECTIONS else _HangUp()

    async def greet(connection: socket.socket) -> None:
        with suppress(OSError):
            await loop.connect_accepted_socket(protocol, connection, ssl=tls)

    def take(connection: socket.socket) -> None:
        greetings.add(task := loop.create_task(greet(connection)))
        task.add_done_callback(greetings.discard)

    server = await loop.create_server(protocol, sock=listener, ssl=tls) if listener else None
    try:
        yield take
    finally:
        if server:
            server.close()
        for task in greetings:
            task.cancel()
        handlers.pre_shutdown()
        await handlers.shutdown(0.1)
