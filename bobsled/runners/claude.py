"""Claude Code, in print mode."""

import json
import re
from collections.abc import Iterator

from bobsled.contracts.attempts import AgentRequest, Usage
from bobsled.environments.files import write_whole
from bobsled.runners.adapter import BROKER, Adapter, Event, Json, Launch, Stage, objects_in, unknown
from bobsled.runners.answers import open_schema
from bobsled.runners.clis import CLIS
from bobsled.runners.resets import moment
from bobsled.runners.traffic import Upstream
from bobsled.runners.usage import summed, usage_of

_DEFAULT_URL = "https://api.anthropic.com"
# With these, no hook, MCP server, skill or instruction file of the repository loads.
_ALWAYS = ("-p", "--output-format", "stream-json", "--verbose", "--restricted", "--strict-mcp-config")
_READERS = "Read,Glob,Grep"
_ISOLATED = (
    *("--tools", f"{_READERS},Edit,Write,Bash", "--allowedTools", f"Bash,mcp__{BROKER}"),
    *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
)
_READ_ONLY = ("--tools", _READERS, "--permission-mode", "dontAsk")
_TOOLLESS = ("--tools", "", "--allowedTools", f"mcp__{BROKER}", "--permission-mode", "dontAsk")
_FRAGMENT = re.compile(rb'\{"type":"stream_event","event":\{"type":"(?!message_(start|delta)")')
_QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
)
_ALIASES_OF_ANY_MODEL = ("default", "best", "opusplan")


