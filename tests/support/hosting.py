"""A hosting platform on loopback. It runs the Python service that it is sent, as a process of its own."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.world import PYTHON

TOKEN = "dummy-deploy-token-0123456789"
SERVICE = """import socket, sys, time
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep({delay})
        self.send_response(204)
        self.end_headers()

server = HTTPServer(("", 0), Handler, bind_and_activate=False)
server.socket = socket.socket(fileno=int(sys.argv[1]))
server.serve_forever()
"""
CLIENT = """import http.client, json, os, sys, time

connection, began = http.client.HTTPConnection("127.0.0.1", int(sys.argv[2])), time.monotonic()
if sys.argv[1] == "probe":
    connection.request("GET", "/")
    connection.getresponse()
    sys.exit(print((time.monotonic() - began) * 1000))
order = {"commit": os.environ["BOBSLED_COMMIT"], "source": open("src/service.py").read()}
connection.request("POST", "/" + sys.argv[1], json.dumps(order), {"Authorization": os.environ["TOKEN"]})
sys.exit(connection.getresponse().status != 204)
"""


class Platform:
    def __init__(self):
        self.orders, self.live, self._sources, self._process = [], None, {}, None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.service_port = self._listener.getsockname()[1]

    def obey(self, verb, commit, source):
        self.orders.append((verb, commit))
        if verb == "deploy":
            self._sources[commit] = source
        self.stop()
        descriptor = self._listener.fileno()
        argv = [PYTHON, "-IS", "-c", self._sources[commit], str(descriptor)]
        self._process, self.live = subprocess.Popen(argv, pass_fds=[descriptor], stderr=subprocess.DEVNULL), commit

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def hosting():
    platform = Platform()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if allowed := self.headers["Authorization"] == TOKEN:
                platform.obey(self.path.strip("/"), **order)
            self.send_response(204 if allowed else 401)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, platform._listener:
        platform.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield platform
        finally:
            server.shutdown()
            platform.stop()
