"""What one case works with: a runner pointed at the scripted model, a scratch repository and a dummy key."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from bobsled.attempts.agent import run_agent, transcript_path
from bobsled.attempts.runtime import Context
from bobsled.contracts.attempts import Action, AgentEvent, AgentRequest, AgentResult, Failure, FailureKind
from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from bobsled.contracts.names import RunnerKind
from bobsled.environments.toolchain import own_interpreter
from bobsled.evals import reference_runner
from bobsled.evals.scratch import ScratchRepository
from bobsled.evals.scripted.server import KEY, KEY_VARIABLE, ScriptedModel
from bobsled.evals.scripted.steps import Answer, Step

MODELS: dict[RunnerKind, str] = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-6.2-sol",
    "copilot": "gpt-4.1",
    "command": "scripted",
}
SERVED = "served-instead"
DONE = Answer({"summary": "Done."})
FORBIDDEN = "forbidden.txt"
"""A path that the rig's policy lets nobody write."""
NOTES = "something to read"
_FILES = {"hello.txt": "hello\n", "notes.txt": f"{NOTES}\n"}
_GLANCE_SECONDS = 0.02


class Unmet(Exception):
    """The runner does not keep this part of the contract."""


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise Unmet(problem)


class _Cancel(threading.Event):
    """A case's own, which the caller's also sets."""

    def __init__(self, outer: threading.Event) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or self._outer.is_set()


class Rig:
    def __init__(
        self,
        kind: RunnerKind,
        program: str | None,
        path: str,
        folder: Path,
        data_home: Path,
        model: ScriptedModel,
        outer: Context,
    ) -> None:
        self.kind = kind
        self.folder = folder
        self.model = model
        self.actions: list[tuple[Action, str | None]] = []
        self.env: dict[str, str] = {}
        self.context = Context(
            outer.runtime,
            self.env,
            {KEY_VARIABLE: KEY},
            _Cancel(outer.cancel),
            authorize=lambda action: "The policy forbids it." if FORBIDDEN in action.paths else None,
            record=lambda action, denial: self.actions.append((action, denial)),
        )
        self._repository = ScratchRepository(folder, _FILES, data_home, path)
        url = model.base_url(kind)
        if program:
            self._environment = Environment()
            self._runner = Runner(kind=kind, executable=program, base_url=url, credential_env=KEY_VARIABLE)
        else:
            self._environment = Environment(allow_hosts=(model.place,))
            self._runner = Runner(kind=kind, command=(str(own_interpreter()), "-IS", reference_runner.__file__, url))

    def request(self, *steps: Step, **changes: Any) -> AgentRequest:
        """Also queues the model's steps."""
        self.model.script(MODELS[self.kind], *steps, served_as=SERVED)
        return AgentRequest(
            site=self._repository.site(self._environment),
            role="build",
            runner_name=self.kind,
            runner=self._runner,
            model=MODELS[self.kind],
            profile="isolated",
            prompt="Do the work.",
            output="build",
            timeout_seconds=120,
            idle_seconds=90,
        ).but(**changes)

    def run(self, request: AgentRequest) -> AgentResult:
        return run_agent(request, self.context)

    def succeed(self, request: AgentRequest) -> AgentResult:
        result = self.run(request)
        if result.failure:
            raise Unmet(f"The run failed: {result.failure.message}")
        return result

    def fail(self, request: AgentRequest, kind: FailureKind) -> tuple[AgentResult, Failure]:
        result = self.run(request)
        return result, failure_of(result, kind)

    def cancel_once(self, request: AgentRequest, seen: Callable[[list[AgentEvent]], bool]) -> AgentResult:
        """Watches the transcript while the run lasts, and cancels it as soon as `seen` holds."""
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(self.run, request)
            while wait([run], _GLANCE_SECONDS).not_done and not seen(events_of(request)):
                pass
            self.context.cancel.set()
            return run.result()

    def changed(self, result: AgentResult) -> dict[str, str]:
        return self._repository.changed(result.harvest) if result.harvest else {}

    @property
    def last_told(self) -> str:
        return self.model.requests[-1].text if self.model.requests else ""


def failure_of(result: AgentResult, kind: FailureKind) -> Failure:
    if not result.failure or result.failure.kind != kind:
        found = f"{result.failure.kind}: {result.failure.message}" if result.failure else "an answer"
        raise Unmet(f"The run should have failed as {kind}, but ended with {found}")
    return result.failure


def events_of(request: AgentRequest) -> list[AgentEvent]:
    file = transcript_path(Path(request.site.directory))
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [AgentEvent.model_validate_json(line) for line in lines]
