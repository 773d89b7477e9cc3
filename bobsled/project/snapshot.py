"""The files that make up a repository's policy, unexpanded, as of one commit or the working copy."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR
from bobsled.contracts.policies import PolicyFile
from bobsled.errors import InvalidInput
from bobsled.git.mirror import Entry, Mirror
from bobsled.project.config_file import ConfigFile
from bobsled.project.signers import SIGNERS_PATH
from bobsled.project.yaml_text import YamlText

POLICIES = f"{POLICY_DIR}/policies"
PROMPTS = f"{POLICY_DIR}/prompts"
POLICY_CASES = tuple(f"{POLICY_DIR}/evals/policies.{ending}" for ending in ("yaml", "yml"))
ROUTE_EVIDENCE = f"{POLICY_DIR}/evidence/routes"
BANDS_PATH, MISNAMED_BANDS = (f"{POLICY_DIR}/bands.{ending}" for ending in ("yaml", "yml"))
POLICY_PATHS = (CONFIG_PATH, POLICIES, PROMPTS, BANDS_PATH, MISNAMED_BANDS, *POLICY_CASES, ROUTE_EVIDENCE, SIGNERS_PATH)
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?\n)---[ \t]*(?:\r?\n|\Z)", re.DOTALL)
# Taken for plain advice, a misplaced header would leave its rule unenforced.
_LATE_HEADER = re.compile(r"(?:\A|^---)\s*^((?:owner|paths|roles|rule):)", re.MULTILINE | re.IGNORECASE)
BLOCK_START, BLOCK_END = "<!-- bobsled:start -->", "<!-- bobsled:end -->"
_PROJECTED = re.compile(f"{BLOCK_START}.*?{BLOCK_END}", re.DOTALL)

Source = Literal["target", "working_copy"]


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
    def policies(self) -> dict[str, PolicyFile]:
        found: dict[str, PolicyFile] = {}
        for path, text in self.texts(POLICIES).items():
            if (name := PurePosixPath(path).stem.lower()) in found:
                raise InvalidInput("config", f"{path} is a second policy named {name}. Rename one of them.")
            found[name] = _policy_in(path, text)
        return found

    def texts(self, folder: str) -> dict[str, str]:
        """The files in a folder, but for its README and hidden files."""
        inside = (PurePosixPath(path) for path in sorted(self.files) if path.startswith(f"{folder}/"))
        wanted = (str(path) for path in inside if path.stem.lower() != "readme" and not path.name.startswith("."))
        return {path: re.sub(r"\r\n?", "\n", decoded(path, self.files[path])) for path in wanted}


def _policy_in(path: str, text: str) -> PolicyFile:
    if path.lower().endswith((".yaml", ".yml", ".json")):
        yaml, body = YamlText(path, text), {}
    elif header := _FRONT_MATTER.match(text):
        yaml = YamlText(path, header[1], first_line=text.count("\n", 0, header.start(1)) + 1)
        body = {"text": text[header.end() :].strip()}
    elif late := _LATE_HEADER.search(text):
        line, remedy = text.count("\n", 0, late.start(1)) + 1, "Put it at the very top, between two `---` lines."
        raise InvalidInput("config", f"{path}, line {line}: this looks like the policy's header. {remedy}")
    else:
        return PolicyFile(text=text.strip())
    return yaml.validate(PolicyFile, yaml.data or {}).but(**body)


@lru_cache(maxsize=64)
def _snapshot_of(mirror: Mirror, entries: tuple[tuple[str, Entry], ...]) -> Snapshot:
    return Snapshot(mirror.read(dict(entries)), "target")


def _entries(mirror: Mirror, commit: str) -> dict[str, Entry]:
    return mirror.entries(commit, *POLICY_PATHS, *INSTRUCTION_FILES)


def snapshot_at(mirror: Mirror, commit: str) -> Snapshot:
    return _snapshot_of(
        mirror, tuple(item for item in _entries(mirror, commit).items() if item[0].startswith(POLICY_DIR))
    )


def snapshot_of_working_copy(root: Path) -> Snapshot:
    found = (path for name in POLICY_PATHS for path in (root / name, *(root / name).rglob("*")))
    return Snapshot(
        {path.relative_to(root).as_posix(): path.read_bytes() for path in found if path.is_file()}, "working_copy"
    )


def snapshot_from(serialized: bytes, source: Source) -> Snapshot:
    files: dict[str, str] = json.loads(serialized)
    return Snapshot({path: text.encode(errors="surrogateescape") for path, text in files.items()}, source)


def instructions_at(mirror: Mirror, commit: str) -> dict[str, str]:
    """The repository's own notes for agents, each text once. A link to another of them adds nothing."""
    entries = {path: e for path, e in _entries(mirror, commit).items() if path in INSTRUCTION_FILES and e.is_file}
    files = reversed(mirror.read(entries).items())
    # What `bobsled project` wrote there is in the prompt already.
    by_text = {_PROJECTED.sub("", data.decode(errors="replace")).strip(): path for path, data in files}
    return {path: text for text, path in by_text.items()}
