"""What every way of running a command has in common."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bobsled.environments.loop import Service
from bobsled.environments.supervision import Exit, Watch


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


class Execution(Protocol):
    isolates: bool
    """Whether a command is kept from the user's files and the network."""

    def seen(self, share: Share) -> str:
        """The path at which commands find this folder."""

    def reserve_port(self) -> int:
        """A loopback port for one of the next command's services."""

    def run(self, command: Command, watch: Watch) -> Exit:
        """Runs to the end, and leaves no process behind."""


def path_entries(path: str) -> list[str]:
    """The absolute entries of a PATH. The others would be relative to the control plane, not to the user."""
    return list(dict.fromkeys(entry for entry in path.split(os.pathsep) if entry.startswith("/")))


def find_program(name: str, path: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join(path_entries(path)))
