"""Adds a private registry's token to set-up's downloads, outside the sandbox.

The relay answers as the registry itself, under its own name, so lock files and project settings need no rewriting.
"""

import asyncio
import base64
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote, urlsplit

import aiohttp
from aiohttp import web
from yarl import URL

from bobsled.contracts.workspaces import Registry
from bobsled.environments.http import serving_http
from bobsled.environments.outbound import route_to
from bobsled.environments.redaction import spellings

_CONNECT_SECONDS = 30
_HOP_BY_HOP = ("connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect")
# Some of these make a server read a GET as another method or path. Ranges would cut a token into parts that pass.
_NOT_ASKED = re.compile(
    r"host|accept-encoding|content-length|proxy-.*|x-(http-)?method.*|x-(original|rewrite)-url|(.*-)?range"
)
_NOT_ANSWERED = ("content-encoding", "content-length", "set-cookie", "authorization", "alt-svc", "accept-ranges")
_SHORTEST_FORM = 8
# A Python index keeps its files beside its list of them.
_LIST = re.compile(r"/\+?simple$")


@dataclass(frozen=True)
class Key:
    registry: Registry
    token: str = field(repr=False)

    @property
    def header(self) -> str:
        if self.registry.username is not None:
            return "Basic " + base64.b64encode(f"{self.registry.username}:{self.token}".encode()).decode()
        return self.token if self.registry.scheme == "plain" else f"Bearer {self.token}"

    @property
    def forms(self) -> set[bytes]:
        texts = (self.token, self.header.removeprefix("Basic "), *_inside_base64(self.token.encode()))
        return {form for text in texts for form in spellings(text)}

    @property
    def root(self) -> str:
        return _LIST.sub("", unquote(urlsplit(self.registry.url).path).rstrip("/")) + "/"

    def opens(self, raw_path: str) -> bool:
        """The rest of the host may be an API, which the same token would open to any install script."""
        path = unquote(raw_path.partition("?")[0])
        climbs = re.search(r"/\.\.([/;#]|$)|\\|%2e|%2f|%5c", path, re.IGNORECASE)
        return f"{path}/".startswith(self.root) and not climbs


def _inside_base64(secret: bytes) -> set[str]:
    """What base64 makes of it after any other text, such as a user's name. That depends on the text's length."""
    groups = (secret[start : len(secret) - (len(secret) - start) % 3] for start in range(3))
    forms = {encode(group).decode() for group in groups for encode in (base64.b64encode, base64.urlsafe_b64encode)}
    return {form for form in forms if len(form) >= _SHORTEST_FORM}


class RegistryRelay:
    """For one host and port."""

    def __init__(
        self,
        keys: Sequence[Key],
        tls: ssl.SSLContext | None,
        note: Callable[[str], None],
        denied: Callable[[str, int, Registry | None], None],
    ) -> None:
        """`denied` is told each address that answers 401 or 403, and whose token was sent there."""
        self._keys = sorted(keys, key=lambda key: len(key.root), reverse=True)
        self._origin = str(URL(keys[0].registry.url).origin())
        self._forms = {form for key in keys for form in key.forms}
        self._tls = tls
        self._note = note
        self._denied = denied
        self._take: Callable[[socket.socket], None] = socket.socket.close

    @asynccontextmanager
    async def serving(self, listener: socket.socket | None = None) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS)
        async with (
            aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()) as session,
            serving_http(partial(self._handle, session), listener, self._tls) as self._take,
        ):
            yield

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """What the egress proxy joins a client to, in place of the host. No port is opened for it."""
        near, far = socket.socketpair()
        self._take(far)
        return await asyncio.open_connection(sock=near)

    async def _handle(self, session: aiohttp.ClientSession, request: web.BaseRequest) -> web.StreamResponse:
        if not request.raw_path.startswith("/"):
            return web.Response(status=400, text="Bobsled's registry relay takes only paths.\n")
        # Only downloads get the token, so nothing that set-up runs can publish with it.
        reads = request.method in ("GET", "HEAD")
        key = next((key for key in self._keys if reads and key.opens(request.raw_path)), None)
        url, headers = self._origin + request.raw_path, _asked(request.headers, key)
        try:
            reply = await session.request(
                request.method,
                URL(url, encoded=True),
                data=None if reads else request.content,
                allow_redirects=False,
                **route_to(url, headers),
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._note(f"Could not reach {self._origin}: {error}")
            return web.Response(status=502, text=f"Bobsled's registry relay could not reach {self._origin}.\n")
        async with reply:
            if reply.status in (401, 403) and reads:
                self._denied(url.partition("?")[0], reply.status, key.registry if key else None)
            return await self._pass_on(reply, request)

    async def _pass_on(self, reply: aiohttp.ClientResponse, request: web.BaseRequest) -> web.StreamResponse:
        kept = [
            (name, value)
            for name, value in reply.headers.items()
            if name.lower() not in (*_HOP_BY_HOP, *_NOT_ANSWERED) and not self._leaks(value.encode(errors="replace"))
        ]
        response = web.StreamResponse(status=reply.status, headers=kept)
        if "content-encoding" not in reply.headers:
            response.content_length = reply.content_length
        held, overlap = b"", max(map(len, self._forms), default=1)
        try:
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                if self._leaks(held := held + chunk):
                    self._note(f"A reply from {self._origin} held the token, so it was cut off.")
                    raise ConnectionError
                await response.write(held[:-overlap])
                held = held[-overlap:]
            await response.write(held)
        except (aiohttp.ClientError, ConnectionError):
            # A download that broke off must not look complete.
            if request.transport:
                request.transport.abort()
        return response

    def _leaks(self, data: bytes) -> bool:
        return any(form in data for form in self._forms)


def _asked(headers: Mapping[str, str], key: Key | None) -> list[tuple[str, str]]:
    dropped = (*_HOP_BY_HOP, *(["authorization"] if key else []))
    kept = [(n, value) for n, value in headers.items() if not (n.lower() in dropped or _NOT_ASKED.fullmatch(n.lower()))]
    return [*kept, *([("Authorization", key.header)] if key else []), ("Accept-Encoding", "gzip")]
