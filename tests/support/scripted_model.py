"""A model server for the real CLIs. A script says what to do, and becomes the tool calls of whichever CLI asks.

with ScriptedModel() as model:
    model.script("gpt-5.5", Edit("a.py", "old", "new"), Run("make test"), Answer({"summary": "Fixed."}))
    config = {"runners": {"codex": model.runner("codex")}}  # and set KEY_VARIABLE to KEY
"""

import json
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from bobsled.environments.sandbox import ROOT
from tests.support import model_wires
from tests.support.clis import pinned_cli
from tests.support.model_wires import Call, Reply

KEY_VARIABLE, KEY = "SCRIPTED_MODEL_KEY", "dummy-provider-key-5c1e"


@dataclass(frozen=True)
class Run:
    command: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Write:
    """Creates a file."""

    path: str
    content: str


@dataclass(frozen=True)
class Edit:
    """Replaces whole lines, which must occur once, with the CLI's own editing tool."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Answer:
    """The structured final output."""

    output: dict[str, Any]


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Fail:
    """An HTTP error, for this request and all later ones."""

    status: int
    message: str = "The scripted model says no."


Step = Run | Read | Write | Edit | Answer | Say | Fail | Call


def edits_of(patch: str) -> list[Step]:
    """The steps that apply a unified diff with `a/` and `b/` prefixes. It may add and change files."""
    steps: list[Step] = []
    lines = iter(patch.splitlines())
    source = path = ""
    for line in lines:
        if line.startswith("--- "):
            source, path = line[4:].split("\t")[0], next(lines)[4:].split("\t")[0].removeprefix("b/")
        elif line.startswith("@@ "):
            sizes = [int(span.partition(",")[2] or 1) for span in line.split()[1:3]]
            old: list[str] = []
            new: list[str] = []
            while [len(old), len(new)] != sizes:
                row = next(lines) or " "
                old += [row[1:]] if row[0] in " -" else []
                new += [row[1:]] if row[0] in " +" else []
            before, after = "\n".join(old), "\n".join(new)
            steps.append(Write(path, after + "\n") if source == "/dev/null" else Edit(path, before, after))
    return steps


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


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.workspace = f"{ROOT}/workspace"
        self.pause_seconds = 0.0
        """Between the events of a reply."""
        self._scripts: defaultdict[str, deque[tuple[Step, str | None]]] = defaultdict(deque)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"model": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def script(self, model: str, *steps: Step, served_as: str | None = None) -> None:
        """Queue steps for requests that name `model`, behind any already queued. A run ends at an `Answer`."""
        with self._lock:
            self._scripts[model].extend((step, served_as) for step in steps)

    def runner(self, cli: str) -> dict[str, str]:
        """The entry under `runners` that points a pinned CLI at this server."""
        base_url = self.url if cli == "claude" else f"{self.url}/v1"
        return {"kind": cli, "executable": pinned_cli(cli), "base_url": base_url, "credential_env": KEY_VARIABLE}

    def reply_to(self, request: Request) -> Fail | list[str]:
        asked = request.body["model"]
        with self._lock:
            self.requests.append(request)
            if KEY not in (request.headers.get("x-api-key"), request.headers.get("authorization", "")[7:]):
                return Fail(401, "That is not the scripted model's key.")
            if not (script := self._scripts[asked]):
                return Fail(400, f"The script for {asked} has no step left.")
            step, served_as = script[0]
            if isinstance(step, Fail):
                return step
            script.popleft()
            if request.path == "/v1/messages":
                if isinstance(step, Edit):
                    # Claude Code edits only what it has read.
                    arguments = {"file_path": f"{self.workspace}/{step.path}", "old_string": step.old}
                    script.appendleft((Call("Edit", arguments | {"new_string": step.new}), served_as))
                    step = Read(step.path)
                return model_wires.messages(_for_claude(step, self.workspace), served_as or asked)
        if request.path == "/v1/responses":
            return model_wires.responses(_for_codex(step, request), served_as or asked)
        return model_wires.chat_completions(_for_copilot(step, self.workspace), served_as or asked)


def _for_claude(step: Step, workspace: str) -> Reply:
    match step:
        case Run(command):
            return Call("Bash", {"command": command})
        case Read(path):
            return Call("Read", {"file_path": f"{workspace}/{path}"})
        case Write(path, content):
            return Call("Write", {"file_path": f"{workspace}/{path}", "content": content})
        case Answer(output):
            return Call("StructuredOutput", output)
    return _as_it_is(step)


def _for_codex(step: Step, request: Request) -> Reply:
    match step:
        case Run(command):
            call = Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})
        case Read(path):
            call = Call("exec_command", {"cmd": f"cat '{path}'"})
        case Write(path, content):
            call = _patch(f"*** Add File: {path}", *(f"+{line}" for line in content.splitlines()))
        case Edit(path, old, new):
            lines = (*(f"-{line}" for line in old.split("\n")), *(f"+{line}" for line in new.split("\n")))
            call = _patch(f"*** Update File: {path}", "@@", *lines)
        case _:
            return _as_it_is(step)
    # Most of Codex's models reach their tools through JavaScript.
    direct = "exec_command" in request.tools
    return call if direct else Call("exec", f"text(await tools.{call.tool}({json.dumps(call.arguments)}))")


def _patch(*lines: str) -> Call:
    return Call("apply_patch", "\n".join(("*** Begin Patch", *lines, "*** End Patch", "")))


def _for_copilot(step: Step, workspace: str) -> Reply:
    match step:
        case Run(command):
            return Call("bash", {"command": command, "description": "A scripted command"})
        case Read(path):
            return Call("view", {"path": f"{workspace}/{path}"})
        case Write(path, content):
            return Call("create", {"path": f"{workspace}/{path}", "file_text": content})
        case Edit(path, old, new):
            return Call("edit", {"path": f"{workspace}/{path}", "old_str": old, "new_str": new})
    return _as_it_is(step)


def _as_it_is(step: Step) -> Reply:
    if isinstance(step, Call):
        return step
    assert isinstance(step, Answer | Say)
    return json.dumps(step.output) if isinstance(step, Answer) else step.text


class _Handler(BaseHTTPRequestHandler):
    model: ScriptedModel

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.model.reply_to(Request(self.path.partition("?")[0], headers, body))
        if isinstance(reply, Fail):
            self.send_response(reply.status)
            # So that the CLIs give up soon.
            self.send_header("x-should-retry", "false")
            self.send_header("retry-after", "0")
            self.send_header("Content-Type", "application/json")
            parts = [json.dumps({"type": "error", "error": {"type": "error", "message": reply.message}})]
        else:
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            parts = reply
        self.end_headers()
        for part in parts:
            self.wfile.write(part.encode())
            time.sleep(self.model.pause_seconds)

    def log_message(self, format: str, *args: Any) -> None:
        """Quiet."""
