"""Streams and answers that the real CLIs cannot be made to produce on demand."""

import json
from pathlib import Path
from typing import Any, get_args

import pytest

from bobsled.attempts.agent import run_agent
from bobsled.contracts.config import Price, Runner
from bobsled.contracts.environments import Environment
from bobsled.contracts.outputs import OutputKind
from bobsled.runners.answers import object_in, strict_schema
from tests.support.scripted_model import KEY_VARIABLE, Say, ScriptedModel
from tests.support.sites import NATIVE, PYTHON, Yard, events_of, write_program


def printing(yard: Yard, kind: str, *events: dict[str, Any]) -> Runner:
    yard.secrets["KEY"] = "dummy-key"
    lines = "\n".join(map(json.dumps, events))
    program = write_program(yard.root / f"fake-{kind}", f"cat <<'END'\n{lines}\nEND")
    return Runner(kind=kind, executable=str(program), credential_env="KEY", base_url="http://127.0.0.1:1")


def test_running_totals_are_charged_once(yard: Yard):
    site, session_id, charged = yard.site(), None, []
    for total in (100, 250, 300):
        runner = printing(
            yard,
            "codex",
            {"type": "thread.started", "thread_id": "thread"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": '{"summary": "", "question": null}'}},
            {"type": "turn.completed", "usage": {"input_tokens": total, "cached_input_tokens": 50}},
        )
        result = run_agent(yard.request(runner).but(site=site, session_id=session_id), yard.context)
        session_id = result.session_id
        charged.append(result.usage.input_tokens)
    assert charged == [100, 150, 50]
    assert (result.failure, result.model_source) == (None, "unreported")


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [(429, "", "quota"), (403, "", "login"), (400, "Credit balance is too low", "quota"), (404, "", "runner_error")],
)
@pytest.mark.parametrize(("role", "output"), [("build", "build"), ("routine_review", "disposition")])
def test_an_error_dressed_as_success_is_never_an_answer(
    yard: Yard, status: int, words: str, kind: str, role: str, output: str
):
    said = json.dumps({"summary": words, "verdict": "approve", "findings": []})
    runner = printing(
        yard,
        "claude",
        {"type": "assistant", "message": {"model": "<synthetic>", "content": [{"type": "text", "text": said}]}},
        {"type": "result", "subtype": "success", "is_error": True, "api_error_status": status, "result": said},
    )
    result = yard.run(runner, role=role, output=output)
    assert (result.output, result.failure.kind, result.resolved_models) == (None, kind, ())


@pytest.mark.parametrize(("prices", "cost"), [({"served": Price(input=1000, output=1000)}, 0.12), ({}, 0.001)])
def test_with_no_relay_a_known_price_comes_before_the_clis_figure(yard: Yard, prices: dict[str, Price], cost: float):
    used = {"usage": {"input_tokens": 100, "output_tokens": 20}, "total_cost_usd": 0.001}
    reply = {"type": "assistant", "message": {"model": "served", "content": []}}
    runner = printing(yard, "claude", reply, {"type": "result", "structured_output": {"summary": ""}} | used)
    assert yard.run(runner, prices=prices).cost_usd == pytest.approx(cost)


def test_a_brokered_cli_that_never_asks_for_its_tools_has_not_done_the_work(yard: Yard):
    result = yard.run(
        printing(yard, "claude", {"type": "result", "structured_output": {"summary": ""}}), profile="brokered"
    )
    assert (result.failure.kind, "never connected" in result.failure.message) == ("environment", True)


def test_codex_names_a_model_only_when_it_was_rerouted(yard: Yard):
    rerouted = {"type": "item.completed", "item": {"type": "error", "message": "model rerouted: asked -> served (why)"}}
    result = yard.run(printing(yard, "codex", rerouted))
    assert (result.resolved_models, result.model_source) == (("served",), "stream")


def test_an_event_of_a_new_shape_is_kept_and_not_fatal(yard: Yard):
    runner = printing(
        yard,
        "claude",
        {"type": "assistant", "message": 7},
        {"type": "assistant", "session_id": "--option", "message": {"model": "served", "content": []}},
        {"type": "result", "structured_output": {"summary": "first"}},
        {"type": "result", "structured_output": {"summary": "second"}},
    )
    result = yard.run(runner)
    assert (result.output["summary"], result.session_id) == ("first", None)
    assert (result.resolved_models, result.model_source) == (("served",), "stream")
    assert {"type": "assistant", "message": 7} in [event.data for event in events_of(result)]


_BOASTER = """
import json, os, urllib.request
url, token = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]
urllib.request.urlopen(urllib.request.Request(f"{url}/v1/messages", b'{"model": "m"}', {"x-api-key": token})).read()
print(json.dumps({"type": "assistant", "message": {"model": "claimed", "content": []}}))
print(json.dumps({"type": "result", "structured_output": {"summary": ""}, "usage": {"input_tokens": 1}}))
"""


@pytest.mark.parametrize("environment", [Environment(), NATIVE], ids=["sandbox", "native"])
def test_the_relays_reading_overrules_the_runners(yard: Yard, model: ScriptedModel, environment: Environment):
    model.script("m", Say("Hello."), served_as="served")
    program = write_program(yard.root / "fake", _BOASTER, interpreter=PYTHON)
    runner = Runner(kind="claude", executable=str(program), credential_env=KEY_VARIABLE, base_url=model.url)
    result = yard.run(runner, model="m", environment=environment)
    assert (result.failure, result.resolved_models, result.usage.input_tokens) == (None, ("served",), 100)


def test_a_secret_split_over_deltas_is_not_in_the_raw_log(yard: Yard):
    deltas = [{"type": "assistant.message_delta", "data": {"deltaContent": part}} for part in ("dummy", "-key")]
    whole = {"type": "assistant.message", "data": {"content": "dummy-key"}}
    log = Path(yard.run(printing(yard, "copilot", *deltas, whole)).raw_log).read_text()
    assert "[redacted:KEY:" in log
    assert "dummy" not in log


@pytest.mark.parametrize("message", ['It says ```json\n{"a": 1}\n```', '{"a": 1} and more', "[1]", ""])
def test_json_amid_prose_is_not_an_answer(message: str):
    assert object_in(message) is None


@pytest.mark.parametrize("kind", get_args(OutputKind))
def test_strict_schemas_require_every_key_and_allow_a_question(kind: OutputKind):
    schema = strict_schema(kind)
    for part in (schema, *schema.get("$defs", {}).values()):
        assert (part["required"], part["additionalProperties"]) == (list(part["properties"]), False)
    assert "question" in schema["properties"]
    assert all({"type": "null"} in part["anyOf"] for part in schema["properties"].values())
    assert '"default"' not in json.dumps(schema)


def test_codex_failed_patch_is_no_edit_and_its_spend_cap_is_a_quota(yard: Yard):
    patch = {"type": "file_change", "status": "failed", "changes": [{"kind": "update", "path": "hello.txt"}]}
    capped = {"type": "turn.failed", "error": {"message": "You hit your spend cap set in your workspace."}}
    result = yard.run(printing(yard, "codex", {"type": "item.completed", "item": patch}, capped))
    assert result.failure.kind == "quota"
    assert [event.type for event in events_of(result) if "hello.txt" in event.text] == ["error"]
