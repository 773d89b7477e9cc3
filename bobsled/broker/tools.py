"""The broker's tools: what each takes, what it is recorded as, and what it does. Docstrings are shown to the model."""

import shlex
import threading
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt

from bobsled.broker.files import LARGEST_FILE, Failed, Files
from bobsled.contracts.attempts import Action, EventType
from bobsled.contracts.base import digest_bytes
from bobsled.contracts.names import Profile
from bobsled.environments.redaction import Redactor
from bobsled.environments.supervision import Exit

# In bytes, as Codex counts: it takes the middle out of a result that is much longer.
_LONGEST_RESULT = 30_000
_LONGEST_WORD = 100_000
_SEARCH_SECONDS = 60
_NOT_SEARCHED = (".git", "node_modules", ".venv", "__pycache__")


def _as_argument(word: str) -> str:
    # Not in the schema, where some providers refuse patterns and lengths.
    if "\0" in word or len(word) > _LONGEST_WORD:
        raise ValueError("it is too long, or holds a NUL character")
    return word


Word = Annotated[str, AfterValidator(_as_argument)]
PathName = Annotated[str, Field(description="From the repository's root.")]


@dataclass(frozen=True)
class Workshop:
    """What the tools work with."""

    files: Files
    redactor: Redactor
    run: Callable[[tuple[str, ...], str, float, threading.Event], tuple[Exit, str]]
    """Takes the arguments, a folder, a time limit and a stop signal. The output is redacted and bounded."""
    sync: Callable[[threading.Event], str]
    """Raises Failed."""
    claim: Callable[[str], None]
    """Marks a path as the agent's own work, even where set-up made it or its folder."""

    def write(self, path: str, content: bytes) -> None:
        self.files.write(path, content)
        self.claim(path)


