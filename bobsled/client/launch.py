"""Starting the control plane in the background, and waiting for one to end."""

import fcntl
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bobsled.client.protocol import LOCK_FILE
from bobsled.errors import BobsledError

# It outlives the command that starts it, so it gets the machine's settings and none of that shell's secrets.
_INHERITED = (
    "HOME", "PATH", "USER", "LOGNAME", "LANG", "TMPDIR", "TZ", "PYTHONPATH",
    "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_CONFIG_FILE", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry", "PYENV_ROOT", "RUSTUP_HOME", "CARGO_HOME",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
    "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "GH_CONFIG_DIR", "SSH_AUTH_SOCK",
    "COREPACK_INTEGRITY_KEYS",
    "GNUPGHOME", "GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE", "COREPACK_NPM_REGISTRY",
)  # fmt: skip


def launch(home: Path, is_running: Callable[[], bool]) -> dict[str, Any]:
    """Start it, unless another command does first. Returns its one report: ready, or an error."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (home / "launch.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if is_running():
            return {"ready": True}
        log = os.open(home / "control.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bobsled.api", str(home)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            start_new_session=True,
        )
        os.close(log)
        assert process.stdout
        with process.stdout:
            report = process.stdout.readline()
    # In a notebook the launcher may outlive it, and must then reap it.
    threading.Thread(target=process.wait, daemon=True).start()
    if not report:
        raise BobsledError("control_plane", f"The control plane did not start. See {home / 'control.log'}.")
    return dict(json.loads(report))


def wait_until_gone(home: Path) -> None:
    """Returns once no control plane holds the ledger."""
    with (home / LOCK_FILE).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
