"""The control plane's process: one per data folder, listening on a socket that only its user can open."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from aiohttp import web
from filelock import FileLock, Timeout

from bobsled.api.routes import application
from bobsled.api.threads import ThreadForEach
from bobsled.client.protocol import LOCK_FILE, SOCKET_FILE, build_id, socket_address
from bobsled.engine.core import Engine
from bobsled.errors import Refusal
from bobsled.ledger.room import naming_a_full_disk

log = logging.getLogger(__name__)
LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"
_HOUSEKEEPING_SECONDS = 2


def serve(home: Path, ready: Callable[[], None], lock_seconds: float = 0) -> None:
    """Run until asked to stop. `ready` is called once clients can connect."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(home / LOCK_FILE, mode=0o600)
    try:
        lock.acquire(timeout=lock_seconds)
    except Timeout:
        raise Refusal("already_running", f"A control plane is already running on {home}. Run `bobsled stop`.") from None
    try:
        with naming_a_full_disk(home), closing(Engine(home)) as engine:
            asyncio.run(_listen(engine, home, ready))
    finally:
        lock.release()


def _bound_socket(home: Path) -> socket.socket:
    (home / SOCKET_FILE).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with socket_address(home) as address:
        listener.bind(address)
    # Before listening, so that nobody connects in between.
    (home / SOCKET_FILE).chmod(0o600)
    return listener


async def _listen(engine: Engine, home: Path, ready: Callable[[], None]) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    engine.start()
    with ThreadForEach() as threads:
        runner = web.AppRunner(application(engine, threads, build_id(), stop), access_log=None)
        await runner.setup()
        await web.SockSite(runner, _bound_socket(home)).start()
        ready()
        # With its folder deleted, or its ledger deleted or unusable, it would serve nobody and record into nothing.
        ledger = engine.store.ledger
        while not (stop.is_set() or ledger.is_invalid) and (home / SOCKET_FILE).exists() and ledger.path.exists():
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _HOUSEKEEPING_SECONDS)
            try:
                await loop.run_in_executor(threads, engine.keep_house)
            except Exception:
                log.exception("Housekeeping failed, and will be tried again.")
        stop.set()
        (home / SOCKET_FILE).unlink(missing_ok=True)
        await loop.run_in_executor(threads, engine.scheduler.stop)
        await runner.cleanup()
