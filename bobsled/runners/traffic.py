"""Where a run's model calls go, and what the replies said of themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Self, TypeGuard

from bobsled.runners.answers import parse_object
from bobsled.runners.lines import Lines

_WORTH_WAITING = timedelta(seconds=60)


@dataclass(frozen=True)
class Upstream:
    routes: Mapping[str, str]
    """The provider's URL for each path that the runner may call."""
    credentials: Mapping[str, str] = field(repr=False)
    """The headers that carry the key."""
    admits: Callable[[str], bool]
    """Whether the route allows a request for this model."""

    @classmethod
    def openai(cls, base_url: str, paths: tuple[str, ...], key: str, model: str) -> Self:
        routes = {f"/v1{path}": base_url.rstrip("/") + path for path in paths}
        return cls(routes, {"Authorization": f"Bearer {key}"}, lambda asked: asked == model)


def is_model_name(value: object) -> TypeGuard[str]:
    # Claude Code signs its own error messages `<synthetic>`.
    return isinstance(value, str) and 0 < len(value) <= 256 and value.isprintable() and not value.startswith("<")


@dataclass
class Reply:
    model: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)


@dataclass
class Traffic:
    """Written by the relay's thread and read by the run's."""

    active_at: float = 0.0
    models: tuple[str, ...] = ()
    replies: list[Reply] = field(default_factory=list)
    """The successful ones."""
    revision: int = 0
    """Rises whenever `models` or `replies` changes."""
    status: int | None = None
    """The provider's last answer, if that was an error."""
    complaint: str = ""
    """The body of that error."""
    resets_at: datetime | None = None
    """When that error said to come back."""
    unreachable: str | None = None
    """Why the last call got no answer."""
    broke_off: bool = False
    """Whether the last reply ended before it was whole."""

    def is_out_of_quota(self) -> bool:
        """For so long that a CLI which waited would only use up the run's time."""
        resets_at = self.resets_at
        return self.status == 429 and resets_at is not None and resets_at - datetime.now(UTC) > _WORTH_WAITING


class ReplyReader:
    """Reads the served model and the usage from one reply as it passes: Messages, Responses or Chat Completions."""

    def __init__(self, traffic: Traffic, streamed: bool) -> None:
        self._traffic = traffic
        self._streamed = streamed
        self._lines = Lines()
        self._reply = Reply()
        traffic.replies.append(self._reply)
        traffic.revision += 1

    def saw_model(self, name: object) -> None:
        if is_model_name(name) and name != self._reply.model:
            self._reply.model = name
            self._traffic.models = tuple(dict.fromkeys((*self._traffic.models, name)))
            self._traffic.revision += 1

    def feed(self, chunk: bytes) -> None:
        # Either mark ends a line of events, and a whole JSON document means the same on one line.
        for line in self._lines.feed(chunk.replace(b"\r", b"\n") if self._streamed else chunk.replace(b"\n", b" ")):
            self._read(line)

    def finish(self) -> None:
        self._read(self._lines.unfinished)

    def _read(self, line: bytes) -> None:
        if b'"model"' not in line and b'"usage"' not in line:
            return
        event = parse_object(line.decode("utf-8-sig", errors="replace").removeprefix("data:")) or {}
        for part in (event, event.get("message"), event.get("response")):
            if isinstance(part, dict):
                self.saw_model(part.get("model"))
                if isinstance(usage := part.get("usage"), dict):
                    known = {name: count for name, count in usage.items() if count is not None}
                    self._reply.usage = self._reply.usage | known
                    self._traffic.revision += 1
