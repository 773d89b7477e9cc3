"""One pair's try at one task, from workspace to grade. It needs no repository and no ledger, so it runs anywhere."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from bobsled.attempts.agent import collect_agent, run_agent
from bobsled.attempts.site import SiteFolder, remove_site
from bobsled.contracts.attempts import AgentRequest, AgentResult, Failure, Limits
from bobsled.contracts.config import Budgets, Pair
from bobsled.contracts.names import AgentRole, Profile
from bobsled.contracts.outputs import OutputKind, parse_output
from bobsled.contracts.suites import EvalTask
from bobsled.environments.files import remove, write_whole
from bobsled.errors import BobsledError
from bobsled.evals.grading import Judge, fault_in_answer
from bobsled.evals.place import Checked, Place
from bobsled.evals.trees import unbundle
from bobsled.workflow.routing import runner_of

_THE_MODELS_OWN = ("timeout", "invalid_output", "denied")


@dataclass(frozen=True)
class Job:
    id: str
    task: EvalTask
    role: AgentRole
    output: OutputKind
    pair: Pair
    profile: Profile
    prompt: str
    usd: float | None
    """What it may spend."""
    start: bytes
    hidden: bytes | None
    """Like `start`, a bundle of the task's commit. It stays in memory until the agent has gone."""
    solution: bytes | None
    """Likewise."""


@dataclass(frozen=True)
class Outcome:
    agent: AgentResult
    resolved: bool | None = None
    """None when the try says nothing of the model."""
    message: str = ""
    collected: bool = False
    """The agent's call was made earlier, and no new one was."""
    kept: bool = False
    """There may still be work to grade, so its folder must stay."""
    seconds: float | None = None
    transcript: bytes = b""
    checks_passed: bool | None = None
    checked: tuple[Checked, ...] = ()


def no_outcome(failure: Failure) -> Outcome:
    return Outcome(AgentResult(failure=failure), message=failure.message, kept=True)


def folder_of(home: Path, job_id: str) -> Path:
    return home / "work" / f"eval-{job_id[:16]}"


def was_begun(home: Path, job_id: str) -> bool:
    return SiteFolder(folder_of(home, job_id) / "agent").request.exists()


def forget(home: Path, job_id: str) -> None:
    """Only once its outcome is in the ledger: until then the folder is what keeps it from being paid for again."""
    folder = folder_of(home, job_id)
    SiteFolder(folder / "agent").request.unlink(missing_ok=True)
    remove_site(folder / "agent")
    remove(folder)


def perform(job: Job, place: Place) -> Outcome:
    """Calls the agent, unless this machine has an earlier call to collect. Raises only before any call is made."""
    folder, collected = folder_of(place.home, job.id), was_begun(place.home, job.id)
    result = collect_agent(folder / "agent", place.context.secrets) if collected else _call(job, place, folder)
    clock, transcript = folder / "seconds", Path(result.transcript) if result.transcript else None
    outcome = Outcome(
        result,
        message=result.failure.message if result.failure else "",
        collected=collected,
        seconds=float(clock.read_text()) if clock.exists() else None,
        transcript=transcript.read_bytes() if transcript else b"",
    )
    if result.failure:
        return replace(outcome, resolved=False) if _to_blame(result, place.policy.config.budgets) else outcome
    fault = fault_in_answer(job.task, parse_output(job.output, result.output))
    if fault or not (job.hidden and job.task.hidden):
        return replace(outcome, resolved=not fault, message=fault or "")
    try:
        judge = Judge(place, unbundle(folder / "mirror.git", job.hidden, job.task.hidden), job.task, job.solution)
        fault = judge.fault_in(result.harvest)
    except (BobsledError, OSError) as error:
        return replace(outcome, kept=True, message=str(error))
    found = tuple(judge.checked)
    return replace(outcome, resolved=not fault, message=fault or "", checks_passed=judge.checks_passed, checked=found)


def _call(job: Job, place: Place, folder: Path) -> AgentResult:
    forget(place.home, job.id)
    folder.mkdir(mode=0o700, parents=True)
    # A workspace can read all of its mirror's objects, so this one gets a mirror with nothing else in it.
    mirror = unbundle(folder / "mirror.git", job.start, job.task.start)
    config = place.policy.config
    request = AgentRequest(
        site=place.site(folder / "agent", mirror, job.task.start, job.task.base),
        role=job.role,
        runner_name=job.pair.runner,
        runner=runner_of(job.pair, config),
        model=job.pair.model,
        profile=job.profile,
        prompt=job.prompt,
        output=job.output,
        timeout_seconds=config.budgets.attempt_minutes * 60,
        idle_seconds=config.budgets.idle_minutes * 60,
        limits=Limits(tokens=config.budgets.attempt_tokens, usd=job.usd),
        prices=place.policy.prices,
        change_id=f"eval-{job.id[:12]}",
        task_id=job.task.id,
    )
    started = time.monotonic()
    result = run_agent(request, place.context)
    write_whole(folder / "seconds", f"{time.monotonic() - started:.3f}")
    return result


def _to_blame(result: AgentResult, budgets: Budgets) -> bool:
    """Passing an attempt's usual limit is the model's doing. Being cut short by the eval's own budget is not."""
    assert result.failure
    if result.failure.kind != "budget":
        return result.failure.kind in _THE_MODELS_OWN and not result.ended_in_setup
    tokens = (result.usage.input_tokens or 0) + (result.usage.output_tokens or 0)
    return tokens > budgets.attempt_tokens or (result.cost_usd or 0) > budgets.attempt_usd