class Tool(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    profiles: ClassVar[tuple[Profile, ...]] = ("brokered",)
    event: ClassVar[EventType] = "tool"

    @abstractmethod
    def asked(self) -> Action:
        """The call, with its paths as they were given."""

    @abstractmethod
    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        """`path` is the first of the action's paths, resolved."""


class Read(Tool):
    """Read a text file. Each line comes after its number and a tab."""

    profiles = ("read_only", "brokered")
    path: PathName
    first_line: PositiveInt = 1
    lines: PositiveInt = 2000

    def asked(self) -> Action:
        return Action(tool="read", paths=(self.path,))

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        content = shop.files.read(path)
        if b"\0" in content:
            raise Failed(f"{path} is not a text file.")
        rows = shop.redactor.bytes(content).decode(errors="replace").removesuffix("\n").split("\n")
        chosen = enumerate(rows[self.first_line - 1 :][: self.lines], self.first_line)
        shown = _fitting([f"{number}\t{row}" for number, row in chosen])
        following = self.first_line + len(shown)
        more = [f"[{len(rows)} lines in all; go on with first_line={following}]"] if following <= len(rows) else []
        return "\n".join([*shown, *more]) or f"[{len(rows)} lines in all]"


class List(Tool):
    """List a folder. A folder's name ends in `/`, and a symlink's in `@`."""

    profiles = ("read_only", "brokered")
    path: PathName = "."

    def asked(self) -> Action:
        return Action(tool="list", paths=(self.path,))

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        entries = shop.files.entries(path)
        shown = _fitting(entries)
        more = [f"[and {len(entries) - len(shown)} more]"] if len(shown) < len(entries) else []
        return "\n".join([*shown, *more]) or "[empty]"


class Search(Tool):
    """Search text files for an extended regular expression, as `grep -rnE` does."""

    profiles = ("read_only", "brokered")
    pattern: Word
    path: PathName = "."
    glob: Word = Field("*", description="Only files whose own name matches, such as `*.py`.")
    ignore_case: bool = False
    names_only: bool = Field(False, description="List the matching files. With an empty pattern, finds files by name.")

    def asked(self) -> Action:
        return Action(tool="search", paths=(self.path,), argv=(self.pattern,))

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        # In a process of its own, since a pattern can take for ever to match.
        options = (
            "-rnHIE" + "i" * self.ignore_case + "l" * self.names_only,
            "--devices=skip",
            f"--include={self.glob}",
        )
        skipped = (f"--exclude-dir={name}" for name in _NOT_SEARCHED)
        argv = ("grep", *options, *skipped, "-e", self.pattern, "--", "./-" if path == "-" else path)
        ended, output = shop.run(argv, ".", _SEARCH_SECONDS, stop)
        if ended.code not in (0, 1):
            raise Failed(output or "The search did not finish.")
        return output or "[no match]"


class Write(Tool):
    """Create a file, with any missing folders, or replace all of its content."""

    event = "file"
    path: PathName
    content: str

    def asked(self) -> Action:
        return Action(tool="write", paths=(self.path,), content_digest=digest_bytes(_encoded(self.content)))

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        shop.write(path, _encoded(self.content))
        return f"Wrote {path}."


class Patch(Tool):
    """Replace exact text in a file. `old` must occur once, unless `everywhere` is set."""

    event = "file"
    path: PathName
    old: str = Field(min_length=1)
    new: str
    everywhere: bool = False

    def asked(self) -> Action:
        return Action(tool="patch", paths=(self.path,), content_digest=digest_bytes(_encoded(self.new)))

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        content, old, new = shop.files.read(path), _encoded(self.old), _encoded(self.new)
        if old not in content and b"\r\n" in content:
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        count = content.count(old)
        if count == 0 or (count > 1 and not self.everywhere):
            raise Failed(f"`old` occurs {count} times in {path}. Give text that occurs exactly once.")
        if len(content) + count * (len(new) - len(old)) > 2 * LARGEST_FILE:
            raise Failed(f"{path} would grow too large.")
        shop.write(path, content.replace(old, new))
        return f"Patched {path}."


class Delete(Tool):
    """Delete one file or symlink."""

    event = "file"
    path: PathName

    def asked(self) -> Action:
        return Action(tool="patch", paths=(self.path,), deletes=(self.path,))

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        shop.files.delete(path)
        return f"Deleted {path}."


class Run(Tool):
    """Run a program in the workspace, and get its status and output. For a shell, give ["sh", "-c", "..."].

    Nothing that it starts outlives the call.
    """

    event = "command"
    argv: tuple[Word, ...] = Field(min_length=1, max_length=1000)
    cwd: PathName = "."
    timeout_seconds: int = Field(600, ge=1, le=3600)

    def asked(self) -> Action:
        return Action(tool="run", paths=() if self.cwd == "." else (self.cwd,), argv=self.argv)

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        ended, output = shop.run(self.argv, path, self.timeout_seconds, stop)
        if ended.code is None:
            how = f"was stopped after {self.timeout_seconds} seconds" if ended.ending == "timeout" else "did not run"
            raise Failed(f"`{shlex.join(self.argv)[:200]}` {how}.\n{output}")
        return f"Exit status {ended.code}.\n{output}"


class SyncDependencies(Tool):
    """After you edit a manifest, update the lock files and install the packages. Only this reaches package indexes."""

    profiles = ("isolated", "brokered")

    def asked(self) -> Action:
        return Action(tool="sync_dependencies")

    def perform(self, shop: Workshop, path: str, stop: threading.Event) -> str:
        return shop.sync(stop)


TOOLS: dict[str, type[Tool]] = {
    "read": Read,
    "list": List,
    "search": Search,
    "write": Write,
    "patch": Patch,
    "delete": Delete,
    "run": Run,
    "sync_dependencies": SyncDependencies,
}


def tools_for(profile: Profile) -> dict[str, type[Tool]]:
    return {name: tool for name, tool in TOOLS.items() if profile in tool.profiles}


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _fitting(rows: list[str]) -> list[str]:
    """As many rows as a result has room for, and at least the start of one."""
    room = _LONGEST_RESULT
    for count, row in enumerate(rows):
        if (room := room - len(encoded := _encoded(row)) - 1) < 0:
            return rows[:count] or [f"{encoded[:_LONGEST_RESULT].decode(errors='ignore')}[cut]"]
    return rows
