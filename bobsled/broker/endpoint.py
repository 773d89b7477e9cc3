"""The broker's door: a one-run token, and a server that starts only when someone knocks."""

import asyncio
import importlib
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bobsled.broker.calls import Broker


def load_server() -> None:
    """Importing the MCP SDK takes about a second, once for the process."""
    importlib.import_module("bobsled.broker.server")


class Endpoint:
    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.token = f"bobsled-{secrets.token_hex(24)}"
        self.connected = False
        """Whether a client has been given the list of tools."""
        self.problem: str | None = None
        """Why the server is not running."""

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        task = asyncio.create_task(self._serve(listener))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _serve(self, listener: socket.socket) -> None:
        loop, knock = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(listener, knock.set)
        try:
            await knock.wait()
        finally:
            loop.remove_reader(listener)
        try:
            await asyncio.to_thread(load_server)
            from bobsled.broker.server import McpServer

            async with McpServer(self.broker, self.token, self._on_listed).serving(listener):
                await asyncio.Future()
        except Exception as error:  # Whatever it is, the attempt must fail with it.
            self.problem = f"{type(error).__name__}: {error}"

    def _on_listed(self) -> None:
        self.connected = True
