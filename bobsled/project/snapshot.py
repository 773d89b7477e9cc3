"""The files that make up a repository's policy, unexpanded, as of one commit or the working copy."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.config import Setting, Texts
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR
from bobsled.errors import InvalidInput
from bobsled.git.mirror import Entry, Mirror
from bobsled.project.config_file import ConfigFile
from bobsled.project.yaml_text import YamlText

POLICIES = f"{POLICY_DIR}/policies"
PROMPTS = f"{POLICY_DIR}/prompts"
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?\n)---[ \t]*(?:\r?\n|\Z)", re.DOTALL)

Source = Literal["target", "working_copy"]


class _PolicyHeader(Setting):
    owner: Texts = ()


@dataclass(frozen=True)
class Advice:
    """A policy: text for every prompt, and the people who decide conflicts with it."""

    owners: tuple[str, ...]
    text: str


def decoded(name: str, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput("invalid_input", f"{name}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InvalidInput("invalid_input", f"{name} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text


@dataclass(frozen=True)
class Snapshot:
    files: Mapping[str, bytes]
    source: Source

    @property
    def has_config(self) -> bool:
        return CONFIG_PATH in self.files

    @cached_property
    def serialized(self) -> bytes:
        texts = {path: data.decode(errors="surrogateescape") for path, data in self.files.items()}
        return json.dumps(texts, sort_keys=True).encode()

    @cached_property
    def digest(self) -> str:
        return digest_bytes(self.serialized)

    @cached_property
    def config_file(self) -> ConfigFile:
        return ConfigFile(self.files.get(CONFIG_PATH, b""))

    @cached_property
    def policies(self) -> dict[str, Advice]:
        return {PurePosixPath(path).stem.lower(): _advice(path, text) for path, text in self.texts(POLICIES).items()}

    def texts(self, folder: str) -> dict[str, str]:
        markdown = (path for path in sorted(self.files) if path.lower().endswith(".md"))
        return {path: decoded(path, self.files[path]) for path in markdown if path.startswith(f"{folder}/")}


def _advice(path: str, text: str) -> Advice:
    if not (header := _FRONT_MATTER.match(text)):
        return Advice((), text.strip())
    yaml = YamlText(path, header[1], first_line=text.count("\n", 0, header.start(1)) + 1)
    return Advice(yaml.validate(_PolicyHeader, yaml.data or {}).owner, text[header.end() :].strip())


@lru_cache(maxsize=64)
def _snapshot_of(mirror: Mirror, entries: tuple[tuple[str, Entry], ...]) -> Snapshot:
    return Snapshot(mirror.read(dict(entries)), "target")


def _entries(mirror: Mirror, commit: str) -> dict[str, Entry]:
    return mirror.entries(commit, CONFIG_PATH, POLICIES, PROMPTS, *INSTRUCTION_FILES)


def snapshot_at(mirror: Mirror, commit: str) -> Snapshot:
    return _snapshot_of(
        mirror, tuple(item for item in _entries(mirror, commit).items() if item[0].startswith(POLICY_DIR))
    )


def snapshot_of_working_copy(root: Path) -> Snapshot:
    found = (root / CONFIG_PATH, *(root / POLICIES).rglob("*"), *(root / PROMPTS).rglob("*"))
    return Snapshot(
        {path.relative_to(root).as_posix(): path.read_bytes() for path in found if path.is_file()}, "working_copy"
    )


def snapshot_from(serialized: bytes, source: Source) -> Snapshot:
    files: dict[str, str] = json.loads(serialized)
    return Snapshot({path: text.encode(errors="surrogateescape") for path, text in files.items()}, source)


def instructions_at(mirror: Mirror, commit: str) -> dict[str, str]:
    """The repository's own notes for agents, each text once. A link to another of them adds nothing."""
    entries = {path: e for path, e in _entries(mirror, commit).items() if path in INSTRUCTION_FILES and e.is_file}
    by_text = {data.decode(errors="replace"): path for path, data in reversed(mirror.read(entries).items())}
    return {path: text for text, path in by_text.items()}
