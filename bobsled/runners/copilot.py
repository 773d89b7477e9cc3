"""The GitHub Copilot CLI, on a GitHub login or with the user's own provider and key."""

import json
import os
import re
import threading
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bobsled.contracts.attempts import AgentRequest
from bobsled.contracts.base import digest, digest_bytes
from bobsled.environments.execution import Command, Share
from bobsled.environments.files import link, remove, write_whole
from bobsled.environments.supervision import Watch
from bobsled.errors import Refusal
from bobsled.runners.adapter import BROKER, Adapter, Event, Json, Launch, Stage, unknown
from bobsled.runners.answers import open_schema
from bobsled.runners.clis import CLIS
from bobsled.runners.probe import identity_of
from bobsled.runners.tail import Tail
from bobsled.runners.traffic import Upstream
from bobsled.runners.usage import summed, usage_of

# Without --trust-folder, no hook or MCP server of the repository loads.
_ALWAYS = (
    *("--output-format", "json", "--no-auto-update", "--disable-client-telemetry"),
    *("--disable-builtin-mcps", "--no-custom-instructions", "--no-ask-user"),
)
_READERS = ("view", "grep", "rg", "glob")
_WRITERS = ("create", "edit", "apply_patch", "bash", "read_bash", "stop_bash", "list_bash")
# The sandbox and the egress proxy decide these; the CLI's own guess would deny a command for naming /usr.
_LEFT_TO_THE_SANDBOX = ("--allow-all-paths", "--allow-all-urls")
_OFFLINE = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_ALLOW_ALL": "false"}
_CACHE_VARIABLE = "COPILOT_PKG_CACHE_HOME"
_ANSWER = "\n\nYour final message must be one JSON object and nothing else, valid for this JSON Schema:\n{schema}\n"
_FRAGMENT = re.compile(rb'\{"type": ?"(assistant\.\w+_delta|tool\.shell_output|tool\.execution_partial_result)"')
_BOOKKEEPING = ("session.", "model.", "assistant.", "user.", "system.")
_SPANS, _SPANS_VARIABLE = "spans.jsonl", "COPILOT_OTEL_FILE_EXPORTER_PATH"
_COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read.input_tokens",
    "cache_write_tokens": "cache_creation.input_tokens",
}
_UNPACK_SECONDS = 120
_unpacking = threading.Lock()


