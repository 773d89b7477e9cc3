"""What a run needs besides its request."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bobsled.contracts.attempts import Action
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.redaction import Redactor


class Runtime:
    """One for the whole process. It starts nothing until a run has something to serve."""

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
    authorize: Callable[[Action], str | None] = lambda action: None
    """Why a call to the broker must not run, if it must not. It may block."""
    record: Callable[[Action, str | None], None] = lambda action, denial: None
    """Told of every call to the broker, and of any denial, before it runs. If it raises, the call does not run."""
