"""The broker as an MCP server, on stateless Streamable HTTP."""

import asyncio
import hmac
import inspect
import json
import socket
import threading
from collections.abc import Callable, MutableMapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from aiohttp import web
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bobsled import __version__
from bobsled.broker.calls import Broker
from bobsled.broker.files import LARGEST_FILE
from bobsled.environments.http import serving_http

_LARGEST_REQUEST = 2 * LARGEST_FILE
Message = MutableMapping[str, Any]


class McpServer:
    def __init__(self, broker: Broker, token: str, on_listed: Callable[[], None]) -> None:
        self._broker = broker
        self._authorization = f"Bearer {token}".encode()
        self._on_listed = on_listed
        self._stops: dict[object, threading.Event] = {}
        """For each call that has no result yet, by its request's id."""
        self._server: Server[Any] = Server(
            "bobsled", version=__version__, on_list_tools=self._list_tools, on_call_tool=self._call_tool
        )

    def serving(self, listener: socket.socket) -> AbstractAsyncContextManager[object]:
        return serving_http(self._handle, listener)

    async def _list_tools(self, _context: object, _params: object) -> types.ListToolsResult:
        self._on_listed()
        tools = [
            types.Tool(
                name=name,
                description=inspect.getdoc(tool),
                input_schema=tool.model_json_schema(),
                annotations=types.ToolAnnotations(read_only_hint="read_only" in tool.profiles),
            )
            for name, tool in self._broker.tools.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        self._stops[context.request_id] = stop = threading.Event()
        try:
            outcome = await asyncio.wrap_future(self._broker.submit(params.name, params.arguments or {}, stop))
        finally:
            # In the newest protocol, a client cancels by hanging up.
            stop.set()
            self._stops.pop(context.request_id, None)
        return types.CallToolResult(content=[types.TextContent(text=outcome.text)], is_error=outcome.failed)

    def _heed_cancellation(self, body: bytes) -> None:
        """The older protocols' way. With no sessions the SDK ignores it, but this server has only one client."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if b"cancelled" in body and (message := json.loads(body))["method"] == "notifications/cancelled":
                self._stops[message["params"]["requestId"]].set()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        # The specification asks for this of every server. Only a web page sends one, and none has business here.
        if "origin" in request.headers:
            return web.Response(status=403, text="The broker serves no web page.")
        given = request.headers.get("authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._authorization):
            return web.Response(status=401, text="This is not the run's token.")
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        manager = StreamableHTTPSessionManager(
            self._server, json_response=True, stateless=True, max_request_body_size=_LARGEST_REQUEST
        )
        body = await request.clone(client_max_size=_LARGEST_REQUEST).read()
        self._heed_cancellation(body)
        exchange = _Exchange(request, body)
        async with manager.run():
            await manager.handle_request(exchange.scope, exchange.receive, exchange.send)
        return exchange.response()


class _Exchange:
    """One aiohttp request and its response, in the ASGI terms that the SDK speaks."""

    def __init__(self, request: web.BaseRequest, body: bytes) -> None:
        headers = [(name.lower(), value) for name, value in request.raw_headers]
        self.scope = {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}
        self._incoming: asyncio.Queue[Message] = asyncio.Queue()
        self._incoming.put_nowait({"type": "http.request", "body": body})
        self._sent: list[Message] = []

    async def receive(self) -> Message:
        return await self._incoming.get()

    async def send(self, message: Message) -> None:
        self._sent.append(message)

    def response(self) -> web.Response:
        start, *parts = self._sent
        headers = [(name.decode(), value.decode()) for name, value in start["headers"]]
        return web.Response(status=start["status"], headers=headers, body=b"".join(p.get("body", b"") for p in parts))