class CopilotAdapter(Adapter):
    def __init__(self, request: AgentRequest, program: str, key: str) -> None:
        super().__init__(request, program, key)
        # The CLI names its session only in its last event, which an interrupted run never prints.
        self._session_id = request.session_id or str(uuid.uuid4())
        self._calls: dict[str, str] = {}
        self._has_broker = False
        self._own_copy: Path | None = None
        self._spans: Tail | None = None

    def upstream(self) -> Upstream | None:
        if self.request.runner.uses_login:
            return None
        assert self.request.runner.base_url
        paths = ("/chat/completions", "/responses")
        return Upstream.openai(self.request.runner.base_url, paths, self.key, self.request.model)

    def launch(self, stage: Stage) -> Launch:
        request, execution, state = self.request, stage.execution, stage.execution.seen(stage.state)
        argv = (
            *(self.program, *_ALWAYS, "--model", request.model, *self._tools(stage)),
            # This continues the session if it was saved. `--resume` fails on one that was stopped before then.
            f"--session-id={self._session_id}",
        )
        unpacked = self._unpacked(stage)
        env = {"COPILOT_HOME": state, _CACHE_VARIABLE: execution.seen(unpacked), **_OFFLINE}
        if self.is_toolless:
            # It moves a longer result to a file, which the agent would have no tool to read.
            env["COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES"] = "200000"
        prompt = stage.prompt + _ANSWER.format(schema=json.dumps(open_schema(request.output)))
        if not stage.login:
            env |= {"COPILOT_PROVIDER_BASE_URL": f"{stage.relay_url}/v1", "COPILOT_PROVIDER_API_KEY": stage.relay_token}
            return Launch(argv, env, prompt, (stage.state, unpacked))
        # The file with the token can hold settings too, so it is read-only; this token is never renewed.
        name = CLIS["copilot"].sign_in_file
        sign_in, self._own_copy = replace(stage.login, writable=False), stage.state.source / name
        link(self._own_copy, f"{execution.seen(sign_in)}/{name}")
        # Its output has no token counts. The spans that it can write to a file do.
        remove(stage.state.source / _SPANS)
        self._spans = Tail(stage.state.source, _SPANS, b'"gen_ai.usage.')
        env |= {"COPILOT_OFFLINE": "false", "COPILOT_DISABLE_KEYTAR": "1", _SPANS_VARIABLE: f"{state}/{_SPANS}"}
        return Launch((*argv, "--no-remote", "--no-remote-export"), env, prompt, (stage.state, sign_in, unpacked))

    def _tools(self, stage: Stage) -> list[str]:
        builds = self.request.profile == "isolated"
        tools = [] if self.is_toolless else [*_READERS, *(_WRITERS if builds else ())]
        flags = [f"--{'allow' if builds else 'deny'}-tool={kind}" for kind in ("write", "shell")]
        if builds and stage.execution.isolates:
            flags += _LEFT_TO_THE_SANDBOX
        if stage.broker:
            self._has_broker = True
            servers = stage.broker.as_mcp_config(tools=["*"], timeout=self.broker_seconds * 1000)
            write_whole(stage.state.source / "broker.json", servers)
            tools += [f"{BROKER}-{tool}" for tool in stage.broker.tools]
            flags += [
                f"--allow-tool={BROKER}",
                f"--additional-mcp-config=@{stage.execution.seen(stage.state)}/broker.json",
            ]
        return [f"--available-tools={','.join(tools)}", *flags]

    def tidy(self) -> None:
        # To note anything in that file, Copilot puts a copy of its own in place of the link.
        if self._own_copy:
            remove(self._own_copy)

    def poll(self) -> None:
        for record in self._spans.new_records() if self._spans else ():
            match record:
                case {"type": "span", "attributes": {"gen_ai.operation.name": "chat", **attributes}}:
                    counts = {ours: attributes.get(f"gen_ai.usage.{theirs}") for ours, theirs in _COUNTS.items()}
                    self.reading.usage = summed((self.reading.usage, usage_of(counts)))

    def _unpacked(self, stage: Stage) -> Share:
        """The 235 MB that each version of the CLI unpacks once. It is code, so runs see it read-only."""
        folder = stage.cache / f"copilot-{digest_bytes(os.fsencode(self.program))[:16]}"
        image = self.request.site.environment.image
        done = folder / f"unpacked-{digest(ascii((identity_of(self.program), image)))[:16]}"
        if not done.exists():
            self._unpack(stage, folder)
            # npm replaces the file at each upgrade. Behind a shim, or in an image, the version can change unseen.
            is_npms = "node_modules" in Path(self.program).resolve().parts
            if is_npms and not image and not stage.cancel.is_set():
                done.touch()
        return Share("copilot", folder)

    def _unpack(self, stage: Stage, folder: Path) -> None:
        """No repository is in reach meanwhile."""
        folder.mkdir(parents=True, exist_ok=True)
        writable, said = Share("copilot", folder, writable=True), bytearray()
        place = stage.execution.seen(writable)
        env = {"PATH": self.request.site.path, "HOME": place, _CACHE_VARIABLE: place, **_OFFLINE}
        command = Command((self.program, "--version"), env, place, (writable,))
        with _unpacking:
            ended = stage.execution.run(command, Watch(stage.cancel, _UNPACK_SECONDS, said.extend))
        if ended.code != 0 and not stage.cancel.is_set():
            problem = said[-600:].decode(errors="replace").strip() or "no output"
            raise Refusal("environment", f"{self.program} could not unpack itself ({problem}). Reinstall it.")

    def is_fragment(self, line: bytes) -> bool:
        return _FRAGMENT.match(line) is not None

    def read(self, event: Json) -> Iterator[Event]:
        reading, data = self.reading, event["data"] if isinstance(event.get("data"), dict) else {}
        match event["type"]:
            case "user.message":
                reading.under_way = True
                reading.saw_session(self._session_id)
                yield Event("lifecycle", "The session began.")
            case "assistant.message" if data["content"]:
                # `data.model` only repeats the request.
                reading.last_message = str(data["content"])
                yield Event("text", reading.last_message)
            case "session.mcp_servers_loaded":
                reading.saw_servers(data["servers"], self._has_broker)
            case "session.warning":
                yield Event("lifecycle", str(data.get("message")))
            case "tool.execution_start":
                call = self._read_call(data)
                if not data["toolName"].startswith(f"{BROKER}-"):
                    yield call
            case "tool.execution_complete":
                yield from self._read_outcome(data)
            case "model.call_failure":
                yield Event(
                    "error", f"A model call failed: {data.get('errorMessage')}", {"status": data.get("statusCode")}
                )
            case "session.error":
                reading.saw_error(f"{data.get('errorType')}: {data.get('message')}", data.get("statusCode"))
                yield Event("error", str(data.get("message")))
            case "result":
                reading.finished = True
                reading.saw_session(event.get("sessionId"))
                if event.get("exitCode") and reading.error is None:
                    reading.saw_error(f"exit status {event['exitCode']}")
                yield Event("lifecycle", "The session ended.")
            case kind if not kind.startswith(_BOOKKEEPING):
                yield unknown(event)

    def _read_call(self, data: Json) -> Event:
        name, given = data["toolName"], data.get("arguments")
        given = given if isinstance(given, dict) else {"input": given}
        is_command = name == "bash"
        text = (
            str(given["command"]) if is_command else f"{name} {given.get('path') or given.get('pattern') or ''}".strip()
        )
        self._calls[data["toolCallId"]] = text
        return Event("command", text) if is_command else Event("tool", text, given)

    def _read_outcome(self, data: Json) -> Iterator[Event]:
        call = self._calls.pop(data["toolCallId"], "a tool call")
        for edit in data.get("fileEdits") or ():
            yield Event("file", f"{edit['kind']} {edit['path']}", {"path": edit["path"]})
        if error := data.get("error"):
            if denied := error.get("code") == "denied":
                self.reading.denials.append(call)
            yield Event("error", f"{call}: {error.get('message')}", {"denied": denied})
        elif shell := data.get("shellExecution"):
            details = {"exit_code": shell.get("exitCode"), "output": data["result"].get("content")}
            yield Event("tool", f"The command ended with status {shell.get('exitCode')}.", details)
