"""What a run needs besides its request."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from bobsled.environments.loop import ServiceLoop
from bobsled.environments.redaction import Redactor


class Runtime:
    """One for the whole process. It starts nothing until a run needs the relay or the egress proxy."""

    def __init__(self, redaction_key: bytes) -> None:
        self._redaction_key = redaction_key
        self.loop = ServiceLoop()

    def redactor(self, secrets: Mapping[str, str]) -> Redactor:
        return Redactor(secrets, self._redaction_key)

    def close(self) -> None:
        """Call it once every run has returned."""
        self.loop.close()


@dataclass(frozen=True)
class Context:
    """What a request may not serialize."""

    runtime: Runtime
    env: Mapping[str, str] = field(repr=False)
    """The config's `env`, expanded: for set-up, agents' tools and checks."""
    secrets: Mapping[str, str] = field(repr=False)
    """Every `credential_env` and `redact` variable. All are redacted."""
    cancel: threading.Event
