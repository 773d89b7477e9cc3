"""A whole `command` runner, on the standard library alone: a small agent for a Chat Completions endpoint.

Usage: python reference_runner.py BASE_URL. The adapter suite runs it against the scripted model.
"""

import http.client
import json
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_OWN_TOOLS = {"read_only": ("read",), "isolated": ("read", "write", "patch", "run"), "brokered": ()}
_BROKER = "bobsled-"
_TRIES = 3


def emit(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def post(url: str, body: Json, **headers: str) -> bytes:
    headers |= {"Content-Type": "application/json", "User-Agent": "bobsled-reference"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return bytes(reply.read())


class Agent:
    def __init__(self, url: str, task: Json) -> None:
        self.url = url
        self.task = task
        self.session_id = task["session_id"] or str(uuid.uuid4())
        # HOME outlives the run, so a later turn of the session finds this.
        self.memory = Path.home() / f"session-{self.session_id}.json"
        self.messages: list[Json] = json.loads(self.memory.read_text()) if task["session_id"] else []
        self.usage = {"input_tokens": 0, "output_tokens": 0, "cache_read_tokens": 0}
        self.tools = [
            *_OWN_TOOLS[task["profile"]],
            *(_BROKER + name for name in (task["broker"] or {}).get("tools", ())),
        ]

    def run(self) -> None:
        emit("lifecycle", text="The session began.", session_id=self.session_id)
        self.messages.append({"role": "user", "content": self.task["prompt"]})
        while calls := self.ask().get("tool_calls"):
            for call in calls:
                result = self.use(call["function"]["name"], json.loads(call["function"]["arguments"]))
                self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        self.memory.write_text(json.dumps(self.messages))
        said = self.messages[-1]["content"]
        emit("text", text=said)
        emit("result", output=json.loads(said) if said.startswith("{") else None, usage=self.usage)

    def ask(self) -> Json:
        tools = [{"type": "function", "function": {"name": name}} for name in self.tools]
        body = {"model": self.task["model"], "messages": self.messages, "tools": tools, "stream": True}
        for tries_left in reversed(range(_TRIES)):
            try:
                lines = post(f"{self.url}/chat/completions", body).splitlines()
                break
            except urllib.error.HTTPError as error:
                if error.code < 500 or not tries_left:
                    raise
                emit("error", text=f"Retrying after HTTP {error.code}.")
        first, *_, last = (json.loads(line[6:]) for line in lines if line.startswith(b"data: {"))
        self.usage["input_tokens"] += last["usage"]["prompt_tokens"]
        self.usage["output_tokens"] += last["usage"]["completion_tokens"]
        self.usage["cache_read_tokens"] += last["usage"].get("prompt_tokens_details", {}).get("cached_tokens", 0)
        emit("usage", resolved_model=first["model"], data=self.usage)
        self.messages.append(first["choices"][0]["delta"])
        return self.messages[-1]

    def use(self, name: str, given: Json) -> str:
        if name not in self.tools:
            emit("error", text=f"{name} is not allowed", denied=True)
            return "That tool is not allowed."
        if name.startswith(_BROKER):
            return self.call_broker(name.removeprefix(_BROKER), given)
        if name == "run":
            emit("command", text=" ".join(given["argv"]))
            # To a file, since a pipe would stay open for as long as anything that the command started.
            with (Path.home() / "output").open("w+") as output:
                status = subprocess.run(
                    given["argv"], stdin=subprocess.DEVNULL, stdout=output, stderr=output
                ).returncode
            emit("tool", text=f"The command ended with status {status}.")
            return (Path.home() / "output").read_text(errors="replace")
        file = Path(given["path"])
        if name == "read":
            emit("tool", text=f"read {file}")
            return file.read_text()
        file.write_text(given["content"] if name == "write" else file.read_text().replace(given["old"], given["new"]))
        emit("file", text=f"{name} {file}", path=str(file))
        return "Done."

    def call_broker(self, name: str, arguments: Json) -> str:
        broker = self.task["broker"]
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        accept = "application/json, text/event-stream"
        reply = post(broker["url"], call, Authorization=f"Bearer {broker['token']}", Accept=accept)
        return str(json.loads(reply)["result"]["content"][0]["text"])


def main() -> None:
    try:
        Agent(sys.argv[1], json.load(sys.stdin)).run()
    except urllib.error.HTTPError as error:
        resets_at = datetime.now(UTC) + timedelta(seconds=float(error.headers.get("retry-after", 0)))
        said = error.read().decode(errors="replace")
        emit("result", is_error=True, error=said, api_error_status=error.code, resets_at=resets_at.isoformat())
    except http.client.IncompleteRead:
        emit("error", text="The model's reply broke off.")


if __name__ == "__main__":
    main()
