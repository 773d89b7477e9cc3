"""An HTTP server on a listener that a sandbox handed over."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from bobsled.environments.loop import MOST_CONNECTIONS


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


@asynccontextmanager
async def serving_http(
    handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], listener: socket.socket
) -> AsyncIterator[None]:
    handlers = web.Server(handle, handler_cancellation=True, access_log=None)
    server = await asyncio.get_running_loop().create_server(
        lambda: handlers() if len(handlers.connections) < MOST_CONNECTIONS else _HangUp(), sock=listener
    )
    try:
        yield
    finally:
        server.close()
        handlers.pre_shutdown()
        await handlers.shutdown(0.1)
