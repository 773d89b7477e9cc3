"""Runs one agent, from checkout to harvest, and collects what a crash left of one."""

import time
from collections.abc import Mapping
from pathlib import Path

from bobsled.attempts.furnishing import Lacking, lfs_store
from bobsled.attempts.runtime import Context
from bobsled.attempts.site import SiteFolder
from bobsled.attempts.staging import Staging
from bobsled.attempts.transcript import Transcript
from bobsled.attempts.turn import INTERRUPTED, converse
from bobsled.attempts.workbench import Workbench
from bobsled.contracts.attempts import AgentRequest, AgentResult, Failure, FailureKind, Site
from bobsled.contracts.base import Record
from bobsled.environments.files import write_whole
from bobsled.environments.logs import Log
from bobsled.environments.redaction import Redactor, spellings
from bobsled.errors import BobsledError
from bobsled.git.harvest import harvest
from bobsled.limits import AGENT_LOG_AT_EACH_END
from bobsled.runners.adapter import Adapter, Event
from bobsled.runners.registry import adapter_for


class _Begun(Record):
    """What `collect_agent` needs to know of a request."""

    site: Site
    secrets_given: tuple[str, ...]
    """The names of the secrets that the run could read."""


def transcript_path(directory: Path) -> Path:
    """AgentEvent lines, redacted and written as they happen."""
    return SiteFolder(directory).transcript


def begin_run(directory: Path) -> None:
    """Clear away an earlier run in this folder, keeping only what continues its session."""
    SiteFolder(directory).clear_run()


def run_agent(request: AgentRequest, context: Context) -> AgentResult:
    """A fault of the runner, the environment or set-up is a typed failure, never an exception."""
    folder = SiteFolder(Path(request.site.directory))
    redactor = context.runtime.redactor(context.secrets)
    bench = None
    try:
        folder.clear_run()
        # These settings may hold secrets, which stay in memory.
        site = request.site.but(setup=(), lock=(), registries=(), resources={})
        begun = _Begun(site=site, secrets_given=_secrets_given(request, context))
        write_whole(folder.request, begun.model_dump_json())
        with (
            Transcript(folder.transcript, redactor) as transcript,
            Log(folder.raw_log, redactor, AGENT_LOG_AT_EACH_END) as log,
        ):
            adapter = adapter_for(request, context.secrets)
            bench = Workbench(request.site, context, request.role, writable=request.profile != "read_only")
            result = _attempt(Staging(request, context, bench, transcript, log), adapter)
            write_whole(folder.progress, result.model_dump_json())
            transcript.add(Event("error", result.failure.message) if result.failure else Event("lifecycle", "Done."))
    except (BobsledError, OSError) as error:
        result = _progress(folder).but(output=None, failure=_failure_from(error, folder, redactor))
    result = _finish(folder, result, context.secrets, redactor)
    # Edits that could not be collected stay where the failure says they are.
    if bench and (result.harvest or not folder.baseline.exists()):
        bench.give_back()
    return result


def collect_agent(directory: Path, secrets: Mapping[str, str] | None = None) -> AgentResult:
    """What a run came to, after the control plane that began it has died. Never starts an agent.

    A secret that the run could read is looked for in its edits, which are refused if `secrets` lacks it.
    """
    folder = SiteFolder(directory)
    return _stored(folder.result) or _finish(folder, _progress(folder), secrets or {}, Redactor(secrets or {}, b""))


def _attempt(staging: Staging, adapter: Adapter) -> AgentResult:
    request, context, bench, log = staging.request, staging.context, staging.bench, staging.log
    deadline = time.monotonic() + request.timeout_seconds
    try:
        bench.check_out(log.note)
    except Lacking as lacking:
        return _failed("setup", staging.redactor.text(lacking.message))
    prompt = request.prompt
    if bench.workspace.writable:
        if request.site.setup:
            staging.transcript.add(Event("lifecycle", "Setting up the workspace."))
        failure = bench.set_up(log, request.timeout_seconds)
        bench.folder.save_baseline(bench.baseline)
        if failure and not context.cancel.is_set():
            account = staging.redactor.text(failure.message)
            if not failure.by_command:
                return _failed("setup", account)
            if failure.exit.ending == "timeout":
                account += " If it needs longer, raise `budgets.attempt_minutes`."
                return _failed("timeout", account).but(ended_in_setup=True)
            account += f" Its output ends:\n{log.tail()}"
            if request.setup_must_pass:
                account += "\nCorrect `setup` in .bobsled/config.yaml, or what it needs."
                return _failed("setup", account).but(refused_hosts=bench.network.refused)
            prompt += f"\n\n## Set-up failed\n\nThe workspace is not fully set up; repair the cause. {account}\n"
    if context.cancel.is_set():
        return _failed("cancelled", "The run was cancelled before the agent started.")
    return converse(staging, adapter, prompt, deadline)


def _finish(folder: SiteFolder, result: AgentResult, secrets: Mapping[str, str], redactor: Redactor) -> AgentResult:
    result = result.but(
        transcript=str(folder.transcript) if folder.transcript.exists() else None,
        raw_log=str(folder.raw_log) if folder.raw_log.exists() else None,
    )
    try:
        folder.end_processes()
        if folder.baseline.exists():
            begun = _Begun.model_validate_json(folder.request.read_bytes())
            baseline = folder.read_baseline()
            forms = {name: spellings(value) for name, value in secrets.items()}
            found = harvest(folder.checkout(begun.site), baseline, forms, lambda: lfs_store(begun.site))
            unknown = [name for name in begun.secrets_given if name not in secrets]
            unsearched = [f"the edits could not be searched for the value of {name}" for name in unknown]
            result = result.but(harvest=found.but(refused=(*map(redactor.text, found.refused), *unsearched)))
        if folder.run.exists():
            write_whole(folder.result, result.model_dump_json())
    except (BobsledError, OSError, ValueError) as error:
        message = f"The agent's work could not be collected, and is still in {folder.workspace}: {error}"
        return result.but(output=None, failure=Failure(kind="environment", message=redactor.text(message)))
    return result


def _failure_from(error: BobsledError | OSError, folder: SiteFolder, redactor: Redactor) -> Failure:
    if isinstance(error, BobsledError):
        return Failure(kind="login" if error.code == "login" else "environment", message=redactor.text(error.message))
    return Failure(kind="environment", message=redactor.text(f"The agent could not be run {folder.trouble(error)}"))


def _secrets_given(request: AgentRequest, context: Context) -> tuple[str, ...]:
    own = request.runner.credential_env if request.runner.kind == "command" else None
    resources = request.site.environment.chosen(request.site.resources).values()
    values = [*context.env.values(), *(value for resource in resources for value in resource.env.values())]
    return tuple(
        name
        for name, secret in context.secrets.items()
        if secret and (name == own or any(secret in value for value in values))
    )


def _stored(path: Path) -> AgentResult | None:
    try:
        return AgentResult.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def _progress(folder: SiteFolder) -> AgentResult:
    return _stored(folder.progress) or AgentResult(failure=INTERRUPTED)


def _failed(kind: FailureKind, message: str) -> AgentResult:
    return AgentResult(failure=Failure(kind=kind, message=message))
