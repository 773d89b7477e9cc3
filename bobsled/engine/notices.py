"""The optional `notify` command, run when a gate opens, a change blocks, a deploy fails, or production needs a look."""

import json
import logging
import os
import subprocess
import threading

from bobsled.contracts.change import Change
from bobsled.text import inert

log = logging.getLogger(__name__)
_SECONDS = 30
_PASSED_ON = ("HOME", "LANG", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")


def occasion(change: Change) -> object:
    """Differs for each opening of a gate, each block and a failure; None when nobody is needed."""
    news = _news(change)
    return change.gate.digest if change.gate else news and (len(change.steps), news)


def _news(change: Change) -> tuple[str, str] | None:
    """The event, and what to say of the change."""
    if change.gate:
        return "gate", f"waits at the {change.gate.name} gate"
    if change.blocked:
        return "blocked", f"is blocked: {change.blocked.reason}"
    return ("failed", "failed to deploy") if change.state == "failed" else None


def about(change: Change, what: str) -> str:
    return f"{change.title} {what}{' (simulated)' * change.simulated}"


def notify(command: tuple[str, ...], change: Change, path: str) -> None:
    if news := _news(change):
        event, what = news
        notice = {"event": event, "change_id": change.id, "repository": change.repository}
        send(command, notice | {"message": about(change, what)}, path)


def send(command: tuple[str, ...], notice: dict[str, str], path: str) -> None:
    """It runs outside the sandbox, so it gets the notice as data and never as arguments."""
    notice = notice | {"message": f"Bobsled: {inert(notice['message'])}"}
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {"PATH": path}
    env |= {f"BOBSLED_{key.upper()}": value.replace("\0", "") for key, value in notice.items()}

    def run() -> None:
        try:
            # Not in the repository, where a relative path would run whatever last landed.
            given = json.dumps(notice).encode()
            subprocess.run(
                command, input=given, env=env, cwd="/", timeout=_SECONDS, check=True, stdout=subprocess.DEVNULL
            )
        except (OSError, subprocess.SubprocessError) as error:
            log.warning("The notify command failed for a notice of %s: %s", notice["event"], type(error).__name__)

    threading.Thread(target=run, daemon=True).start()
