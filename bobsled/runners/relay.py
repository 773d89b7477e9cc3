"""Carries one run's model calls. The run holds a token that dies with it; the key is added here, outside."""

import hmac
import io
import json
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from bobsled.environments.http import serving_http
from bobsled.environments.outbound import route_to
from bobsled.environments.redaction import Redactor
from bobsled.runners import resets
from bobsled.runners.traffic import ReplyReader, Traffic, Upstream

_LARGEST_REQUEST = 64 << 20
_CONNECT_SECONDS = 30
_LONGEST_COMPLAINT = 8000
_NOT_PASSED_ON = frozenset(
    (
        *("host", "connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect"),
        *("content-length", "content-encoding", "accept-encoding", "location"),
        *("authorization", "proxy-authorization", "x-api-key", "api-key", "cookie", "set-cookie"),
    )
)
# Tools that the provider runs, which would be a way around the egress proxy.
_HOSTED_TOOLS = ("web_search", "web_fetch", "mcp", "code_execution", "code_interpreter")


class Relay:
    def __init__(
        self,
        upstream: Upstream,
        traffic: Traffic,
        redactor: Redactor,
        note: Callable[[str], None],
        excess: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`excess` says which of its limits the run has passed, if any."""
        self.token = f"bobsled-{secrets.token_hex(24)}"
        self._upstream = upstream
        self._traffic = traffic
        self._redactor = redactor
        self._note = note
        self._excess = excess

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        # A reply may take any time: the run's own limits end it.
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS)
        async with (
            aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()) as session,
            serving_http(partial(self._handle, session), listener),
        ):
            yield

    async def _handle(self, session: aiohttp.ClientSession, request: web.BaseRequest) -> web.StreamResponse:
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return _error(401, "This is not the run's token.")
        url = self._upstream.routes.get(request.path)
        if url is None or request.method != "POST":
            return _error(404, "Bobsled's relay carries only model calls.")
        body = await request.clone(client_max_size=_LARGEST_REQUEST).read()
        if objection := self._objection(body):
            self._note(f"The relay refused a model call: {objection}.")
            return _error(400, f"Bobsled's relay refused this call: {objection}.")
        self._traffic.active_at = time.monotonic()
        headers = [*_passed_on(request.headers), ("Accept-Encoding", "identity"), *self._upstream.credentials.items()]
        try:
            reply = await _post(session, url, request, body, headers)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            problem = f"could not reach {urlsplit(url).netloc.rpartition('@')[2]}: {error}"
            self._traffic.unreachable = self._redactor.text(problem)
            return _error(502, f"Bobsled's relay {self._traffic.unreachable}")
        async with reply:
            self._traffic.unreachable = self._traffic.status = self._traffic.resets_at = None
            self._traffic.broke_off = False
            return await (self._pass_error(reply) if reply.status >= 300 else self._stream(reply, request))

    def _objection(self, body: bytes) -> str | None:
        if excess := self._excess():
            return f"the run has {excess}"
        try:
            call = json.loads(body, object_pairs_hook=_without_duplicates)
            model, tools = call["model"], [str(tool.get("type")) for tool in call.get("tools") or ()]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return "it is not a JSON object that names one model"
        # Gateways take lists of models to fall back on.
        if not isinstance(model, str) or not self._upstream.admits(model) or "models" in call or "fallbacks" in call:
            return f"it asks for {str(model)[:100]!r}, and only the route's model is allowed"
        if call.get("mcp_servers") or "web_search_options" in call or any(t.startswith(_HOSTED_TOOLS) for t in tools):
            return "it asks the provider to reach the network"
        return None

    async def _pass_error(self, reply: aiohttp.ClientResponse) -> web.Response:
        # A provider may quote the key that it rejected.
        headers = [(name, self._redactor.text(value)) for name, value in _passed_on(reply.headers)]
        body = self._redactor.bytes(await reply.read())
        self._traffic.complaint = body[:_LONGEST_COMPLAINT].decode(errors="replace")
        self._traffic.resets_at = resets.in_reply(reply.headers, body[:_LONGEST_COMPLAINT])
        self._traffic.status = reply.status
        response = web.Response(status=reply.status, headers=headers, body=body)
        if reply.status in (401, 403):
            response.headers["x-should-retry"] = "false"
        return response

    async def _stream(self, reply: aiohttp.ClientResponse, request: web.BaseRequest) -> web.StreamResponse:
        reader = ReplyReader(self._traffic, streamed=reply.content_type != "application/json")
        reader.saw_model(reply.headers.get("openai-model"))
        response = web.StreamResponse(status=reply.status, headers=_passed_on(reply.headers))
        try:
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                self._traffic.active_at = time.monotonic()
                reader.feed(chunk)
                await response.write(chunk)
        except (aiohttp.ClientError, ConnectionError) as error:
            self._traffic.broke_off = isinstance(error, aiohttp.ClientPayloadError)
            # A reply that broke off must not look complete to the runner.
            if request.transport:
                request.transport.abort()
        finally:
            reader.finish()
        return response


async def _post(
    session: aiohttp.ClientSession, url: str, request: web.BaseRequest, body: bytes, headers: list[tuple[str, str]]
) -> aiohttp.ClientResponse:
    return await session.post(
        url,
        params=request.query,
        data=io.BytesIO(body),
        **route_to(url, headers),
        # A redirect would take the key to another host.
        allow_redirects=False,
    )


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # The provider might read the other of two `model` keys.
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("duplicate key")
    return value


def _passed_on(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _NOT_PASSED_ON]


def _error(status: int, message: str) -> web.Response:
    kind = "api_error" if status >= 500 else "invalid_request_error"
    return web.json_response({"type": "error", "error": {"type": kind, "message": message}}, status=status)
