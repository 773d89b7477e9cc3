"""A short session in each runner's own events, and the way from its bytes to the result that the ledger keeps."""

import json
import os
from pathlib import Path

from bobsled.attempts.meter import Meter
from bobsled.attempts.totals import Totals
from bobsled.attempts.transcript import Transcript
from bobsled.attempts.verdict import Verdict
from bobsled.contracts.attempts import AgentRequest, AgentResult, Failure
from bobsled.contracts.base import canonical_json
from bobsled.contracts.config import Runner
from bobsled.environments.redaction import Redactor
from bobsled.runners.claude import ClaudeAdapter
from bobsled.runners.codex import CodexAdapter
from bobsled.runners.command import CommandAdapter
from bobsled.runners.copilot import CopilotAdapter
from bobsled.runners.lines import Lines
from bobsled.runners.traffic import Traffic

ADAPTERS = {"claude": ClaudeAdapter, "codex": CodexAdapter, "copilot": CopilotAdapter, "command": CommandAdapter}
ANSWER = {"verdict": "approve", "summary": "Très bien \U0001f44d\u2028", "findings": []}
_SAID = json.dumps(ANSWER, ensure_ascii=False)
_USAGE = {"input_tokens": 100, "output_tokens": 7}
_REDACTOR = Redactor({"KEY": "dummy-secret"}, b"key")


def _of(kind, **fields):
    return {"type": kind, **fields}


def _item(kind, **fields):
    return _of("item.completed", item=_of(kind, **fields))


_WORK = {
    "claude": [
        _of("system", subtype="init", session_id="s1", mcp_servers=[{"name": "bobsled", "status": "connected"}]),
        _of("stream_event", event=_of("message_start", message={"model": "m", "usage": _USAGE})),
        _of("stream_event", event=_of("message_delta", usage={"output_tokens": 9})),
        _of("assistant", message={"model": "m", "content": [_of("tool_use", name="Bash", input={"command": "ls"})]}),
        _of("assistant", message={"content": [_of("tool_use", name="Read", input={}), _of("text", text=_SAID)]}),
        _of("user", message={"content": [_of("tool_result", content="a.py")]}),
        _of("rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": 1}),
    ],
    "codex": [
        _of("thread.started", thread_id="s1"),
        _of("turn.started"),
        _of("item.started", item=_of("command_execution", command="ls")),
        _item("command_execution", command="ls", status="declined", exit_code=1, aggregated_output="no"),
        _item("file_change", changes=[{"kind": "add", "path": "a.py"}]),
        _item("error", message="model rerouted: a -> m"),
        _item("agent_message", text=_SAID),
    ],
    "copilot": [
        _of("session.mcp_servers_loaded", data={"servers": [{"name": "bobsled", "status": "connected"}]}),
        _of("tool.execution_start", data={"toolCallId": "c", "toolName": "edit", "arguments": {"path": "a.py"}}),
        _of("tool.execution_complete", data={"toolCallId": "c", "error": {"code": "denied", "message": "no"}}),
        _of("tool.execution_complete", data={"toolCallId": "d", "fileEdits": [{"kind": "edit", "path": "a.py"}]}),
        _of("assistant.message", data={"content": _SAID}),
    ],
    "command": [
        _of("text", text="Looking.", session_id="s1"),
        _of("tool", data={"denied": True, "name": "rm"}),
        _of("usage", **_USAGE, cost_usd=0.125),
    ],
}
_CLAUDES = _of(
    "result",
    subtype="success",
    result=_SAID,
    structured_output=ANSWER,
    usage=_USAGE,
    total_cost_usd=0.25,
    modelUsage={"m": {"costBasis": "list"}},
    permission_denials=[{"tool_name": "Bash", "tool_input": {}}],
)
_COMMANDS = _of("result", output=ANSWER, resolved_model="m", cost_usd=0.25, usage=_USAGE, permission_denials=["rm"])
_QUOTA = "Too many requests, status 429. Try again in 5m."
_ENDINGS = {
    "claude": ([_CLAUDES], [_CLAUDES | {"is_error": True, "api_error_status": 429}]),
    "codex": ([_of("turn.completed", usage=_USAGE)], [_of("turn.failed", error={"message": _QUOTA})]),
    "copilot": (
        [_of("result", sessionId="s1", exitCode=0)],
        [_of("session.error", data={"message": _QUOTA, "statusCode": 429}), _of("result", sessionId="s1", exitCode=0)],
    ),
    "command": (
        [_COMMANDS],
        [_COMMANDS | {"is_error": True, "error": _QUOTA, "api_error_status": 429, "resets_at": 60}],
    ),
}
SUCCEEDING = {kind: work + _ENDINGS[kind][0] for kind, work in _WORK.items()}
FAILING = {kind: work + _ENDINGS[kind][1] for kind, work in _WORK.items()}
"""These give a valid answer too, which must not be taken."""


def printed(events):
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


def request_for(kind):
    runner = Runner(kind=kind, command=("agent",) if kind == "command" else None)
    fields = {"runner": runner, "runner_name": kind, "model": "m", "output": "disposition", "profile": "read_only"}
    return AgentRequest.model_construct(**fields)


def result_of(kind, chunks):
    request, lines, traffic = request_for(kind), Lines(), Traffic()
    adapter = ADAPTERS[kind](request, kind, "")
    # As on a second turn, whose figures are added to the first's.
    meter = Meter(request, adapter, traffic, Totals(), AgentResult(cost_usd=0.0))
    with Transcript(Path(os.devnull), _REDACTOR) as transcript:
        for line in (*(line for chunk in chunks for line in lines.feed(chunk)), lines.unfinished):
            for event in () if adapter.is_fragment(line) else adapter.feed(line):
                transcript.add(event)
    reading = adapter.reading
    outcome = Verdict(request, reading, traffic, _REDACTOR, tuple(reading.denials)).of_finished()
    key = "failure" if isinstance(outcome, Failure) else "output"
    result = meter.account().but(session_id=reading.session_id, **{key: outcome} if reading.finished else {})
    canonical_json(AgentResult.model_validate_json(result.model_dump_json()))
    return result
