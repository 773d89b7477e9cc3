"""One run of a runner's program: starts it, follows its output and says what came of it."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bobsled.attempts.runtime import Context
from bobsled.attempts.totals import Totals
from bobsled.attempts.transcript import Transcript
from bobsled.attempts.verdict import Verdict
from bobsled.attempts.workbench import Workbench
from bobsled.contracts.attempts import AgentRequest, AgentResult, Failure, Usage
from bobsled.environments.execution import Command, Share
from bobsled.environments.files import write_whole
from bobsled.environments.logs import Log
from bobsled.environments.supervision import Exit, Watch
from bobsled.runners.adapter import Adapter, Event, Stage
from bobsled.runners.lines import Lines
from bobsled.runners.traffic import Traffic

if TYPE_CHECKING:
    from bobsled.runners.relay import Relay

INTERRUPTED = Failure(
    kind="interrupted",
    message="The control plane stopped while the agent was running. Resume the change to run the agent again.",
)


class Turn:
    def __init__(
        self,
        request: AgentRequest,
        context: Context,
        adapter: Adapter,
        bench: Workbench,
        transcript: Transcript,
        log: Log,
    ) -> None:
        self._request = request
        self._context = context
        self._adapter = adapter
        self._bench = bench
        self._folder = bench.folder
        if request.session_id is None:
            self._folder.totals.unlink(missing_ok=True)
        self._before = Totals.load(self._folder.totals)
        self._transcript = transcript
        self._log = log
        self._redactor = context.runtime.redactor(context.secrets)
        self._traffic = Traffic()
        self._stdout, self._stderr = Lines(), Lines()
        self._verdict = Verdict(request, adapter.reading, self._traffic, self._redactor)
        self._saved: object = None

    def run(self, prompt: str) -> AgentResult:
        command = self._command(prompt)
        self._transcript.add(Event("lifecycle", f"Starting {self._request.runner_name} with {self._request.model}."))
        self._log.note(f"Runner: {shlex.quote(command.argv[0])}")
        self._save_progress()
        watch = Watch(
            self._context.cancel,
            self._request.timeout_seconds,
            self._on_stdout,
            self._on_stderr,
            self._request.idle_seconds,
            active_at=lambda: self._traffic.active_at,
            finished=lambda: self._adapter.reading.finished,
        )
        return self._conclude(self._bench.execution.run(command, watch))

    def _command(self, prompt: str) -> Command:
        self._folder.runner_state.mkdir(exist_ok=True)
        state = Share("runner", self._folder.runner_state, writable=True)
        execution = self._bench.execution
        cache = Path(self._request.site.data_home, "cache")
        stage = Stage(execution, self._bench.seen_at, state, cache, self._context.cancel, prompt)
        services = {}
        if relay := self._relay():
            port = execution.reserve_port()
            services[port] = relay
            stage = replace(stage, relay_url=f"http://127.0.0.1:{port}", relay_token=relay.token)
        launch = self._adapter.launch(stage)
        command = self._bench.command(launch.argv, self._note)
        return replace(
            command,
            env={**command.env, **launch.env},
            stdin=launch.stdin.encode(errors="replace"),
            shares=(*command.shares, *launch.shares),
            services={**command.services, **services},
        )

    def _relay(self) -> "Relay | None":
        if (upstream := self._adapter.upstream()) is None:
            return None
        # Importing aiohttp takes longer than a whole run of a `command` runner, which never needs it.
        from bobsled.runners.relay import Relay

        return Relay(upstream, self._traffic, self._redactor, self._note)

    def _note(self, message: str) -> None:
        self._log.note(message)
        self._transcript.add(Event("error", message))

    def _on_stdout(self, chunk: bytes) -> None:
        for line in self._stdout.feed(chunk):
            self._read(line)

    def _on_stderr(self, chunk: bytes) -> None:
        self._log.write(chunk, "stderr")
        self._stderr.feed(chunk)

    def _read(self, line: bytes) -> None:
        if self._adapter.is_fragment(line):
            return
        events = self._adapter.feed(line)
        # Saved first: whoever sees the result in a log can count on its being collected.
        self._save_progress()
        self._log.write(line + b"\n")
        for event in events:
            self._transcript.add(event)

    def _save_progress(self) -> None:
        """Leave what `collect_agent` should return if the control plane dies now."""
        reading = self._adapter.reading
        state = (reading.session_id, reading.finished, len(reading.models), self._traffic.revision)
        if state == self._saved:
            return
        self._saved = state
        outcome = self._verdict.of_finished() if reading.finished else INTERRUPTED
        write_whole(self._folder.progress, self._result(outcome).model_dump_json())
        if reading.finished:
            totals = Totals(
                usage=self._before.usage if reading.usage == Usage() else reading.usage,
                cost_usd=reading.cost_usd or self._before.cost_usd,
            )
            write_whole(self._folder.totals, totals.model_dump_json())

    def _conclude(self, ended: Exit) -> AgentResult:
        if self._stdout.unfinished:
            self._read(self._stdout.unfinished)
        if ended.ending == "lingered":
            self._transcript.add(Event("lifecycle", "The runner did not exit after its result, and was stopped."))
        if self._adapter.reading.finished:
            return self._result(self._verdict.of_finished())
        return self._result(self._verdict.of_unfinished(ended, self._stdout, self._stderr))

    def _result(self, outcome: dict[str, object] | Failure) -> AgentResult:
        reading, traffic = self._adapter.reading, self._traffic
        usage = self._before.usage_since(reading.usage) if self._adapter.usage_is_cumulative else reading.usage
        cost = self._before.cost_since(reading.cost_usd) if self._adapter.cost_is_cumulative else reading.cost_usd
        # Once the relay has carried a reply, only its reading counts: the agent can write to the runner's output.
        models = tuple(map(self._redactor.text, traffic.models if traffic.replies else reading.models))
        return AgentResult(
            output=None if isinstance(outcome, Failure) else outcome,
            failure=outcome if isinstance(outcome, Failure) else None,
            session_id=reading.session_id and self._redactor.text(reading.session_id),
            resolved_models=models,
            model_source="unreported" if not models else "relay" if traffic.replies else self._adapter.model_source,
            usage=usage if traffic.usage == Usage() else traffic.usage,
            cost_usd=cost,
        )
