"""What the relay adds to a streamed reply, against the same simulated provider called directly in the same run."""

import http.client
import json
import multiprocessing
import socket
import statistics
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bobsled.environments.loop import ServiceLoop
from bobsled.environments.redaction import Redactor
from bobsled.evals.scripted.wires import messages
from bobsled.runners.relay import Relay
from bobsled.runners.traffic import Traffic, Upstream

EVENTS, GAP_SECONDS, PROMPT_BYTES, ROUNDS = 400, 0.005, 200_000, 7
PATH = "/v1/messages"


class Provider(BaseHTTPRequestHandler):
    """Each piece of text is the time at which it was sent."""

    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        gap = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["gap"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        start, block, piece, *end = messages("SENT_AT", "model")
        self.wfile.write((start + block).encode())
        began = time.monotonic()
        for number in range(1, EVENTS + 1):
            time.sleep(max(began + number * gap - time.monotonic(), 0))
            self.wfile.write(piece.replace("SENT_AT", repr(time.monotonic())).encode())
        self.wfile.write("".join(end).encode())

    def log_message(self, *_: object) -> None:
        """Quiet."""


def call(place: tuple[str, int], token: str, gap: float) -> tuple[float, list[float]]:
    """The seconds that the whole reply took, and those that each piece took to arrive."""
    history = [{"role": "user", "content": "x" * 1000}] * (PROMPT_BYTES // 1000)
    body, delays = json.dumps({"model": "model", "gap": gap, "messages": history}), []
    began = time.monotonic()
    with closing(http.client.HTTPConnection(*place)) as connection:
        connection.request("POST", PATH, body, {"x-api-key": token})
        for line in connection.getresponse():
            if b"text_delta" in line:
                delays.append(time.monotonic() - float(json.loads(line.removeprefix(b"data:"))["delta"]["text"]))
    assert len(delays) == EVENTS
    return time.monotonic() - began, delays


def measure(gap: float, *ways: tuple[tuple[str, int], str]) -> list[tuple[float, list[float]]]:
    """The median time and all the delays of each way, which take turns. The first round only warms up."""
    rounds = [[call(place, token, gap) for place, token in ways] for _ in range(ROUNDS + 1)][1:]
    return [
        (statistics.median(seconds for seconds, _ in calls), [delay for _, delays in calls for delay in delays])
        for calls in zip(*rounds, strict=True)
    ]


def row(name: str, direct: float, relayed: float, target: str = "", share: bool = False) -> None:
    added = f"{(relayed - direct) * 1000:.2f} ms" + f" ({relayed / direct - 1:.2%})" * share
    print(f"| {name} | {direct * 1000:,.2f} ms | {relayed * 1000:,.2f} ms | {added} | {target} |")


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server, closing(ServiceLoop()) as loop:
        provider = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        provider.start()
        routes = {PATH: f"http://127.0.0.1:{server.server_port}{PATH}"}
        upstream = Upstream(routes, {"x-api-key": "dummy-key"}, lambda model: True)
        relay = Relay(upstream, Traffic(), Redactor({"KEY": "dummy-key"}, b"key"), print)
        listener = socket.create_server(("127.0.0.1", 0))
        ways = (("127.0.0.1", server.server_port), "dummy-key"), (listener.getsockname(), relay.token)
        try:
            with loop.serve(relay, listener):
                paced, at_once = measure(GAP_SECONDS, *ways), measure(0, *ways)
        finally:
            provider.kill()
    print(f"\nThe relay: a {PROMPT_BYTES // 1000} kB request, and a simulated reply of {EVENTS} events\n")
    print("| Measure | Direct | Relayed | Added | Target |\n|---|---|---|---|---|")
    row(f"The whole reply, at {1 / GAP_SECONDS:g} events a second", paced[0][0], paced[1][0], "under 5%", share=True)
    row("One event's delay, median", *(statistics.median(delays) for _, delays in paced))
    row("One event's delay, 99th percentile", *(statistics.quantiles(delays, n=100)[-1] for _, delays in paced))
    row("The whole reply, with no pause between events", at_once[0][0], at_once[1][0], share=True)


if __name__ == "__main__":
    main()
