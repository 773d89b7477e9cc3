"""A private package registry on the loopback, simulated: one small package each for npm, pip and uv, Go and cargo."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bobsled.environments.authority import Authority

TOKEN = "dummy-registry-token"
NAME, ADDRESS = "registry.test", "127.0.0.2"
"""Whoever uses this name must make it resolve. Go and npm treat a bare address in ways of their own."""
_BASIC = "Basic " + base64.b64encode(f"__token__:{TOKEN}".encode()).decode()
_WHEEL = "gear-1.0-py3-none-any.whl"


def zipped(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files: dict[str, str]) -> bytes:
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def _pages(url: str) -> dict[str, bytes]:
    manifest = {"name": "@own/gear", "version": "1.0.0"}
    package = tarred({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 'turns'"})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    version = manifest | {"dist": {"tarball": f"{url}/npm/gear-1.0.0.tgz", "integrity": integrity}}
    wheel = {
        "gear.py": "print('turns')",
        "gear-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: gear\nVersion: 1.0\n",
        "gear-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "gear-1.0.dist-info/RECORD": "",
    }
    module = {"go.mod": "module example.com/gear\n", "gear.go": 'package gear\nconst Does = "turns"\n'}
    crate = {"Cargo.toml": '[package]\nname = "gear"\nversion = "1.0.0"\n', "src/lib.rs": "// turns\n"}
    packed = tarred({f"gear-1.0.0/{name}": text for name, text in crate.items()})
    entry = {"name": "gear", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(packed).hexdigest()}
    pages = {
        "/npm/@own/gear": {"name": "@own/gear", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}},
        "/npm/gear-1.0.0.tgz": package,
        "/python/simple/gear/": f'<!DOCTYPE html><a href="{url}/python/files/{_WHEEL}">{_WHEEL}</a>'.encode(),
        f"/python/files/{_WHEEL}": zipped(wheel),
        "/go/example.com/gear/@v/v1.0.0.info": {"Version": "v1.0.0"},
        "/go/example.com/gear/@v/v1.0.0.mod": module["go.mod"].encode(),
        "/go/example.com/gear/@v/v1.0.0.zip": zipped({f"example.com/gear@v1.0.0/{n}": t for n, t in module.items()}),
        "/cargo/config.json": {"dl": f"{url}/cargo/{{crate}}.crate"},
        "/cargo/ge/ar/gear": entry,
        "/cargo/gear.crate": packed,
        "/npm/page": b"a page",
        "/npm/whoami": b"." * 100_000 + TOKEN.encode(),
        "/admin": b"the keys",
    }
    return {path: page if isinstance(page, bytes) else json.dumps(page).encode() for path, page in pages.items()}


class PrivateRegistry(ThreadingHTTPServer):
    def __init__(self, folder: Path, host: str, tls: bool) -> None:
        super().__init__((ADDRESS if host == NAME else host, 0), _Handler)
        self.url = f"http{'s' * tls}://{host}:{self.server_address[1]}"
        self.pages = _pages(self.url)
        self.requests: list[tuple[str, str, bool]] = []
        """Each method and path, and whether the token came with it."""
        self.authority = folder / "registry-authority.pem"
        authority = Authority()
        self.authority.write_bytes(authority.pem)
        if tls:
            context = authority.server_for(host, folder)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    @property
    def downloads(self) -> list[str]:
        packages = (".tgz", ".whl", ".zip", ".crate")
        return [path for method, path, _ in self.requests if method == "GET" and path.endswith(packages)]


class _Handler(BaseHTTPRequestHandler):
    server: PrivateRegistry

    def do_GET(self) -> None:
        path = self.path.replace("%2f", "/").replace("%2F", "/")
        wanted = {"python": _BASIC, "cargo": TOKEN}.get(path.split("/")[1], f"Bearer {TOKEN}")
        signed_in = self.headers["Authorization"] == wanted
        self.server.requests.append((self.command, path, signed_in))
        page = self.server.pages.get(path, b"") if signed_in else b""
        self.send_response(200 if page else 404 if signed_in else 401)
        self.send_header("Content-Type", "text/html" if "simple" in path else "application/json")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Date", self.date_time_string())
        self.send_header("Cache-Control", "public, max-age=3600" if page else "no-store")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else page)

    do_HEAD = do_PUT = do_POST = do_GET  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def private_registry(folder: Path, host: str = NAME, tls: bool = True) -> Iterator[PrivateRegistry]:
    with PrivateRegistry(folder, host, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
