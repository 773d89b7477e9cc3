"""Chooses a request's adapter."""

from collections.abc import Mapping

from bobsled.contracts.attempts import AgentRequest
from bobsled.contracts.names import RunnerKind
from bobsled.errors import Refusal
from bobsled.runners.adapter import Adapter
from bobsled.runners.claude import ClaudeAdapter
from bobsled.runners.codex import CodexAdapter
from bobsled.runners.command import CommandAdapter
from bobsled.runners.copilot import CopilotAdapter
from bobsled.runners.probe import locate, require_credential

_ADAPTERS: dict[RunnerKind, type[Adapter]] = {
    "claude": ClaudeAdapter,
    "codex": CodexAdapter,
    "copilot": CopilotAdapter,
    "command": CommandAdapter,
}


def adapter_for(request: AgentRequest, secrets: Mapping[str, str]) -> Adapter:
    """Raises Refusal if the runner's program, key or profile cannot be had."""
    name, runner = request.runner_name, request.runner
    if request.profile == "brokered":
        raise Refusal("environment", "`profile: brokered` is planned. Set `profile: isolated` in .bobsled/config.yaml.")
    program = locate(name, runner, request.site.path)
    if runner.kind != "command":
        require_credential(name, runner)
    key = secrets.get(runner.credential_env, "") if runner.credential_env else ""
    if runner.credential_env and not key.strip():
        raise Refusal("login", f"The runner {name} needs {runner.credential_env}. Set that variable, then resume.")
    return _ADAPTERS[runner.kind](request, program, key if runner.kind == "command" else key.strip())
