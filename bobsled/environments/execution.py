"""What every way of running a command has in common."""

import os
import shutil
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bobsled.environments.loop import Service
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import Refusal

ROOT = "/bobsled"
"""Where sandboxes and containers find the run's own folders. No toolchain lives there, as one may in /workspace."""
FIRST_PORT = 29170
"""Of Bobsled's services on a private loopback: below the ephemeral range, and away from those that tests like."""


@dataclass(frozen=True)
class Share:
    """One of the run's own folders."""

    name: str
    source: Path
    writable: bool = False


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    env: Mapping[str, str]
    """All of it: nothing is inherited."""
    cwd: str
    """As the command sees it."""
    shares: tuple[Share, ...] = ()
    stdin: bytes = b""
    services: Mapping[int, Service] = field(default_factory=dict)
    """What Bobsled serves on the command's loopback, by port."""
    trusted: bool = True
    """Whether Bobsled or the config chose `argv`. Only then does a sandbox show the host's files that it names."""
    with_resources: bool = False
    """Whether the environment's test resources must be up while it runs."""
    starts: tuple[tuple[str, ...], ...] = ()
    """Other command lines that it will run, all chosen by Bobsled or the config."""

    @property
    def trusted_lines(self) -> tuple[tuple[str, ...], ...]:
        return (self.argv, *self.starts) if self.trusted else self.starts


class Execution(Protocol):
    """The provider contract. `bobsled.evals.conformance` holds every provider to it."""

    isolates: bool
    """Whether a command is kept from the user's files and the network."""
    python: str
    """An interpreter, 3.8 or later, that commands can start."""

    def seen(self, share: Share) -> str:
        """The path at which commands find this folder."""

    def program(self, name: str) -> str:
        """What commands must call a program that the host calls `name`."""
        return name

    def reserve_port(self) -> int:
        """A loopback port for one of the next command's services."""

    def run(self, command: Command, watch: Watch) -> Exit:
        """Runs to the end, and leaves no process behind."""


def require_plain(env: Mapping[str, str]) -> None:
    for name, value in env.items():
        if "\0" in name + value:
            raise Refusal("environment", f"The variable {name!r} holds a NUL character. Remove it.")


def free_port() -> int:
    """For a guest on a loopback that may be the machine's own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port


def path_entries(path: str) -> list[str]:
    """The absolute entries of a PATH. The others would be relative to the control plane, not to the user."""
    return list(dict.fromkeys(entry for entry in path.split(os.pathsep) if entry.startswith("/")))


def find_program(name: str, path: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join(path_entries(path)))


def require_program(name: str, path: str, remedy: str) -> str:
    if program := find_program(name, path):
        return program
    raise Refusal("environment", f"{name} is not on PATH. {remedy}")
