"""The path of every call: check the profile, resolve, authorize, record, and only then act."""

import shlex
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from bobsled.broker.files import LONGEST_PATH, Denied, Failed
from bobsled.broker.tools import TOOLS, Tool, Workshop, tools_for
from bobsled.contracts.attempts import Action, EventType
from bobsled.contracts.names import Profile
from bobsled.errors import BobsledError

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Outcome:
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Oversight:
    authorize: Callable[[Action], str | None]
    record: Callable[[Action, str | None], None]
    tell: Callable[[EventType, str, dict[str, Any]], None]
    """Adds to the transcript."""


class Broker:
    """Serves one turn. Calls run one at a time on its own thread, so the record has them in the order they acted."""

    def __init__(self, profile: Profile, shop: Workshop, oversight: Oversight) -> None:
        self.tools = tools_for(profile)
        self.denials: list[str] = []
        self._profile = profile
        self._shop = shop
        self._oversight = oversight
        self._closed = False
        self._stop = threading.Event()
        """That of the call under way."""
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="bobsled-broker")
        self._idle_since: float | None = 0.0

    def submit(self, name: str, arguments: dict[str, Any], stop: threading.Event) -> Future[Outcome]:
        """Setting `stop` ends the call's command, which would otherwise hold up every later call."""
        return self._worker.submit(self._call, name, arguments, stop)

    def active_at(self) -> float:
        return time.monotonic() if (since := self._idle_since) is None else since

    def close(self) -> None:
        """Ends any command, and returns once nothing can write to the workspace."""
        self._closed = True
        self._stop.set()
        self._worker.shutdown(cancel_futures=True)

    def _call(self, name: str, arguments: dict[str, Any], stop: threading.Event) -> Outcome:
        self._stop, self._idle_since = stop, None
        try:
            outcome = Outcome(self._carry_out(name, self._understood(name, arguments)))
        except Denied as denial:
            outcome = Outcome(f"Denied: {denial}", failed=True)
        except (Failed, BobsledError, ValueError) as error:
            outcome = Outcome(str(error), failed=True)
        except OSError as error:
            # Its full text could name a path outside the sandbox.
            outcome = Outcome(f"{name} failed: {error.strerror}.", failed=True)
        finally:
            self._idle_since = time.monotonic()
        return Outcome(self._shop.redactor.text(outcome.text), outcome.failed)

    def _understood(self, name: str, arguments: dict[str, Any]) -> Tool:
        # Redacted before it is cut, which could leave part of a secret.
        name = self._shop.redactor.text(name)[:_LONGEST_NAME]
        try:
            return _parsed(name, arguments)
        except Failed as error:
            reason = self._shop.redactor.text(str(error))[:LONGEST_PATH]
            with suppress(Exception):  # Nothing runs either way, and the agent needs the reason.
                self._oversight.record(Action(tool="invalid", argv=(name,)), reason)
            raise

    def _carry_out(self, name: str, tool: Tool) -> str:
        action = self._admit(name, tool)
        if self._closed or self._stop.is_set():
            raise Failed("The run has ended, or the call was cancelled.")
        path, tell = next(iter(action.paths), "."), self._oversight.tell
        if tool.event == "command":
            tell("command", shlex.join(action.argv), {"brokered": True})
        elif tool.event == "tool":
            tell("tool", _account(name, action), {"brokered": True})
        result = tool.perform(self._shop, path, self._stop)
        if tool.event == "file":
            tell("file", _account(name, action), {"brokered": True, "path": path})
        return result

    def _admit(self, name: str, tool: Tool) -> Action:
        """The action, resolved. Raises unless it is both allowed and recorded."""
        action, denial = tool.asked(), None
        try:
            if name not in self.tools:
                raise Denied(f"`{name}` is not offered in the {self._profile} profile.")
            # Deleting a symlink removes the link, not what it names.
            paths = tuple(self._shop.files.resolve(path, follow_last=not action.deletes) for path in action.paths)
            action = action.but(paths=paths, deletes=paths if action.deletes else ())
        except Denied as refusal:
            denial = self._shop.redactor.text(str(refusal))
        shown = self._redacted(action)
        if denial is None:
            try:
                denial = self._oversight.authorize(shown)
            except Exception as error:  # A guard that cannot decide refuses.
                denial = self._shop.redactor.text(f"The call could not be authorized: {error}")
        try:
            self._oversight.record(shown, denial)
        except Exception as error:
            denial = f"The call could not be recorded, so it did not run: {error}"
        if denial is not None:
            self.denials.append(f"{_account(name, shown)} ({denial})")
            self._oversight.tell("error", f"Denied: {self.denials[-1]}", {"brokered": True, "denied": True})
            raise Denied(denial)
        return action

    def _redacted(self, action: Action) -> Action:
        text = self._shop.redactor.text
        paths = tuple(text(path)[:LONGEST_PATH] for path in action.paths)
        return action.but(paths=paths, deletes=paths if action.deletes else (), argv=tuple(map(text, action.argv)))


def _parsed(name: str, arguments: dict[str, Any]) -> Tool:
    if name not in TOOLS:
        raise Failed(f"The broker has no tool named {name!r}.")
    try:
        return TOOLS[name].model_validate(arguments)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:5])
        raise Failed(f"The arguments are not valid: {'; '.join(problems)}") from None


def _account(name: str, action: Action) -> str:
    return " ".join(filter(None, (name, shlex.join(action.argv), *action.paths)))
