"""One model reply, as the server-sent events of each provider's API."""

import json
import uuid
from typing import Any

from bobsled.evals.scripted.steps import Call

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
"""What every reply reports."""
_TOTAL = INPUT_TOKENS + OUTPUT_TOKENS

Reply = Call | str


def _id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex}"


def _named(*events: tuple[str, dict[str, Any]]) -> list[str]:
    return [f"event: {name}\ndata: {json.dumps({'type': name} | fields)}\n\n" for name, fields in events]


def messages(reply: Reply, model: str, cached: int = 0) -> list[str]:
    opening: dict[str, Any]
    if isinstance(reply, Call):
        opening = {"type": "tool_use", "id": _id("toolu"), "name": reply.tool, "input": {}}
        piece, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        opening, piece, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    usage = {"input_tokens": INPUT_TOKENS - cached, "output_tokens": 0}
    usage |= {"cache_read_input_tokens": cached} if cached else {}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    return _named(
        ("message_start", {"message": message}),
        ("content_block_start", {"index": 0, "content_block": opening}),
        ("content_block_delta", {"index": 0, "delta": piece}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        ("message_stop", {}),
    )


def responses(reply: Reply, model: str, cached: int = 0) -> list[str]:
    item: dict[str, Any] = {"id": _id("item")}
    if isinstance(reply, str):
        item |= {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    elif isinstance(reply.arguments, str):
        item |= {"type": "custom_tool_call", "call_id": _id("call"), "name": reply.tool, "input": reply.arguments}
    else:
        arguments = json.dumps(reply.arguments)
        item |= {"type": "function_call", "call_id": _id("call"), "name": reply.tool, "arguments": arguments}
        item |= {"namespace": reply.namespace} if reply.namespace else {}
    response = {"id": _id("resp"), "object": "response", "model": model}
    usage: dict[str, Any] = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": _TOTAL}
    usage |= {"input_tokens_details": {"cached_tokens": cached}} if cached else {}
    return _named(
        ("response.created", {"response": response}),
        ("response.output_item.done", {"output_index": 0, "item": item}),
        ("response.completed", {"response": response | {"status": "completed", "output": [item], "usage": usage}}),
    )


def chat_completions(reply: Reply, model: str, cached: int = 0) -> list[str]:
    delta: dict[str, Any]
    if isinstance(reply, Call):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    else:
        delta, stop = {"content": reply}, "stop"
    usage: dict[str, Any] = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": _TOTAL}
    usage |= {"prompt_tokens_details": {"cached_tokens": cached}} if cached else {}
    common = {"id": _id("chat"), "object": "chat.completion.chunk", "created": 1, "model": model}
    chunks: tuple[dict[str, Any], ...] = (
        {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
        {"choices": [], "usage": usage},
    )
    return [*(f"data: {json.dumps(common | chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]
