"""Serves the dashboard on loopback."""

import logging
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import panel as pn
from panel.io.server import get_server
from tornado.ioloop import IOLoop
from tornado.routing import Rule
from tornado.web import RequestHandler

from bobsled.client.transport import Client
from bobsled.errors import BobsledError, InvalidInput
from bobsled_dashboards.access import ENTRANCE, Access, Enter, Refuse, SafetyHeaders
from bobsled_dashboards.dossier import dossier
from bobsled_dashboards.evidence import DOSSIER
from bobsled_dashboards.feed import Feed
from bobsled_dashboards.shell import open_page


class Download(RequestHandler):
    def initialize(self, client: Client) -> None:
        self._client = client

    async def get(self) -> None:
        client, wanted, loop = self._client, self.get_query_argument("change", ""), IOLoop.current()
        try:
            change = await loop.run_in_executor(None, lambda: client.call("peek", id=wanted))
            page = await loop.run_in_executor(None, dossier, client, change)
        except BobsledError as error:
            self.set_status(404)
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.write(error.message)
        else:
            self.set_header("Content-Disposition", f'attachment; filename="{change["id"]}.html"')
            self.write(page)


def _free(port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InvalidInput("invalid_input", f"Port {port} cannot be used: {error.strerror}. Pick another.") from None


def serve(home: Path, port: int, announce: Callable[[str], None], *, open_browser: bool) -> None:
    """Run until interrupted."""
    port = _free(port)
    access, feed = Access(port), Feed(Client(home, guest=True))
    # Tornado would log the token with each refused address.
    logging.getLogger("tornado.access").disabled = True
    pn.config.session_history = 0
    server = get_server(
        lambda: open_page(feed),
        port=port,
        address="127.0.0.1",
        websocket_origin=access.host,
        title="Bobsled",
        location=False,
        verbose=False,
        # Otherwise Bokeh copies the cookie into the page, where a script could read it.
        exclude_cookies=[access.cookie],
        exclude_headers=["Cookie"],
        extra_patterns=[(ENTRANCE, Enter, {"access": access}), (DOSSIER, Download, {"client": feed.client})],
    )
    # One rule in front of every route, static files and the websocket included.
    server._tornado.add_handlers(".*", [Rule(access, Refuse)])
    server._tornado.add_transform(SafetyHeaders)
    feed.start()
    server.start()
    announce(access.url)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(access.url_for_one_use(),), daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.io_loop.start()
