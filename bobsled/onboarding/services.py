"""The test resources that the interview knows by name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bobsled.onboarding.machine import Machine


def _postgres(machine: Machine) -> dict[str, Any]:
    # Debian keeps the server's programs off PATH.
    installed = [] if machine.has("initdb") else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    folder = f"{installed[-1].parent}/" if installed else ""
    return {
        "kind": "service",
        "port": 5432,
        "prepare": f"{folder}initdb --no-sync --auth trust --username postgres data",
        "command": f"{folder}postgres -D data -k '' -p 5432",
        "ready": "pg_isready -h 127.0.0.1",
        "env": {"DATABASE_URL": "postgresql://postgres@127.0.0.1/postgres"},
    }


def _redis(_: Machine) -> dict[str, Any]:
    return {"kind": "service", "port": 6379, "command": "redis-server --bind 127.0.0.1", "ready": "redis-cli ping"}


SERVICES: dict[str, Callable[[Machine], dict[str, Any]]] = {
    "postgres": _postgres,
    "redis": _redis,
    "aws": lambda _: {"kind": "aws"},
}
