"""The one background event loop, on which the relay and the egress proxy serve."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Protocol

MOST_CONNECTIONS = 128
"""For each service, so that a sandbox cannot use up the control plane's file descriptors."""
_PATIENCE_SECONDS = 30


class Service(Protocol):
    def serving(self, listener: socket.socket) -> AbstractAsyncContextManager[None]:
        """Answers on `listener`. Leaving the context ends every connection."""


class ServiceLoop:
    """Starts its thread on first use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    @contextmanager
    def serve(self, service: Service, listener: socket.socket) -> Iterator[None]:
        loop, serving = self._loop(), service.serving(listener)
        with listener:
            asyncio.run_coroutine_threadsafe(serving.__aenter__(), loop).result(_PATIENCE_SECONDS)
            try:
                yield
            finally:
                if not loop.is_closed():
                    stopping = serving.__aexit__(None, None, None)
                    asyncio.run_coroutine_threadsafe(stopping, loop).result(_PATIENCE_SECONDS)

    def close(self) -> None:
        with self._lock:
            if self._running:
                loop, thread = self._running
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                loop.close()
                self._running = None

    def _loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if not self._running:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, name="bobsled-services", daemon=True)
                thread.start()
                self._running = loop, thread
            return self._running[0]
