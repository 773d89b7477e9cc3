"""Any program as a runner: one JSON object in, JSON Lines out."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from typing import get_args

from bobsled.contracts.attempts import EventType
from bobsled.contracts.outputs import output_schema
from bobsled.runners.adapter import Adapter, Event, Json, Launch, Stage, unknown
from bobsled.runners.resets import moment
from bobsled.runners.usage import usage_of


class CommandAdapter(Adapter):
    model_source = "runner"
    cost_is_estimate = False
    keeps_sessions = False

    @property
    def is_toolless(self) -> bool:
        """Its program may be in the repository, so it always sees the workspace."""
        return False

    def upstream(self) -> None:
        return None

    def launch(self, stage: Stage) -> Launch:
        request, runner = self.request, self.request.runner
        assert runner.command
        # A program that keeps no sessions can still be given the answer to its question.
        self.reading.session_id = request.session_id or str(uuid.uuid4())
        task = {
            "role": request.role,
            "model": request.model,
            "prompt": stage.prompt,
            "change_id": request.change_id,
            "task_id": request.task_id,
            "output_schema": output_schema(request.output),
            "session_id": request.session_id,
            "profile": request.profile,
            "broker": stage.broker and asdict(stage.broker),
        }
        env = {runner.credential_env: self.key} if runner.credential_env else {}
        return Launch(runner.command, env, json.dumps(task) + "\n")

    def read(self, event: Json) -> Iterator[Event]:
        self.reading.saw_session(event.get("session_id"))
        self.reading.saw_model(event.get("resolved_model"))
        kind = event.get("type")
        if kind == "result":
            self._read_result(event)
        elif kind in get_args(EventType):
            details = {key: value for key, value in event.items() if key not in ("type", "text", "at")}
            data = details["data"] if isinstance(details.get("data"), dict) else details
            text = str(event.get("text") or event.get("message") or json.dumps(data, ensure_ascii=False))
            if kind == "text":
                self.reading.last_message = text
            if kind == "usage":
                self.reading.usage = usage_of(data)
                self.reading.saw_cost(data.get("cost_usd"))
            if event.get("denied") or data.get("denied"):
                self.reading.denials.append(text)
            yield Event(event["type"], text, data)
        else:
            yield unknown(event)

    def _read_result(self, event: Json) -> None:
        reading = self.reading
        reading.finished = True
        if event.get("is_error"):
            reading.saw_error(event.get("error") or event.get("result"), event.get("api_error_status"))
            reading.resets_at = moment(event.get("resets_at"))
        # Only `output` is an answer here; an empty object fails with the names of the missing fields.
        reading.answer = {} if event.get("output") is None else event["output"]
        reading.saw_cost(event.get("cost_usd"))
        if "usage" in event:
            reading.usage = usage_of(event["usage"])
        if isinstance(denials := event.get("permission_denials"), list):
            reading.denials += [denial if isinstance(denial, str) else json.dumps(denial) for denial in denials]
