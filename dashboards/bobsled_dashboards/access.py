"""Who may reach the dashboard: this machine's user, with this start's token, from the dashboard's own pages."""

import hmac
import secrets
from typing import Any

from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.routing import Matcher
from tornado.web import OutputTransform, RequestHandler

ENTRANCE = "/enter"
_HEADERS = {
    # Bokeh needs inline and evaluated script, so this stops requests to other places, and inert.py stops script.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; connect-src 'self' blob:; "
    "form-action 'none'; base-uri 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def _same(given: str, expected: str | None) -> bool:
    return expected is not None and hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Access(Matcher):
    """Matches the requests that are to be refused."""

    def __init__(self, port: int) -> None:
        self.host = f"127.0.0.1:{port}"
        # Browsers share cookies between ports, so two dashboards need two names.
        self.cookie = f"bobsled-{port}"
        self.token = secrets.token_urlsafe(32)
        self._ticket: str | None = None

    @property
    def url(self) -> str:
        return f"http://{self.host}{ENTRANCE}?token={self.token}"

    def url_for_one_use(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        self._ticket = secrets.token_urlsafe(32)
        return f"http://{self.host}{ENTRANCE}?token={self._ticket}"

    def admits(self, token: str) -> bool:
        if _same(token, self._ticket):
            self._ticket = None
            return True
        return _same(token, self.token)

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        origin, cookie = request.headers.get("Origin"), request.cookies.get(self.cookie)
        only_reads = request.method in ("GET", "HEAD") and "Upgrade" not in request.headers
        from_here = origin == f"http://{self.host}" or (origin is None and only_reads)
        known = request.path == ENTRANCE or (cookie is not None and _same(cookie.value, self.token))
        return None if request.headers.get("Host") == self.host and from_here and known else {}


class Refuse(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.finish("Open the whole address that `bobsled ui` printed. It changes each time the dashboard starts.\n")


class Enter(Refuse):
    def initialize(self, access: Access) -> None:
        self._access = access

    def prepare(self) -> None:
        if not self._access.admits(self.get_query_argument("token", "")):
            super().prepare()
            return
        self.set_cookie(self._access.cookie, self._access.token, httponly=True, samesite="Strict")
        self.redirect("/")


class SafetyHeaders(OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers.update(_HEADERS)
        return status_code, headers, chunk
