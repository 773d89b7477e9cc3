"""Decides what a runner's process is given: its files, its network, the relay and the broker."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bobsled.attempts.brokering import open_broker
from bobsled.attempts.network import confined_to
from bobsled.attempts.runtime import Context
from bobsled.attempts.transcript import Transcript
from bobsled.attempts.workbench import Workbench, bare_variables
from bobsled.broker.endpoint import Endpoint, load_server
from bobsled.contracts.attempts import AgentRequest
from bobsled.environments.execution import Command, Share
from bobsled.environments.files import reclaim
from bobsled.environments.logs import Log
from bobsled.environments.loop import Service
from bobsled.environments.outbound import proxy_settings
from bobsled.environments.redaction import Redactor
from bobsled.errors import Refusal
from bobsled.runners.adapter import Adapter, BrokerAccess, Event, Stage
from bobsled.runners.logins import Login
from bobsled.runners.traffic import Traffic

BROKERED_NOTICE = "The repository is reached only through the tools of the MCP server named bobsled"
_BROKERED = (
    f"\n\n## Tools\n\n{BROKERED_NOTICE}: {{tools}}. Give them paths from the repository's root. "
    "Your own working folder is empty, and your other tools cannot see or change the repository.\n"
)


@dataclass(frozen=True)
class Staging:
    request: AgentRequest
    context: Context
    bench: Workbench
    transcript: Transcript
    log: Log

    @cached_property
    def redactor(self) -> Redactor:
        return self.context.runtime.redactor(self.context.secrets)

    @property
    def login(self) -> Login | None:
        request = self.request
        return (
            Login(request.runner_name, request.runner, Path(request.site.data_home))
            if request.runner.uses_login
            else None
        )

    def note(self, message: str) -> None:
        self.log.note(message)
        self.transcript.add(Event("error", message))

    def open_endpoint(self, on_fault: Callable[[str], None]) -> Endpoint | None:
        """`on_fault` is told when the environment cannot run one of the broker's commands."""
        if self.request.profile == "read_only" and not self.login:
            return None
        # A CLI connects as it starts, and would give up on a slow server. Most `command` runners never connect.
        if self.request.runner.kind != "command" or self.request.profile == "brokered":
            try:
                load_server()
            except ImportError as error:
                raise Refusal("environment", f"The broker cannot start: {error}. Reinstall Bobsled.") from error
        return Endpoint(open_broker(self.request, self.context, self.bench, self.transcript, self.log, on_fault))

    def command(
        self,
        adapter: Adapter,
        prompt: str,
        endpoint: Endpoint | None,
        traffic: Traffic,
        excess: Callable[[], str | None],
    ) -> Command:
        stage, execution = self._stage(adapter, prompt), self.bench.execution
        services: dict[int, Service] = {}
        if upstream := adapter.upstream():
            # Importing aiohttp takes longer than a whole run of a `command` runner, which never needs it.
            from bobsled.runners.relay import Relay

            port = execution.reserve_port()
            services[port] = relay = Relay(upstream, traffic, self.redactor, self.note, excess)
            stage = replace(stage, relay_url=f"http://127.0.0.1:{port}", relay_token=relay.token)
        if endpoint:
            services[port := execution.reserve_port()] = endpoint
            access = BrokerAccess(f"http://127.0.0.1:{port}/mcp", endpoint.token, tuple(endpoint.broker.tools))
            notice = _BROKERED.format(tools=", ".join(access.tools)) if adapter.is_toolless else ""
            stage = replace(stage, broker=access, prompt=prompt + notice)
        launch = adapter.launch(stage)
        command = self._apart(launch.argv) if adapter.is_toolless else self._in_workspace(launch.argv)
        return replace(
            command,
            env={**command.env, **launch.env},
            stdin=launch.stdin.encode(errors="replace"),
            shares=(*command.shares, *launch.shares),
            services={**command.services, **services},
        )

    def _stage(self, adapter: Adapter, prompt: str) -> Stage:
        folder, execution, login = self.bench.folder, self.bench.execution, self.login
        # An agent with a shell can write to the usual folder, so a CLI on a login never takes settings from there.
        state = Share("runner", folder.login_state if login else folder.runner_state, writable=True)
        reclaim(state.source)
        workspace = execution.seen(self._empty) if adapter.is_toolless else self.bench.seen_at
        cache = Path(self.request.site.data_home, "cache")
        sign_in = Share("login", login.folder, writable=True) if login else None
        return Stage(execution, workspace, state, cache, self.context.cancel, prompt, sign_in)

    @property
    def _empty(self) -> Share:
        return Share("workspace", self.bench.folder.empty)

    def _in_workspace(self, argv: tuple[str, ...]) -> Command:
        command, workspace = self.bench.command(argv, self.note), self.bench.workspace
        if self.request.profile == "isolated":
            return command
        # Only an agent with a shell of its own runs tests here. The broker's commands bring their own resources.
        command = replace(command, with_resources=False)
        if self.request.profile == "read_only":
            return command
        shares = (replace(share, writable=False) if share == workspace else share for share in command.shares)
        return replace(command, shares=tuple(shares))

    def _apart(self, argv: tuple[str, ...]) -> Command:
        """Without the workspace or its home: a CLI may run git, and git runs what either one's settings name."""
        execution, login = self.bench.execution, self.login
        home = Share("home", self.bench.folder.runner_home, writable=True)
        for share in (home, self._empty):
            share.source.mkdir(exist_ok=True)
        env = {**({} if login else self.context.env), **bare_variables(self.request.site.path)}
        env |= {"HOME": execution.seen(home), "TZ": "UTC"}
        if login and not execution.isolates:
            env |= proxy_settings()
        command = Command(argv, env, execution.seen(self._empty), (self._empty, home))
        return confined_to(login.hosts if login else (), command, execution, self.log.note)
