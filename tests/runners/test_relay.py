import base64
import http.client
import json
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest

from bobsled.contracts.attempts import Usage
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.redaction import Redactor
from bobsled.evals.scripted import wires
from bobsled.runners.relay import Relay
from bobsled.runners.traffic import ReplyReader, Traffic, Upstream
from bobsled.runners.usage import usage_of
from tests.support.scripted_model import KEY, Fail, Say, ScriptedModel
from tests.support.vendors import PROXY_PASSWORD, Vendors

CALL = '{"model": "routed"}'


@dataclass
class Client:
    connection: http.client.HTTPConnection
    token: str
    traffic: Traffic

    def post(self, body: str = CALL, path: str = "/v1/messages", token: str = "") -> http.client.HTTPResponse:
        self.connection.request("POST", path, body, {"x-api-key": token or self.token, "anthropic-version": "1"})
        return self.connection.getresponse()


def used(traffic: Traffic) -> Usage:
    [reply] = traffic.replies
    return usage_of(reply.usage)


@contextmanager
def relay_to(url: str, excess: str | None = None) -> Iterator[Client]:
    upstream = Upstream({"/v1/messages": f"{url}/v1/messages"}, {"Authorization": f"Bearer {KEY}"}, "routed".__eq__)
    traffic, listener = Traffic(), socket.create_server(("127.0.0.1", 0))
    relay = Relay(upstream, traffic, Redactor({"KEY": KEY}, b"key"), lambda _: None, lambda: excess)
    with (
        closing(ServiceLoop()) as loop,
        closing(http.client.HTTPConnection(*listener.getsockname())) as connection,
        loop.serve(relay, listener),
    ):
        yield Client(connection, relay.token, traffic)


@pytest.fixture
def client(model: ScriptedModel) -> Iterator[Client]:
    with relay_to(model.url) as made:
        yield made


def test_the_token_is_swapped_for_the_key_and_the_reply_is_read(client: Client, model: ScriptedModel):
    model.script("routed", Say("x" * 3_000_000), served_as="served")
    reply = client.post(json.dumps({"model": "routed", "padding": "y" * 3_000_000}))
    assert reply.read().count(b"x" * 3_000_000) == 1
    [request] = model.requests
    assert (request.headers["authorization"], request.headers["anthropic-version"]) == (f"Bearer {KEY}", "1")
    assert client.token not in str(request.headers)
    assert (client.traffic.models, used(client.traffic)) == (("served",), Usage(input_tokens=100, output_tokens=20))


def test_each_chunk_is_passed_on_as_it_arrives_and_the_end_of_a_run_does_not_wait(model: ScriptedModel):
    model.pause_seconds = 20
    model.script("routed", Say("slow"))
    started = time.monotonic()
    with relay_to(model.url) as client:
        assert client.post().readline() == b"event: message_start\n"
    assert time.monotonic() - started < 5


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ({"token": "guessed"}, 401),
        ({"path": "/v1/files"}, 404),
        ({"body": '{"model": "dearer"}'}, 400),
        ({"body": '{"model": "dearer", "model": "routed"}'}, 400),
        ({"body": '{"model": "routed", "models": ["dearer"]}'}, 400),
        ({"body": '{"model": "routed", "tools": [{"type": "web_fetch_20250910"}]}'}, 400),
        ({"body": "[]"}, 400),
    ],
)
def test_only_the_runs_own_model_calls_pass(client: Client, model: ScriptedModel, call: dict[str, str], status: int):
    assert client.post(**call).status == status
    assert model.requests == []


def test_an_error_that_quotes_the_key_does_not_hand_it_over(client: Client, model: ScriptedModel):
    model.script("routed", Fail(401, f"{KEY} is wrong"))
    assert json.load(client.post())["error"]["message"].startswith("[redacted:KEY:")
    assert client.traffic.status == 401


def test_a_provider_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = "{}:{}".format(*unheard.getsockname())
        with relay_to(f"http://{place}") as client:
            assert client.post().status == 502
    assert client.traffic.unreachable.startswith(f"could not reach {place}")


@pytest.mark.parametrize("wire", [wires.messages, wires.responses, wires.chat_completions])
def test_a_stream_is_read_however_it_is_cut(wire):
    traffic = Traffic()
    reader = ReplyReader(traffic, streamed=True)
    for byte in "".join(wire('{"model": "quoted"}', "served")).encode():
        reader.feed(bytes([byte]))
    assert (traffic.models, used(traffic)) == (("served",), Usage(input_tokens=100, output_tokens=20))


def test_a_whole_reply_is_read_and_cached_input_counts():
    traffic = Traffic()
    reader = ReplyReader(traffic, streamed=False)
    usage = {"input_tokens": 1, "cache_read_input_tokens": 10, "output_tokens": 2}
    reader.feed(json.dumps({"model": "served", "usage": usage}, indent=2).encode())
    reader.finish()
    assert (traffic.models, used(traffic)) == (
        ("served",),
        Usage(input_tokens=11, output_tokens=2, cache_read_tokens=10),
    )


def test_no_call_passes_once_a_limit_has(model: ScriptedModel):
    with relay_to(model.url, excess="used too much") as client:
        assert "used too much" in json.load(client.post())["error"]["message"]
    assert model.requests == []


def test_the_users_proxy_and_authority_are_used(vendors: Vendors, monkeypatch: pytest.MonkeyPatch):
    vendors.script("routed", Say("Hello."))
    with relay_to("https://provider.test") as client:
        assert b"Hello." in client.post().read()
    [(place, login)] = vendors.tunnels
    assert (place, base64.b64decode(login.split()[1]).decode()) == ("provider.test:443", f"user:{PROXY_PASSWORD}")
    assert "proxy-authorization" not in vendors.requests[0].headers
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS")
    with relay_to("https://provider.test") as client:
        assert client.post().status == 502
    assert "certificate" in client.traffic.unreachable
    assert PROXY_PASSWORD not in client.traffic.unreachable


def test_a_gateway_that_reports_the_cache_twice_is_counted_once():
    report = {
        "prompt_tokens": 11,
        "completion_tokens": 2,
        "cache_read_input_tokens": 7,
        "cache_creation_input_tokens": 3,
    }
    assert usage_of(report) == Usage(input_tokens=11, output_tokens=2, cache_read_tokens=7, cache_write_tokens=3)
