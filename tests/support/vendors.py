"""A stand-in for the user's own proxy, on the loopback. It dials nothing: it answers for every host itself.

Inside a tunnel it speaks TLS as the vendors' hosts, so a CLI can run on a login with no `base_url`.
"""

import json
import shutil
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import override

import pytest

from bobsled.environments.outbound import proxy_settings
from bobsled.evals.scripted.server import Handler
from bobsled.runners.clis import CLIS
from tests.support.programs import require
from tests.support.scripted_model import ScriptedModel
from tests.support.sign_ins import TOKENS, jwt

PROXY_PASSWORD = "dummy-proxy-password"
RENEWED = "renewed-refresh-token"
COPILOT_MODEL = "gpt-5-mini"
_HOSTS = (*(host for cli in CLIS.values() for host in cli.hosts), "provider.test")
_CODEX_ACCOUNT = {
    "id": "account",
    "workspace_backend_origin": "https://chatgpt.com",
    "account_routing_override": "NO_CONSTRAINT",
}
_COPILOT_USER = {
    "login": "operator",
    "copilot_plan": "individual",
    "chat_enabled": True,
    "is_mcp_enabled": True,
    "endpoints": {"api": "https://api.individual.githubcopilot.com"},
}
_COPILOT_MODEL = {
    "id": COPILOT_MODEL,
    "name": COPILOT_MODEL,
    "model_picker_enabled": True,
    "policy": {"state": "enabled"},
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "family": COPILOT_MODEL,
        "limits": {"max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000, "max_output_tokens": 8000},
        "supports": {"tool_calls": True, "streaming": True},
    },
}


class Vendors(ScriptedModel):
    def __init__(self, folder: Path) -> None:
        super().__init__(_Proxy)
        self.tunnels: list[tuple[str, str | None]] = []
        """Each destination that was asked for, with the Proxy-Authorization header."""
        self.renewals = 0
        self.race: threading.Barrier | None = None
        """With it, Codex's renewals wait for each other, and the refresh token is good for one of them."""
        self.authority = folder / "authority.pem"
        self.tls = _server_context(folder)
        self.variables = {
            "HTTPS_PROXY": f"http://user:{PROXY_PASSWORD}@{self.place}",
            "SSL_CERT_FILE": str(self.authority),
            "NODE_EXTRA_CA_CERTS": str(self.authority),
        }


class _Proxy(Handler):
    model: Vendors

    def do_CONNECT(self) -> None:  # noqa: N802
        self.model.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.model.tls.wrap_socket(self.connection, server_side=True) as inner:
            type(self)(inner, self.client_address, self.server)
        self.close_connection = True

    @override
    def do_GET(self) -> None:
        if self.path.startswith("http://"):
            self.model.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
            self.answer(200, "by way of the proxy")
        elif self.path == "/copilot_internal/user":
            self.answer(200, _COPILOT_USER)
        elif self.path.endswith("/wham/accounts/check"):
            self.answer(200, {"accounts": [_CODEX_ACCOUNT]})
        elif self.path == "/models":
            self.answer(200, {"data": [_COPILOT_MODEL]})
        else:
            super().do_GET()

    @override
    def do_POST(self) -> None:
        if not self.path.endswith("/oauth/token"):
            super().do_POST()
            return
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.model.renewals += 1
        access = TOKENS["codex" if "openai" in self.headers["Host"] else "claude"]
        if not self.model.race:
            # Long enough for a second CLI that was started alongside to ask too.
            time.sleep(2)
        elif self.model.renewals > self.model.race.parties or self.model.race.wait() > 0:
            time.sleep(0.3)
            self.answer(401, {"error": {"code": "refresh_token_reused", "message": "It has already been used."}})
            return
        else:
            self.model.credentials.add(access := jwt(signature=RENEWED))
        renewed = {"access_token": access, "refresh_token": RENEWED, "id_token": jwt(), "expires_in": 86_400}
        self.answer(200, renewed | {"scope": asked.get("scope", "")})


def _server_context(folder: Path) -> ssl.SSLContext:
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    authority = ["-subj", "/CN=Test authority", "-keyout", "authority.key", "-out", "authority.pem"]
    names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in _HOSTS)
    server = ["-subj", "/CN=Stand-in", "-keyout", "server.key", "-out", "server.pem", "-addext", names]
    signed = ["-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE"]
    for arguments in ([*authority, "-addext", "keyUsage=keyCertSign"], [*server, *signed]):
        subprocess.run([*new, *arguments], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context


@pytest.fixture
def vendors(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Vendors]:
    require(shutil.which("openssl") is not None, "openssl", "sudo apt-get install openssl")
    for name in proxy_settings():
        monkeypatch.delenv(name)
    (folder := tmp_path / "vendors").mkdir()
    with Vendors(folder) as made:
        for name, value in made.variables.items():
            monkeypatch.setenv(name, value)
        yield made
