"""Gives the broker a run's workspace, and sandboxes of its own to run commands in."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from bobsled.attempts import dependencies
from bobsled.attempts.runtime import Context
from bobsled.attempts.transcript import Transcript
from bobsled.attempts.workbench import Workbench
from bobsled.broker.calls import Broker, Oversight
from bobsled.broker.files import Failed, Files
from bobsled.broker.tools import Workshop
from bobsled.contracts.attempts import AgentRequest
from bobsled.environments.logs import Log
from bobsled.environments.redaction import Redactor
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import Refusal
from bobsled.runners.adapter import Event

_KEPT_AT_EACH_END = 15_000


def open_broker(
    request: AgentRequest,
    context: Context,
    bench: Workbench,
    transcript: Transcript,
    log: Log,
    on_fault: Callable[[str], None],
) -> Broker:
    redactor = context.runtime.redactor(context.secrets)
    commands = _Commands(bench, redactor, transcript, log, request.timeout_seconds, on_fault)
    files = Files(bench.folder.workspace, bench.seen_at)
    shop = Workshop(files, redactor, commands.run, commands.sync, commands.claim)
    oversight = Oversight(context.authorize, context.record, lambda *event: transcript.add(Event(*event)))
    return Broker(request.profile, shop, oversight)


@dataclass
class _Commands:
    runners_bench: Workbench
    redactor: Redactor
    transcript: Transcript
    raw_log: Log
    sync_seconds: float
    on_fault: Callable[[str], None]

    @cached_property
    def _bench(self) -> Workbench:
        return self.runners_bench.for_broker()

    def run(self, argv: tuple[str, ...], cwd: str, seconds: float, stop: threading.Event) -> tuple[Exit, str]:
        with self._new_log() as log:

            def note(message: str) -> None:
                log.note(message)
                self.transcript.add(Event("error", message))

            command = replace(self._bench.command(argv, note, cwd), trusted=False)
            try:
                ended = self._bench.execution.run(command, Watch(stop, seconds, log.write))
            except Refusal as refusal:
                self.on_fault(refusal.message)
                raise
        return ended, self._output(log)

    def sync(self, stop: threading.Event) -> str:
        with self._new_log() as log:
            failure = dependencies.sync(self._bench, log, stop, self.sync_seconds)
        if failure:
            raise Failed(self._output(log))
        return self._output(log)

    def claim(self, path: str) -> None:
        folder = self.runners_bench.folder
        if (baseline := folder.read_baseline()).made_test()(path):
            folder.save_baseline(baseline.but(claimed=(*baseline.claimed, path)))

    def _new_log(self) -> Log:
        return Log(self._bench.folder.broker_log, self.redactor, _KEPT_AT_EACH_END)

    def _output(self, log: Log) -> str:
        output = log.path.read_bytes()
        self.raw_log.write(output, "broker")
        return output.decode(errors="replace")
