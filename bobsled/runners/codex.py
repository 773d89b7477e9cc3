"""The Codex CLI, through `codex exec`."""

import glob
import json
import re
from collections.abc import Iterator
from urllib.parse import urljoin

from bobsled.contracts.attempts import AgentRequest
from bobsled.environments.files import link, write_whole
from bobsled.runners.adapter import BROKER, Adapter, Event, Json, Launch, Stage, unknown
from bobsled.runners.answers import strict_schema
from bobsled.runners.clis import CLIS
from bobsled.runners.resets import latest
from bobsled.runners.tail import Tail
from bobsled.runners.traffic import Upstream
from bobsled.runners.usage import usage_of

_DEFAULT_URL = "https://api.openai.com/v1"
_TOKEN_VARIABLE = "BOBSLED_RELAY_TOKEN"
_ALWAYS = ("exec", "--json", "--strict-config", "--ignore-rules", "--skip-git-repo-check")
_NEVER = (
    *("unbounded_connection_retries", "goals", "enable_request_compression"),
    # These would bring in tools or code from the account, or reach the network from the provider's side.
    *("apps", "plugins", "hooks", "tool_suggest", "image_generation", "browser_use", "computer_use"),
)
_OWN_TOOLS = ("shell_tool", "shell_snapshot", "view_image")
# No project is trusted here, so a repository's .codex folder is ignored.
_SETTINGS = """\
approval_policy = "never"
web_search = "disabled"
project_doc_max_bytes = 0
allow_login_shell = false
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
analytics.enabled = false
feedback.enabled = false
agents.enabled = false
skills.include_instructions = false
projects.{workspace}.trust_level = "untrusted"
shell_environment_policy = {{inherit = "all", ignore_default_excludes = true, exclude = ["{token_variable}"]}}
"""
_STAND_IN = """\
openai_base_url = {url}
chatgpt_base_url = {account_url}
"""
_RELAY = """\
model_provider = "bobsled"

[model_providers.bobsled]
name = "Bobsled's relay"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "{token_variable}"
request_max_retries = 1
stream_max_retries = 2
"""
_BROKER = """
[mcp_servers.{name}]
url = "{url}"
http_headers.Authorization = "Bearer {token}"
required = true
default_tools_approval_mode = "approve"
tool_timeout_sec = {seconds}
"""


