"""Chooses a request's adapter."""

from collections.abc import Mapping
from pathlib import Path

from bobsled.contracts.attempts import AgentRequest
from bobsled.contracts.names import RunnerKind
from bobsled.errors import Refusal
from bobsled.runners.adapter import Adapter
from bobsled.runners.claude import ClaudeAdapter
from bobsled.runners.codex import CodexAdapter
from bobsled.runners.command import CommandAdapter
from bobsled.runners.copilot import CopilotAdapter
from bobsled.runners.logins import Login
from bobsled.runners.probe import locate, require_provider

_ADAPTERS: dict[RunnerKind, type[Adapter]] = {
    "claude": ClaudeAdapter,
    "codex": CodexAdapter,
    "copilot": CopilotAdapter,
    "command": CommandAdapter,
}


def adapter_for(request: AgentRequest, secrets: Mapping[str, str]) -> Adapter:
    """Raises Refusal if the runner's program, key, sign-in or profile cannot be had."""
    name, runner = request.runner_name, request.runner
    program = locate(name, runner, request.site.path)
    require_provider(name, runner)
    if runner.uses_login:
        if request.profile == "isolated":
            remedy = f"Set `profile: brokered`, or give `runners.{name}` a `credential_env`."
            raise Refusal("environment", f"On a login, {name} must not have a shell of its own. {remedy}")
        Login(name, runner, Path(request.site.data_home)).require()
    key = secrets.get(runner.credential_env, "") if runner.credential_env else ""
    if runner.credential_env and not key.strip():
        raise Refusal("login", f"The runner {name} needs {runner.credential_env}. Set that variable, then resume.")
    return _ADAPTERS[runner.kind](request, program, key if runner.kind == "command" else key.strip())
