"""The Codex CLI, through `codex exec`."""

import json
import re
from collections.abc import Iterator

from bobsled.environments.files import write_whole
from bobsled.runners.adapter import Adapter, Event, Json, Launch, Stage, unknown
from bobsled.runners.answers import strict_schema
from bobsled.runners.traffic import Upstream, usage_of

_DEFAULT_URL = "https://api.openai.com/v1"
_TOKEN_VARIABLE = "BOBSLED_RELAY_TOKEN"
_ALWAYS = (
    *("exec", "--json", "--strict-config", "--ignore-rules", "--skip-git-repo-check"),
    *("--disable", "unbounded_connection_retries", "--disable", "goals"),
)
# No project is trusted here, so a repository's .codex folder is ignored.
_SETTINGS = """\
model_provider = "bobsled"
approval_policy = "never"
web_search = "disabled"
project_doc_max_bytes = 0
allow_login_shell = false
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
agents.enabled = false
skills.include_instructions = false
projects.{workspace}.trust_level = "untrusted"

[shell_environment_policy]
inherit = "all"
ignore_default_excludes = true
exclude = ["{token_variable}"]

[model_providers.bobsled]
name = "Bobsled's relay"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "{token_variable}"
request_max_retries = 1
stream_max_retries = 2
"""


class CodexAdapter(Adapter):
    usage_is_cumulative = True

    def upstream(self) -> Upstream:
        base = (self.request.runner.base_url or _DEFAULT_URL).rstrip("/")
        routes = {f"/v1{path}": base + path for path in ("/responses", "/responses/compact")}
        return Upstream(routes, {"Authorization": f"Bearer {self.key}"}, lambda model: model == self.request.model)

    def launch(self, stage: Stage) -> Launch:
        request, state = self.request, stage.execution.seen(stage.state)
        workspace = json.dumps(stage.workspace, ensure_ascii=False)
        settings = _SETTINGS.format(url=stage.relay_url, token_variable=_TOKEN_VARIABLE, workspace=workspace)
        write_whole(stage.state.source / "config.toml", settings)
        write_whole(stage.state.source / "answer.json", json.dumps(strict_schema(request.output)))
        argv = (
            *(self.program, *_ALWAYS, "--model", request.model, "--sandbox", self._own_sandbox(stage)),
            *("--output-schema", f"{state}/answer.json"),
            *(("resume", request.session_id) if request.session_id else ()),
            "-",
        )
        return Launch(argv, {"CODEX_HOME": state, _TOKEN_VARIABLE: stage.relay_token}, stage.prompt, (stage.state,))

    def _own_sandbox(self, stage: Stage) -> str:
        # Inside Bobsled's, Codex's own would cut off the private home, the loopback and `allow_hosts`. And where
        # namespaces cannot nest, it fails every command yet exits 0.
        if stage.execution.isolates:
            return "danger-full-access"
        return "read-only" if self.request.profile == "read_only" else "workspace-write"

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
                yield Event("usage", "The session ended.", reading.usage.model_dump())
            case "turn.failed":
                message = str(event["error"]["message"])
                status = re.search(r"\bstatus:? (\d{3})\b", message)
                reading.saw_error(message, int(status[1]) if status else None)
                reading.finished = True
            case "turn.started" | "item.started" | "item.updated":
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
            case "file_change":
                for change in item["changes"]:
                    yield Event("file", f"{change['kind']} {change['path']}", {"path": change["path"]})
            case "error":
                yield Event("error", str(item["message"]))
            case _:
                yield unknown(item)