class CodexAdapter(Adapter):
    usage_is_cumulative = True

    def __init__(self, request: AgentRequest, program: str, key: str) -> None:
        super().__init__(request, program, key)
        self._stage: Stage | None = None
        self._rollout: Tail | None = None

    def upstream(self) -> Upstream | None:
        if self.request.runner.uses_login:
            return None
        base_url = self.request.runner.base_url or _DEFAULT_URL
        return Upstream.openai(base_url, ("/responses", "/responses/compact"), self.key, self.request.model)

    def launch(self, stage: Stage) -> Launch:
        self._stage = stage
        request, state = self.request, stage.execution.seen(stage.state)
        write_whole(stage.state.source / "config.toml", self._settings(stage))
        write_whole(stage.state.source / "answer.json", json.dumps(strict_schema(request.output)))
        disabled = (*_NEVER, *(_OWN_TOOLS if self.is_toolless else ()))
        argv = (
            *(self.program, *_ALWAYS, *(f"--disable={feature}" for feature in disabled)),
            *("--model", request.model, "--sandbox", self._own_sandbox(stage)),
            *("--output-schema", f"{state}/answer.json"),
            *(("resume", request.session_id) if request.session_id else ()),
            "-",
        )
        if not stage.login:
            return Launch(argv, {"CODEX_HOME": state, _TOKEN_VARIABLE: stage.relay_token}, stage.prompt, (stage.state,))
        # Codex writes a renewed token through the link, and looks for nothing else in that folder.
        name = CLIS["codex"].sign_in_file
        link(stage.state.source / name, f"{stage.execution.seen(stage.login)}/{name}")
        return Launch(argv, {"CODEX_HOME": state}, stage.prompt, (stage.state, stage.login))

    def _settings(self, stage: Stage) -> str:
        text = _SETTINGS.format(token_variable=_TOKEN_VARIABLE, workspace=_quoted(stage.workspace))
        if not stage.login:
            text += _RELAY.format(url=stage.relay_url, token_variable=_TOKEN_VARIABLE)
        elif url := self.request.runner.base_url:
            text += _STAND_IN.format(url=_quoted(url), account_url=_quoted(urljoin(url, "/backend-api")))
        if broker := stage.broker:
            text += _BROKER.format(name=BROKER, url=broker.url, token=broker.token, seconds=self.broker_seconds)
        return text

    def _own_sandbox(self, stage: Stage) -> str:
        # Its patch tool cannot be taken away, but in this mode every patch is rejected.
        if self.is_toolless:
            return "read-only"
        # Inside Bobsled's, Codex's own would cut off the private home, the loopback and `allow_hosts`. And where
        # namespaces cannot nest, it fails every command yet exits 0.
        if stage.execution.isolates:
            return "danger-full-access"
        return "read-only" if self.request.profile == "read_only" else "workspace-write"

    def poll(self) -> None:
        """On a login, only the session's file has tokens before the turn ends, and the exact time of a reset."""
        stage, reading = self._stage, self.reading
        if not (stage and stage.login and reading.session_id):
            return
        pattern = f"sessions/*/*/*/rollout-*-{glob.escape(reading.session_id)}.jsonl"
        self._rollout = self._rollout or Tail(stage.state.source, pattern, b'"token_count"')
        for record in self._rollout.new_records():
            match record:
                case {"payload": {"type": "token_count", "info": {"total_token_usage": total}}}:
                    reading.usage = usage_of(total)
            match record:
                case {"payload": {"type": "token_count", "rate_limits": dict(limits)}}:
                    reading.resets_at = latest(map(_reset_if_spent, limits.values()))

    def read_complaint(self, stderr: bytes) -> None:
        if b"required MCP servers failed" in stderr:
            self.reading.broker_problem = f"the CLI could not connect to its MCP server `{BROKER}`"

    def read(self, event: Json) -> Iterator[Event]:
        reading = self.reading
        match event["type"]:
            case "thread.started":
                reading.saw_session(event["thread_id"])
                yield Event("lifecycle", "The session began.")
            case "item.started" if event["item"]["type"] == "command_execution":
                yield Event("command", str(event["item"]["command"]))
            case "item.completed":
                yield from self._read_item(event["item"])
            case "error":
                yield Event("error", str(event["message"]))
            case "turn.completed":
                reading.finished, reading.usage = True, usage_of(event.get("usage"))
                yield Event("lifecycle", "The session ended.")
            case "turn.failed":
                message = str(event["error"]["message"])
                status = re.search(r"\bstatus:? (\d{3})\b", message)
                reading.saw_error(message, int(status[1]) if status else None)
                reading.finished = True
            case "turn.started":
                reading.under_way = True
            case "item.started" | "item.updated":
                pass
            case _:
                yield unknown(event)

    def _read_item(self, item: Json) -> Iterator[Event]:
        match item["type"]:
            case "agent_message":
                self.reading.last_message = str(item["text"])
                yield Event("text", self.reading.last_message)
            case "reasoning":
                yield Event("text", str(item["text"]), {"reasoning": True})
            case "command_execution":
                if item.get("status") == "declined":
                    self.reading.denials.append(str(item["command"]))
                data = {"exit_code": item.get("exit_code"), "output": item.get("aggregated_output")}
                yield Event("tool", f"The command ended with status {item.get('exit_code')}.", data)
            case "file_change" if item.get("status") in ("failed", "declined"):
                yield Event("error", f"A patch was not applied: {', '.join(c['path'] for c in item['changes'])}")
            case "file_change":
                for change in item["changes"]:
                    yield Event("file", f"{change['kind']} {change['path']}", {"path": change["path"]})
            case "mcp_tool_call":
                failed = item.get("status") != "completed"
                data = {"failed": failed, "output": item.get("error") or item.get("result")}
                yield Event("tool", "The tool call failed." if failed else "The tool call ended.", data)
            case "error":
                # The one place where Codex names a model that it did not ask for.
                if rerouted := re.match(r"model rerouted: \S+ -> (\S+)", str(item["message"])):
                    self.reading.saw_model(rerouted[1])
                yield Event("error", str(item["message"]))
            case _:
                yield unknown(item)


def _reset_if_spent(window: object) -> object:
    match window:
        case {"used_percent": int(used) | float(used), "resets_at": resets_at} if used >= 100:
            return resets_at
    return None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
