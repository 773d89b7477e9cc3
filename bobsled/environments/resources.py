"""Test resources: an adapter for each kind, and the execution that has them up around a command.

They run inside the command's own environment, so they share its loopback, limits and confinement, and end with it.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from bobsled.contracts.environments import Environment, Resource
from bobsled.environments import provision
from bobsled.environments.execution import Command, Execution, Share
from bobsled.environments.files import remove
from bobsled.environments.hosts import HostPolicy, HostRule
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import Refusal

Argv = tuple[str, ...]
_REMEDY = "Correct it under `resources` in .bobsled/config.yaml, or supply what it needs."


@dataclass(frozen=True)
class Recipe:
    """What an adapter makes of a resource's settings."""

    command: Argv = ()
    env: Mapping[str, str] = field(default_factory=dict)
    notice: str = ""
    """For the log of every command that uses it."""


def _aws(resource: Resource) -> Recipe:
    port = str(resource.listens_on)
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": resource.region,
        "AWS_DEFAULT_REGION": resource.region,
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), "emulated"),
    }
    command = (*(resource.command or ("moto_server",)), "--host", "127.0.0.1", "--port", port)
    return Recipe(command, env, "AWS is emulated, by moto.")


ADAPTERS: dict[str, Callable[[Resource], Recipe]] = {
    "port": lambda resource: Recipe(),
    "service": lambda resource: Recipe(resource.command or ()),
    "aws": _aws,
}


def require_resources(environment: Environment, resources: Mapping[str, Resource]) -> None:
    for name in environment.test_resources:
        if name not in resources:
            known = f", or use one of: {', '.join(resources)}" if resources else ""
            raise Refusal("environment", f"There is no test resource named {name}. Add it under `resources`{known}.")
    hosts = (host for hosts in (environment.allow_hosts, *environment.stage_hosts.values()) for host in hosts)
    holders = dict.fromkeys(HostPolicy(tuple(map(HostRule.parse, hosts))).loopback_ports(), "an allowed host")
    for name, resource in environment.chosen(resources).items():
        if holder := holders.get(port := resource.listens_on):
            raise Refusal("environment", f"The test resource {name} and {holder} both use port {port}. Change one.")
        holders[port] = name


class Provisioned(Execution):
    def __init__(self, inner: Execution, resources: Mapping[str, Resource], folder: Path) -> None:
        """`folder` is for the resources' own files, and lasts for one command."""
        self.isolates, self.python = inner.isolates, inner.python
        self._inner = inner
        self._resources = resources
        self._recipes = {name: ADAPTERS[resource.kind](resource) for name, resource in resources.items()}
        self._scratch = Share("resources", folder, writable=True)

    def seen(self, share: Share) -> str:
        return self._inner.seen(share)

    def program(self, name: str) -> str:
        return self._inner.program(name)

    def reserve_port(self) -> int:
        taken = {resource.listens_on for resource in self._resources.values()}
        return next(port for port in iter(self._inner.reserve_port, None) if port not in taken)

    def run(self, command: Command, watch: Watch) -> Exit:
        if not command.with_resources:
            return self._inner.run(command, watch)
        start = _Start(watch, [recipe.notice for recipe in self._recipes.values() if recipe.notice])
        remove(self._scratch.source)
        self._scratch.source.mkdir()
        try:
            ended = self._inner.run(self._wrapped(command), start.watch)
        finally:
            remove(self._scratch.source)
        # An agent chooses the time limit of its own commands, and may have left no time for this.
        if start.is_up or ended.ending == "cancelled" or (ended.ending == "timeout" and not command.trusted):
            return ended
        said = start.said.decode(errors="replace").strip()
        if ended.ending == "not_started" and not said.startswith(self.python):
            watch.say(f"{said}\n")
            return ended
        silence = f"The test resources ({', '.join(self._resources)}) were not up in the command's time."
        raise Refusal("environment", f"{said or silence}\n{_REMEDY}")

    def _wrapped(self, command: Command) -> Command:
        workspace = self.seen(next(share for share in command.shares if share.name == "workspace"))
        env, plans, lines = dict(command.env), [], [(self.python,), *command.trusted_lines]

        def located(argv: Argv) -> Argv:
            """A relative path to a program is from the workspace's root, wherever the resource runs."""
            lines.extend([argv] if argv else [])
            return (str(PurePosixPath(workspace, argv[0])), *argv[1:]) if argv and "/" in argv[0] else argv

        for number, (name, resource) in enumerate(self._resources.items()):
            recipe, folder = self._recipes[name], f"{self.seen(self._scratch)}/{number}"
            env |= {**recipe.env, **resource.env}
            plans.append(
                {
                    "name": name,
                    "port": resource.listens_on,
                    "folder": folder,
                    "cwd": f"{workspace}/{resource.cwd}" if resource.cwd else folder,
                    "prepare": [located(argv) for argv in resource.prepare],
                    "command": located(recipe.command),
                    "ready": located(resource.ready or ()),
                    "seconds": resource.ready_seconds,
                }
            )
        source = Path(provision.__file__).read_text()
        return replace(
            command,
            argv=(self.python, "-I", "-S", "-c", source, self.program(command.argv[0]), *command.argv[1:]),
            env=env | {provision.PLAN_VARIABLE: json.dumps(plans)},
            shares=(*command.shares, self._scratch),
            trusted=False,
            starts=tuple(lines),
        )


class _Start:
    """Holds output back until the resources are up. The command has not begun by then, so it cannot forge a failure."""

    def __init__(self, watch: Watch, notices: list[str]) -> None:
        self.is_up = False
        self.said = bytearray()
        self._notices = notices
        self._outer = watch
        self._stdout = b""
        self._stderr = bytearray()
        self.watch = replace(watch, on_stdout=self._on_stdout, on_stderr=watch.on_stderr and self._on_stderr)

    def _on_stdout(self, chunk: bytes) -> None:
        if not self.is_up:
            self.said += chunk
            self._stdout += chunk
            _, marker, chunk = self._stdout.partition(provision.ALL_UP)
            if not marker:
                return
            self.is_up = True
            for notice in self._notices:
                self._outer.say(f"[bobsled] {notice}\n")
            # The two pipes are read in no fixed order.
            if self._stderr:
                self._on_stderr(bytes(self._stderr))
        if chunk:
            self._outer.on_stdout(chunk)

    def _on_stderr(self, chunk: bytes) -> None:
        if self.is_up and self._outer.on_stderr:
            self._outer.on_stderr(chunk)
        else:
            self.said += chunk
            self._stderr += chunk
