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
from tests.support.scripted_model import KEY, Fail, Say, ScriptedModel

CALL = '{"model": "routed"}'


@dataclass
class Client:
    connection: http.client.HTTPConnection
    token: str
    traffic: Traffic

    def post(self, body: str = CALL, path: str = "/v1/messages", token: str = "") -> http.client.HTTPResponse:
        self.connection.request("POST", path, body, {"x-api-key": token or self.token, "anthropic-version": "1"})
        return self.connection.getresponse()


@contextmanager
def relay_to(url: str) -> Iterator[Client]:
    upstream = Upstream({"/v1/messages": f"{url}/v1/messages"}, {"Authorization": f"Bearer {KEY}"}, "routed".__eq__)
    traffic, listener = Traffic(), socket.create_server(("127.0.0.1", 0))
    relay = Relay(upstream, traffic, Redactor({"KEY": KEY}, b"key"), lambda _: None)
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
    assert (client.traffic.models, client.traffic.usage) == (("served",), Usage(input_tokens=100, output_tokens=20))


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
    assert (traffic.models, traffic.usage) == (("served",), Usage(input_tokens=100, output_tokens=20))


def test_a_whole_reply_is_read_and_cached_input_counts():
    traffic = Traffic()
    reader = ReplyReader(traffic, streamed=False)
    usage = {"input_tokens": 1, "cache_read_input_tokens": 10, "output_tokens": 2}
    reader.feed(json.dumps({"model": "served", "usage": usage}, indent=2).encode())
    reader.finish()
    assert (traffic.models, traffic.usage) == (
        ("served",),
        Usage(input_tokens=11, output_tokens=2, cache_read_tokens=10),
    )
