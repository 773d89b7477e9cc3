"""The files that make up a repository's policy, unexpanded, as of one commit or the working copy."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

from bobsled.contracts.base import digest_bytes
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR
from bobsled.contracts.policies import PolicyFile, Rule
from bobsled.decoding import decoded, start_of, too_large
from bobsled.errors import InvalidInput
from bobsled.git.mirror import Entry, Mirror
from bobsled.git.sizes import sizes_of
from bobsled.limits import LARGEST_SETTINGS_FILE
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
_ASIDE = re.compile(r"readme(\.[^.]*)?|\..*|.*~|#.*#|~\$.*|thumbs\.db|desktop\.ini", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*---[^\S\n]*\n(.*?\n)---[^\S\n]*(?:\n|\Z)", re.DOTALL)
# Taken for plain advice, a misplaced header would leave its rule unenforced.
_LATE_HEADER = re.compile(
    r"(?:\A|^(?:[-+\u2013\u2014]{3,}|--|[\u2013\u2014]-?)$|\A```\w*)\s*+((?:owner|paths|roles|rule)(?::| =))",
    re.MULTILINE | re.IGNORECASE,
)
_STRAY_RULE = re.compile(rf"^[^\S\n]*+(?:rule: *\{{ *)?({'|'.join(Rule.model_fields)})(?::| =)", re.MULTILINE)
_NOT_LOADED = b"\0"
"""Stands for a file that is too large. No reader takes it for text."""
BLOCK_START, BLOCK_END = "<!-- bobsled:start -->", "<!-- bobsled:end -->"
_PROJECTED = re.compile(f"{BLOCK_START}(?:(?!{BLOCK_START}).)*?{BLOCK_END}", re.DOTALL)

Source = Literal["target", "working_copy"]


@dataclass(frozen=True)
class Snapshot:
    files: Mapping[str, bytes]
    source: Source
    unread: Mapping[str, str] = field(default_factory=dict)
    """Why a file's own text is not here. It is an error only on loading, so that a change can mend it."""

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
        if CONFIG_PATH in self.unread:
            raise InvalidInput("config", self.unread[CONFIG_PATH])
        return ConfigFile(self.files.get(CONFIG_PATH, b""))

    @cached_property
    def policies(self) -> dict[str, PolicyFile]:
        self.require_whole()
        found: dict[str, PolicyFile] = {}
        for path, text in self.texts(POLICIES).items():
            if (name := PurePosixPath(path).stem.lower()) in found:
                raise InvalidInput("config", f"{path} is a second policy named {name}. Rename one of them.")
            found[name] = _policy_in(path, text)
        return found

    def require_whole(self) -> None:
        if self.unread:
            raise InvalidInput("config", next(iter(self.unread.values())))

    def texts(self, folder: str) -> dict[str, str]:
        """The files in a folder, but for its README and what editors and file managers leave there."""
        wanted = (path for path in sorted(self.files) if path.startswith(f"{folder}/") and not _is_aside(path))
        return {path: re.sub(r"\r\n?", "\n", decoded(path, self.files[path])) for path in wanted}


def _is_aside(path: str) -> bool:
    return bool(_ASIDE.fullmatch(PurePosixPath(path).name))


def _policy_in(path: str, text: str) -> PolicyFile:
    if path.lower().endswith((".yaml", ".yml", ".json")):
        yaml, body = YamlText(path, text), {}
    else:
        header = _FRONT_MATTER.match(text)
        late = None if header else _LATE_HEADER.search(text)
        if late := late or _STRAY_RULE.search(text, header.end() if header else 0):
            line, remedy = text.count("\n", 0, late.start(1)) + 1, "Put it at the very top, between two `---` lines."
            raise InvalidInput("config", f"{path}, line {line}: this looks like the policy's header. {remedy}")
        if not header:
            return PolicyFile(text=text.strip())
        yaml = YamlText(path, header[1], first_line=text.count("\n", 0, header.start(1)) + 1)
        body = {"text": text[header.end() :].strip()}
    return yaml.validate(PolicyFile, yaml.data or {}).but(**body)


def _too_large(path: str) -> InvalidInput:
    return too_large(path, LARGEST_SETTINGS_FILE, "Split it, or shorten it.")


def _read(mirror: Mirror, entries: Mapping[str, Entry]) -> Snapshot:
    sizes = sizes_of(mirror, (entry.object_id for entry in entries.values()))
    unread = {
        path: _too_large(path).message
        for path, e in entries.items()
        if sizes.get(e.object_id, 0) > LARGEST_SETTINGS_FILE
    }
    files = mirror.read({path: e for path, e in entries.items() if e.object_id in sizes and path not in unread})
    # Git holds only where a link points, which would pass for a policy with no rule.
    links = (path for path, entry in entries.items() if not entry.is_file)
    unread |= {path: f"{path} is a link or a submodule, which is not followed. Commit a copy there." for path in links}
    return Snapshot(
        dict.fromkeys(entries, _NOT_LOADED) | files, "target", {p: why for p, why in unread.items() if not _is_aside(p)}
    )


@lru_cache(maxsize=64)
def _snapshot_of(mirror: Mirror, entries: tuple[tuple[str, Entry], ...]) -> Snapshot:
    return _read(mirror, dict(entries))


def _entries(mirror: Mirror, commit: str) -> dict[str, Entry]:
    return mirror.entries(commit, *POLICY_PATHS, *INSTRUCTION_FILES)


def snapshot_at(mirror: Mirror, commit: str) -> Snapshot:
    return _snapshot_of(
        mirror, tuple(item for item in _entries(mirror, commit).items() if item[0].startswith(POLICY_DIR))
    )


def snapshot_of_working_copy(root: Path) -> Snapshot:
    found = (path for name in POLICY_PATHS for path in (root / name, *(root / name).rglob("*")))
    files = {p.relative_to(root).as_posix(): start_of(p, LARGEST_SETTINGS_FILE + 1) for p in found if p.is_file()}
    unread = {path: _too_large(path).message for path, data in files.items() if len(data) > LARGEST_SETTINGS_FILE}
    return Snapshot(files | dict.fromkeys(unread, _NOT_LOADED), "working_copy", unread)


def snapshot_from(serialized: bytes, source: Source) -> Snapshot:
    files: dict[str, str] = json.loads(serialized)
    return Snapshot({path: text.encode(errors="surrogateescape") for path, text in files.items()}, source)


def instructions_at(mirror: Mirror, commit: str) -> dict[str, str]:
    """The repository's own notes for agents, each text once. A link to another of them adds nothing."""
    entries = {path: e for path, e in _entries(mirror, commit).items() if path in INSTRUCTION_FILES and e.is_file}
    notes = _snapshot_of(mirror, tuple(entries.items()))
    notes.require_whole()
    texts = {path: decoded(path, data).replace("\r\n", "\n") for path, data in notes.files.items()}
    # What `bobsled project` wrote there is in the prompt already.
    by_text = {_PROJECTED.sub("", text).strip(): path for path, text in reversed(texts.items())}
    return {path: text for text, path in by_text.items()}
