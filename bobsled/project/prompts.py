"""Prompt bundles: a role's instructions, then everything that it is given, each part fenced off."""

import json
from collections.abc import Iterable
from importlib.resources import files
from pathlib import PurePosixPath
from typing import get_args

from bobsled.contracts.base import digest, digest_bytes
from bobsled.contracts.names import AgentRole
from bobsled.contracts.outputs import OutputKind, output_schema
from bobsled.errors import InvalidInput
from bobsled.project.snapshot import PROMPTS, Snapshot

_SHARED = ("common", "writing")
NAMES: tuple[str, ...] = (*_SHARED, *get_args(AgentRole), "quick")
Section = tuple[str, str]


def overrides(snapshot: Snapshot) -> dict[str, str]:
    """The repository's own prompts, by name. A file that would silently do nothing is an error."""
    found = {}
    for path, text in snapshot.texts(PROMPTS).items():
        name = PurePosixPath(path).stem.lower()
        if name not in NAMES:
            raise InvalidInput("config", f"{path} overrides no prompt. Name it after one of: {', '.join(NAMES)}.")
        found[name] = text
    return found


def instructions(name: str, snapshot: Snapshot) -> str:
    shipped = files("bobsled.project") / "prompts" / f"{name}.md"
    return (overrides(snapshot).get(name) or shipped.read_text(encoding="utf-8")).strip()


def instructions_digest(name: str, snapshot: Snapshot) -> str:
    """Identifies all that a role is told before its task, so that a result can be matched with today's prompt."""
    return digest([instructions(part, snapshot) for part in (name, *_SHARED)])


def _fenced(title: str, text: str) -> str:
    # The mark comes from the text's own digest, so no text can hold its own closing line.
    mark = digest_bytes(text.encode(errors="replace"))[:12]
    return f"## {title}\n<given {mark}>\n{text.rstrip()}\n</given {mark}>"


def bundle(name: str, output: OutputKind, snapshot: Snapshot, sections: Iterable[Section]) -> str:
    answer = (
        "# Your answer\nEnd with one JSON object that fits this schema, and nothing after it. If you have a tool for "
        f"structured output, give the object through it.\n{json.dumps(output_schema(output))}"
    )
    given = (_fenced(title, text) for title, text in sections if text.strip())
    parts = (
        *(instructions(part, snapshot) for part in (name, *_SHARED)),
        "# What you are given",
        *given,
        answer,
    )
    return "\n\n".join(parts) + "\n"
