"""Queries of the real Prometheus, which scrapes a small server on loopback."""

import json
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.programs import require
from tests.support.world import PYTHON, until

EXPOSED = 'latency_ms{zone="a"} 10\nlatency_ms{zone="b"} 32.5\n'
ONE = {"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}


@contextmanager
def serving(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Location", "/open/api/v1/query")
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def prometheus(tmp_path):
    require(shutil.which("prometheus") is not None, "Prometheus", "sudo apt-get install prometheus")
    with serving(lambda request: (200, EXPOSED)) as target:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        job = {"job_name": "service", "scrape_interval": "500ms", "static_configs": [{"targets": [target]}]}
        (config := tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        options = (f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/tsdb", f"--web.listen-address={address}")
        with subprocess.Popen([shutil.which("prometheus"), *options], env={}, stderr=subprocess.DEVNULL) as server:
            try:
                yield f"http://{address}", server
            finally:
                server.terminate()


def test_only_a_single_finite_answer_becomes_a_point(desk, prometheus):
    url, server = prometheus
    good = {'latency_ms{zone="b"} + 1': 33.5, "scalar(sum(latency_ms))": 42.5}
    bad = {
        "latency_ms": "2 series",
        "no_such_metric": "no data",
        "sum(": "parse error",
        "0 / 0": "answered NaN",
        "latency_ms[1m]": "a matrix",
    }
    sources = {f"q{number}": {"prometheus": f"{url}/", "query": query} for number, query in enumerate(good | bad)}
    desk.configure(metrics=sources | {"path": {"prometheus": f"{url}/api/v1", "query": "up"}})
    until(lambda: desk.poll("q0")["q0"]["state"] == "ok")
    polled = desk.poll()
    for name, source in sources.items():
        assert polled[name]["value"] == good.get(source["query"])
        assert source["query"] in good or bad[source["query"]] in polled[name]["problem"]
    assert "without /api/v1" in polled["path"]["problem"]
    server.terminate()
    server.wait()
    assert "cannot be reached" in desk.poll("q0")["q0"]["problem"]
    assert {m["name"]: m["points"] for m in desk.show()["metrics"]} == {"q0": 2, "q1": 1}


def test_credentials_redirects_and_partial_answers(desk):
    def answer(request):
        place = request.path.split("/")[1]
        wanted = {"token": "Bearer dummy-token", "login": "Basic ZHVtbXktdXNlcjpkdW1teS10b2tlbg=="}.get(place)
        status = 401 if request.headers["Authorization"] != wanted else 307 if place == "moved" else 200
        return status, json.dumps(ONE | {"warnings": ["a store is down"] * (place == "partial")}) * (status == 200)

    desk.env |= {"NAME": "dummy-user", "TOKEN": "dummy-token"}
    with serving(answer) as address:
        asked = {"token": ["TOKEN"], "login": ["NAME", "TOKEN"], "wrong": ["NAME"], "moved": [], "partial": []}
        desk.configure(
            metrics={
                place: {"prometheus": f"http://{address}/{place}", "query": "1", "credential_env": names}
                for place, names in asked.items()
            }
        )
        polled = desk.poll()
    assert [name for name, source in polled.items() if source["state"] == "ok"] == ["token", "login"]
    assert "status 401" in polled["wrong"]["problem"]
    assert "status 307" in polled["moved"]["problem"]
    assert "a store is down" in polled["partial"]["problem"]


def test_a_huge_answer_is_not_held_in_memory(desk):
    with serving(lambda request: (200, json.dumps(ONE) + " " * 4_000_000)) as address:
        desk.configure(metrics={"all": {"prometheus": f"http://{address}", "query": "up"}})
        assert "over 4 MB" in desk.poll()["all"]["problem"]


def test_a_command_reaches_only_the_hosts_that_its_source_allows(desk, bubblewrap):
    with serving(lambda request: (200, "17")) as address:
        script = f"import urllib.request as r; print(r.urlopen('http://{address}').read().decode())"
        fetch = {"command": [PYTHON, "-IS", "-c", script]}
        desk.configure(metrics={"allowed": fetch | {"allow_hosts": address}, "not": fetch})
        assert {name: source["value"] for name, source in desk.poll().items()} == {"allowed": 17, "not": None}
