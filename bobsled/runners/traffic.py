"""Where a run's model calls go, and what the replies said of themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from bobsled.contracts.attempts import Usage
from bobsled.runners.answers import parse_object
from bobsled.runners.lines import Lines

_INPUT_FIELDS = ("input_tokens", "prompt_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_OUTPUT_FIELDS = ("output_tokens", "completion_tokens")


@dataclass(frozen=True)
class Upstream:
    routes: Mapping[str, str]
    """The provider's URL for each path that the runner may call."""
    credentials: Mapping[str, str] = field(repr=False)
    """The headers that carry the key."""
    admits: Callable[[str], bool]
    """Whether the route allows a request for this model."""


def is_model_name(value: object) -> TypeGuard[str]:
    # Claude Code signs its own error messages `<synthetic>`.
    return isinstance(value, str) and 0 < len(value) <= 256 and value.isprintable() and not value.startswith("<")


def usage_of(report: object) -> Usage:
    """Token counts in any provider's words. Input includes what was read from a cache or written to one."""
    counts = report if isinstance(report, dict) else {}

    def total(fields: tuple[str, ...]) -> int | None:
        known = [count for name in fields if type(count := counts.get(name)) is int and 0 <= count < 1 << 48]
        return sum(known) if known else None

    return Usage(input_tokens=total(_INPUT_FIELDS), output_tokens=total(_OUTPUT_FIELDS))


@dataclass
class Traffic:
    """Written by the relay's thread and read by the run's."""

    active_at: float = 0.0
    models: tuple[str, ...] = ()
    replies: list[dict[str, Any]] = field(default_factory=list)
    """The usage that each successful reply has reported."""
    revision: int = 0
    """Rises whenever `models` or `replies` changes."""
    status: int | None = None
    """The provider's last answer, if that was an error."""
    unreachable: str | None = None
    """Why the last call got no answer."""

    @property
    def usage(self) -> Usage:
        each = [usage_of(reply) for reply in list(self.replies)]
        inputs = [usage.input_tokens for usage in each if usage.input_tokens is not None]
        outputs = [usage.output_tokens for usage in each if usage.output_tokens is not None]
        return Usage(input_tokens=sum(inputs) if inputs else None, output_tokens=sum(outputs) if outputs else None)

    def saw_model(self, name: object) -> None:
        if is_model_name(name) and name not in self.models:
            self.models += (name,)
            self.revision += 1


class ReplyReader:
    """Reads the served model and the usage from one reply as it passes: Messages, Responses or Chat Completions."""

    def __init__(self, traffic: Traffic, streamed: bool) -> None:
        self._traffic = traffic
        self._streamed = streamed
        self._lines = Lines()
        self._usage: dict[str, Any] = {}
        traffic.replies.append(self._usage)

    def feed(self, chunk: bytes) -> None:
        # A whole JSON document means the same on one line.
        for line in self._lines.feed(chunk if self._streamed else chunk.replace(b"\n", b" ")):
            self._read(line)

    def finish(self) -> None:
        self._read(self._lines.unfinished)

    def _read(self, line: bytes) -> None:
        if b'"model"' not in line and b'"usage"' not in line:
            return
        event = parse_object(line.removeprefix(b"data:").decode(errors="replace")) or {}
        for part in (event, event.get("message"), event.get("response")):
            if isinstance(part, dict):
                self._traffic.saw_model(part.get("model"))
                if isinstance(usage := part.get("usage"), dict):
                    self._usage.update({name: count for name, count in usage.items() if count is not None})
                    self._traffic.revision += 1
