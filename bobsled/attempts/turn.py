"""One run of a runner's program: starts it, follows its output and says what came of it."""

import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from bobsled.attempts.meter import Meter
from bobsled.attempts.staging import Staging
from bobsled.attempts.totals import Totals
from bobsled.attempts.verdict import Verdict
from bobsled.contracts.attempts import AgentResult, Failure, Usage
from bobsled.environments.files import write_whole
from bobsled.environments.supervision import Exit, Watch
from bobsled.runners.adapter import Adapter, Event
from bobsled.runners.lines import Lines
from bobsled.runners.traffic import Traffic

INTERRUPTED = Failure(
    kind="interrupted",
    message="The control plane stopped while the agent was running. Resume the change to run the agent again.",
)
_REPAIR = (
    "Your final answer could not be used: {flaw}. The work that you did is kept, so do not do it again. "
    "Give the final answer once more, as one JSON object that is valid for the schema.\n"
)
_GO_ON = "The connection was lost. The work that you did is kept, so go on from where you were.\n"


def converse(staging: Staging, adapter: Adapter, prompt: str, deadline: float) -> AgentResult:
    """One turn, and one more in the same session for a sign-in renewed under it, or an answer of the wrong form."""
    request = staging.request
    if request.session_id is None:
        staging.bench.folder.totals.unlink(missing_ok=True)
    staging.transcript.add(Event("lifecycle", f"Starting {request.runner_name} with {request.model}."))
    turn = Turn(staging, adapter, deadline)
    result = turn.run(prompt)
    if result.failure and result.failure.kind == "login" and turn.sign_in_was_renewed:
        # Codex takes no lock to renew. Of two runs that do so at once, one is refused, and the other's token is good.
        staging.transcript.add(Event("lifecycle", "The sign-in was renewed meanwhile, so the session goes on."))
        has_prompt, adapter = adapter.reading.under_way, adapter.continued()
        turn = Turn(staging, adapter, deadline, result, turn.denials)
        result = turn.run(_GO_ON if has_prompt else prompt)
    if not turn.flaw or not adapter.reading.session_id:
        return result
    staging.transcript.add(Event("lifecycle", f"Asking for the answer once more: {turn.flaw}.", {"repair": True}))
    repair = _REPAIR.format(flaw=turn.flaw)
    turn = Turn(staging, adapter.continued(), deadline, result, turn.denials)
    return turn.run(repair if adapter.keeps_sessions else f"{prompt}\n\n## Your earlier answer\n\n{repair}")