class ClaudeAdapter(Adapter):
    cost_is_cumulative = True

    def __init__(self, request: AgentRequest, program: str, key: str) -> None:
        super().__init__(request, program, key)
        self._has_broker = False
        self._earlier_replies = Usage()
        self._reply: Json = {}

    def upstream(self) -> Upstream | None:
        runner = self.request.runner
        if runner.uses_login:
            return None
        base = (runner.base_url or _DEFAULT_URL).rstrip("/")
        bearer = runner.credential_env == "ANTHROPIC_AUTH_TOKEN"
        credentials = {"Authorization": f"Bearer {self.key}"} if bearer else {"x-api-key": self.key}
        routes = {path: base + path for path in ("/v1/messages", "/v1/messages/count_tokens")}
        return Upstream(routes, credentials, self._admits)

    def _admits(self, model: str) -> bool:
        """The CLI expands an alias such as `sonnet`, and drops a suffix such as `[1m]`, before it calls."""
        routed = re.sub(r"\[\w+\]$", "", self.request.model)
        expanded = model.startswith("claude-") and (routed in _ALIASES_OF_ANY_MODEL or routed in model.split("-")[1:])
        return model in (routed, self.request.model) or expanded

    def launch(self, stage: Stage) -> Launch:
        request, state = self.request, stage.execution.seen(stage.state)
        argv = [
            *(self.program, *_ALWAYS, "--model", request.model),
            *(_TOOLLESS if self.is_toolless else _READ_ONLY if request.profile == "read_only" else _ISOLATED),
            *("--json-schema", json.dumps(open_schema(request.output))),
            *(("--resume", request.session_id) if request.session_id else ()),
        ]
        # The default of ten retries takes three minutes to report a spent quota.
        env = {"CLAUDE_CONFIG_DIR": state, "CLAUDE_CODE_MAX_RETRIES": "4", **dict.fromkeys(_QUIET, "1")}
        # Otherwise each `@path` in the prompt, which quotes diffs and other agents' words, brings in that file.
        env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        if stage.broker:
            self._has_broker = True
            servers = stage.broker.as_mcp_config(timeout=self.broker_seconds * 1000, alwaysLoad=True)
            write_whole(stage.state.source / "broker.json", servers)
            argv.append(f"--mcp-config={state}/broker.json")
        if not stage.login:
            env |= {"ANTHROPIC_BASE_URL": stage.relay_url, "ANTHROPIC_API_KEY": stage.relay_token}
            return Launch(tuple(argv), env, stage.prompt, (stage.state,))
        # That folder holds only the sign-in and the lock for renewing it. Settings and sessions stay the run's own.
        env[CLIS["claude"].sign_in_variable] = stage.execution.seen(stage.login)
        if request.runner.base_url:
            env["ANTHROPIC_BASE_URL"] = request.runner.base_url
        # With no relay, these are the only live count of output tokens.
        return Launch((*argv, "--include-partial-messages"), env, stage.prompt, (stage.state, stage.login))

    def is_fragment(self, line: bytes) -> bool:
        return _FRAGMENT.match(line) is not None

    def read(self, event: Json) -> Iterator[Event]:
        self.reading.saw_session(event.get("session_id"))
        match event["type"], event.get("subtype"):
            case "stream_event", _:
                self._read_progress(event["event"])
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                self.reading.resets_at = moment(limit.get("resetsAt")) if limit.get("status") == "rejected" else None
            case ("system", "status") | ("tool_progress", _):
                pass
            case "system", "compact_boundary":
                yield Event("lifecycle", "The conversation filled the model's context, and was summarized.")
            case "assistant", _:
                self.reading.saw_model(event["message"].get("model"))
                for block in event["message"]["content"]:
                    yield from self._read_block(block, failed=bool(event.get("error")))
            case "user", _:
                for block in event["message"]["content"]:
                    if block["type"] == "tool_result":
                        failed = bool(block.get("is_error"))
                        text = "The tool call failed." if failed else "The tool call ended."
                        yield Event("tool", text, {"failed": failed, "output": block.get("content")})
            case "result", _:
                yield self._read_result(event)
            case "system", "init":
                self.reading.saw_servers(event.get("mcp_servers") or [], self._has_broker)
                yield Event("lifecycle", "The session began.", {"version": event.get("claude_code_version")})
            case "system", "api_retry":
                yield Event(
                    "error", f"Retrying a model call: {event.get('error')}", {"status": event.get("error_status")}
                )
            case "system", "permission_denied":
                yield Event("error", f"Denied: {event.get('tool_name')}", {"denied": True})
            case _:
                yield unknown(event)

    def _read_progress(self, event: Json) -> None:
        if event["type"] == "message_start":
            self.reading.under_way = True
            self.reading.saw_model(event["message"].get("model"))
            self._earlier_replies, self._reply = self.reading.usage, dict(event["message"]["usage"])
        elif event["type"] == "message_delta":
            self._reply |= {name: count for name, count in event["usage"].items() if count is not None}
        self.reading.usage = summed((self._earlier_replies, usage_of(self._reply)))

    def _read_block(self, block: Json, failed: bool) -> Iterator[Event]:
        if block["type"] == "text":
            yield Event("error" if failed else "text", str(block["text"]))
        elif block["type"] == "tool_use":
            name, given = block["name"], block["input"]
            if name == "Bash":
                yield Event("command", str(given["command"]))
            elif name in ("Edit", "Write"):
                yield Event("file", f"{name} {given['file_path']}", {"path": given["file_path"]})
            elif not name.startswith(f"mcp__{BROKER}__"):
                yield Event("tool", f"{name} {given.get('file_path') or given.get('pattern') or ''}".strip(), given)

    def _read_result(self, event: Json) -> Event:
        reading = self.reading
        reading.finished = True
        # An API failure also has the subtype `success`.
        if event.get("is_error") or event.get("subtype", "success") != "success":
            reason = event.get("result") or event.get("errors") or event.get("subtype")
            reading.saw_error(reason, event.get("api_error_status"))
        if event.get("subtype") == "error_max_structured_output_retries":
            reading.error = None
        else:
            reading.answer, reading.last_message = event.get("structured_output"), str(event.get("result") or "")
        reading.usage = usage_of(event.get("usage"))
        denials = objects_in(event.get("permission_denials"))
        reading.denials = [f"{denial.get('tool_name')} {json.dumps(denial.get('tool_input'))}" for denial in denials]
        # For a model that it does not know, the CLI guesses a price.
        if all(model.get("costBasis") != "unknown" for model in objects_in(event.get("modelUsage"))):
            reading.saw_cost(event.get("total_cost_usd") or None)
        return Event("lifecycle", "The session ended.")
