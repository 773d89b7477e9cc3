"""The optional `notify` command, run when a gate opens, a change blocks, or production needs a look."""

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
    """Differs for each opening of a gate and each block; None when nobody is needed."""
    return change.gate.digest if change.gate else (len(change.steps), change.blocked.reason) if change.blocked else None


def notify(command: tuple[str, ...], change: Change, path: str) -> None:
    what = (
        f"waits at the {change.gate.name} gate"
        if change.gate
        else f"is blocked: {change.blocked and change.blocked.reason}"
    )
    notice = {
        "event": "gate" if change.gate else "blocked",
        "change_id": change.id,
        "repository": change.repository,
        "message": f"Bobsled: {inert(change.title)} {what}{' (simulated)' * change.simulated}",
    }
    send(command, notice, path)


def send(command: tuple[str, ...], notice: dict[str, str], path: str) -> None:
    """It runs outside the sandbox, so it gets the notice as data and never as arguments."""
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