class Turn:
    def __init__(
        self,
        staging: Staging,
        adapter: Adapter,
        deadline: float,
        earlier: AgentResult | None = None,
        earlier_denials: tuple[str, ...] = (),
    ) -> None:
        self._deadline = deadline
        self.flaw: str | None = None
        """What was wrong with the answer, if another turn could put that right."""
        self.sign_in_was_renewed = False
        self._staging = staging
        self._adapter = adapter
        self._earlier_denials = earlier_denials
        self._folder = staging.bench.folder
        self._traffic = Traffic()
        self._faults: list[str] = []
        self._endpoint = staging.open_endpoint(self._faults.append)
        self._stdout, self._stderr = Lines(), Lines()
        self._meter = Meter(staging.request, adapter, self._traffic, Totals.load(self._folder.totals), earlier)
        self._told = earlier.usage if earlier else Usage()
        self._saved: object = None
        self._let_others_start: Callable[[], None] = lambda: None

    @property
    def denials(self) -> tuple[str, ...]:
        by_broker = self._endpoint.broker.denials if self._endpoint else ()
        return (*self._earlier_denials, *self._adapter.reading.denials, *by_broker)

    def run(self, prompt: str) -> AgentResult:
        staging = self._staging
        with ExitStack() as stack:
            stack.callback(self._adapter.tidy)
            if self._endpoint:
                stack.callback(self._endpoint.broker.close)
            command = staging.command(self._adapter, prompt, self._endpoint, self._traffic, self._meter.excess)
            if login := staging.login:
                self._let_others_start = stack.enter_context(login.starting(staging.context.cancel))
            stamp = login and login.stamp
            staging.log.note(f"Runner: {shlex.quote(command.argv[0])}")
            self._save_progress()
            watch = Watch(
                staging.context.cancel,
                self._deadline - time.monotonic(),
                self._on_stdout,
                self._on_stderr,
                staging.request.idle_seconds,
                active_at=self._active_at,
                finished=lambda: self._adapter.reading.finished,
                must_halt=self._must_halt,
            )
            ended = staging.bench.execution.run(command, watch)
        self.sign_in_was_renewed = login is not None and login.signed_in and login.stamp != stamp
        return self._conclude(ended)

    def _active_at(self) -> float:
        return max(self._traffic.active_at, self._endpoint.broker.active_at() if self._endpoint else 0)

    def _must_halt(self) -> bool:
        if self._adapter.reading.under_way:
            self._let_others_start()
        self._take_readings()
        return bool(self._faults or self._meter.excess() or self._broker_problem() or self._traffic.is_out_of_quota())

    def _take_readings(self) -> None:
        self._adapter.poll()
        self._save_progress()
        usage = self._meter.account().usage
        if (usage.output_tokens or 0) > (self._told.output_tokens or 0):
            self._told = usage
            text = f"{usage.input_tokens or 0:,} tokens in and {usage.output_tokens:,} out so far."
            self._staging.transcript.add(Event("usage", text, usage.model_dump()))

    def _on_stdout(self, chunk: bytes) -> None:
        for line in self._stdout.feed(chunk):
            self._read(line)

    def _on_stderr(self, chunk: bytes) -> None:
        self._staging.log.write(chunk, "stderr")
        self._stderr.feed(chunk)

    def _read(self, line: bytes) -> None:
        if self._adapter.is_fragment(line):
            return
        events = self._adapter.feed(line)
        # Saved first: whoever sees the result in a log can count on its being collected.
        self._save_progress()
        self._staging.log.write(line + b"\n")
        for event in events:
            self._staging.transcript.add(event)
            if event.type == "usage":
                self._told = self._meter.account().usage

    def _save_progress(self) -> None:
        """Leave what `collect_agent` should return if the control plane dies now."""
        reading = self._adapter.reading
        state = (reading.session_id, reading.finished, self._meter.account(), self._staging.bench.network.refused)
        if state == self._saved:
            return
        self._saved = state
        outcome = (self._stop() or self._verdict().of_finished()) if reading.finished else INTERRUPTED
        write_whole(self._folder.progress, self._result(outcome).model_dump_json())
        if self._adapter.usage_is_cumulative or self._adapter.cost_is_cumulative:
            write_whole(self._folder.totals, self._meter.totals().model_dump_json())

    def _conclude(self, ended: Exit) -> AgentResult:
        if self._stdout.unfinished:
            self._read(self._stdout.unfinished)
        self._take_readings()
        if ended.ending == "exited" and not self._adapter.reading.finished:
            self._adapter.read_complaint(self._stderr.recent)
        if ended.ending == "lingered":
            lingered = "The runner did not exit after its result, and was stopped."
            self._staging.transcript.add(Event("lifecycle", lingered))
        verdict = self._verdict()
        if stop := self._stop():
            return self._result(stop)
        if not self._adapter.reading.finished:
            return self._result(verdict.of_unfinished(ended, self._stdout, self._stderr))
        self.flaw = verdict.repairable_flaw()
        return self._result(verdict.of_finished())

    def _stop(self) -> Failure | None:
        """What fails the run, however the runner ended."""
        # A valid answer has been paid for, so it is kept even if it passed a limit. The caller sees that in its usage.
        answered = self._adapter.reading.finished and not isinstance(self._verdict().of_finished(), Failure)
        if (excess := self._meter.excess()) and not answered:
            return self._verdict().failure("budget", f"{excess}, and was stopped. Any edits are kept.")
        if self._faults:
            return self._verdict().failure("environment", f"was stopped, with any edits kept. {self._faults[0]}")
        if problem := self._broker_problem():
            return self._verdict().failure("environment", f"could not use the broker: {problem}. See the raw log.")
        return None

    def _broker_problem(self) -> str | None:
        endpoint, reading = self._endpoint, self._adapter.reading
        if endpoint is None:
            return None
        # A CLI that finds no broker carries on, and would report work that it had no tools for.
        went_without = self._adapter.is_toolless and reading.finished and not (reading.error or endpoint.connected)
        return endpoint.problem or reading.broker_problem or ("it never connected" if went_without else None)

    def _verdict(self) -> Verdict:
        staging = self._staging
        return Verdict(staging.request, self._adapter.reading, self._traffic, staging.redactor, self.denials)

    def _result(self, outcome: dict[str, Any] | Failure) -> AgentResult:
        account, session_id = self._meter.account(), self._adapter.reading.session_id
        redacted = self._staging.redactor.text
        return account.but(
            output=None if isinstance(outcome, Failure) else outcome,
            failure=outcome if isinstance(outcome, Failure) else None,
            session_id=session_id and redacted(session_id),
            resolved_models=tuple(map(redacted, account.resolved_models)),
            refused_hosts=self._staging.bench.network.refused,
        )
