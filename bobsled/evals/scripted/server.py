"""The scripted model's server, on this machine's loopback."""

import json
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from bobsled.attempts.staging import BROKERED_NOTICE
from bobsled.contracts.names import RunnerKind
from bobsled.evals.scripted import wires
from bobsled.evals.scripted.dialects import reply_for
from bobsled.evals.scripted.steps import BreakOff, Edit, Fail, Own, Read, Stall, Step

KEY_VARIABLE, KEY = "SCRIPTED_MODEL_KEY", "dummy-provider-key-5c1e"
_REFERENCE = "bobsled-reference"
_WIRES = {"messages": wires.messages, "responses": wires.responses, "completions": wires.chat_completions}


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """Everything that the model was told, tools' results included, as JSON."""
        return json.dumps(self.body)

    @property
    def tools(self) -> set[str]:
        return {tool.get("function", tool).get("name") for tool in self.body.get("tools") or ()}

    @property
    def wire(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def kind(self) -> RunnerKind:
        if self.headers.get("user-agent") == _REFERENCE:
            return "command"
        return "claude" if self.wire == "messages" else "codex" if self.wire == "responses" else "copilot"

    @property
    def credential(self) -> str:
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")


class ScriptedModel:
    def __init__(self, handler: type["Handler"] | None = None) -> None:
        self.requests: list[Request] = []
        self.credentials = {KEY}
        self.pause_seconds = 0.0
        """Between the events of a reply."""
        self.cached_tokens = 0
        """How much of each reply's input it says came from a cache."""
        self.closed = threading.Event()
        self._scripts: defaultdict[str, deque[tuple[Step, str | None]]] = defaultdict(deque)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Bound", (handler or Handler,), {"model": self}))
        self.place = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.place}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, model: str, *steps: Step, served_as: str | None = None) -> None:
        """Queue steps for requests that name `model`, behind any already queued. A run ends at an `Answer`."""
        with self._lock:
            self._scripts[model].extend((step, served_as) for step in steps)

    def base_url(self, kind: str) -> str:
        return self.url if kind == "claude" else f"{self.url}/v1"

    def reply_to(self, request: Request) -> Fail | Stall | BreakOff | list[str]:
        asked, brokered = request.body["model"], BROKERED_NOTICE in request.text
        brokered = brokered or (request.kind == "command" and "bobsled-write" in request.tools)
        with self._lock:
            self.requests.append(request)
            # The reference runner is given no key: a `command` runner holds its own, where its shell can find it.
            if request.kind != "command" and request.credential not in self.credentials:
                return Fail(401, "That is not the scripted model's key.")
            if not (script := self._scripts[asked]):
                return Fail(400, f"The script for {asked} has no step left.")
            step, served_as = script[0]
            if isinstance(step, Fail) and step.once:
                script.popleft()
            if isinstance(step, Fail | Stall | BreakOff):
                return step
            script.popleft()
            if isinstance(step, Edit) and request.kind == "claude" and not brokered:
                # Claude Code edits only what it has read.
                script.appendleft((Own(step), served_as))
                step = Read(step.path)
        reply = reply_for(step, request.kind, brokered, request.tools)
        return _WIRES[request.wire](reply, served_as or asked, self.cached_tokens)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    model: ScriptedModel

    def handle(self) -> None:
        # A runner that is stopped hangs up at any moment.
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        # Told this, Codex gives up on WebSockets at once.
        self.answer(426 if self.headers.get("Upgrade") else 404, {})

    def do_POST(self) -> None:
        body, path = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.path.partition("?")[0]
        if path.rpartition("/")[2] not in _WIRES:
            self.answer(404, {})
            return
        request = Request(path, {name.lower(): value for name, value in self.headers.items()}, json.loads(body))
        match self.model.reply_to(request):
            case Fail() as fail:
                error = {"type": "error", "message": fail.message, **fail.details}
                # So that the CLIs give up, or try again, soon.
                headers = {"x-should-retry": str(fail.once).lower(), "retry-after": "0", **fail.headers}
                self.answer(fail.status, {"type": "error", "error": error}, headers)
            case Stall():
                self.model.closed.wait()
            case BreakOff():
                start = _WIRES[request.wire]("The reply was", request.body["model"], 0)[0]
                self._send(200, {"Content-Type": "text/event-stream", "Content-Length": "100000"}, [start, 'data: {"'])
            case list(parts):
                self._send(200, {"Content-Type": "text/event-stream"}, parts)

    def answer(self, status: int, body: object, headers: dict[str, str] | None = None) -> None:
        text = json.dumps(body)
        self._send(
            status, {"Content-Type": "application/json", "Content-Length": str(len(text)), **(headers or {})}, [text]
        )

    def _send(self, status: int, headers: dict[str, str], parts: list[str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        for part in parts:
            self.wfile.write(part.encode())
            self.model.closed.wait(self.model.pause_seconds)

    def log_message(self, format: str, *args: Any) -> None:
        """Quiet."""
