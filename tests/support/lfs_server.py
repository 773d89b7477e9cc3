"""A Git LFS server on the loopback, simulated. It only takes uploads."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def lfs_server() -> Iterator[tuple[str, list[bytes]]]:
    """Yields its address, and what it has been sent."""
    uploads: list[bytes] = []

    class SimulatedServer(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            actions = {"actions": {"upload": {"href": f"http://{self.headers['Host']}/content"}}}
            self.answer({"objects": [wanted | actions for wanted in asked.get("objects", ())]})

        def do_PUT(self) -> None:
            uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer({})

        def answer(self, body: object) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.git-lfs+json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), SimulatedServer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/remote.git", uploads
        server.shutdown()
