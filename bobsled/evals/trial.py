"""Trials: the conformance suite for an environment, and one small real task for a runner."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from bobsled.attempts.agent import run_agent
from bobsled.attempts.checks import run_checks
from bobsled.attempts.preflight import probe_runner
from bobsled.attempts.runtime import Context
from bobsled.contracts.attempts import AgentRequest, AgentResult, CheckRequest, Limits
from bobsled.contracts.config import Check, Price, Runner
from bobsled.contracts.environments import Environment, EnvironmentTrial
from bobsled.contracts.names import Profile
from bobsled.contracts.runners import Trial
from bobsled.environments.providers import trial_settings
from bobsled.errors import Refusal
from bobsled.evals.conformance import run_conformance
from bobsled.evals.scratch import ScratchRepository

# In shell, so that the task needs no toolchain.
_FILES = {
    "largest.sh": """\
# Prints the largest of the integers that it is given.
largest=0
for number in "$@"; do
    if [ "$number" -gt "$largest" ]; then
        largest=$number
    fi
done
echo "$largest"
"""
}
_PROMPT = """\
`sh largest.sh -5 -2 -9` prints 0, and should print -2. Fix largest.sh, in POSIX shell, and run it to see that it works.
Change no other file. Answer with a `summary` of one sentence.
"""
_CASES = {"-5 -2 -9": "-2", "3 11 7": "11", "-4": "-4", "-1 0": "0", "-70 -80": "-70"}
_CHECK = "\n".join(
    f'got=$(sh largest.sh {given}); [ "$got" = {wanted} ] || '
    f'{{ echo "for {given} it prints $got, not {wanted}"; exit 1; }}'
    for given, wanted in _CASES.items()
)
_SECONDS, _IDLE_SECONDS = 600, 300
_LIMITS = Limits(tokens=1_000_000, usd=2)


def run_environment_trial(
    name: str, environment: Environment, path: str, data_home: Path, scratch: Path, context: Context
) -> EnvironmentTrial:
    started_at = datetime.now(UTC)
    cases = tuple(run_conformance(environment, path, data_home, scratch, context))
    if context.cancel.is_set():
        raise Refusal("interrupted", "The control plane stopped during the trial. Run it again.")
    return EnvironmentTrial(
        environment=name,
        provider=environment.provider,
        settings=trial_settings(environment),
        passed=all(case.outcome != "failed" for case in cases),
        simulated=False,
        cases=cases,
        started_at=started_at,
        ended_at=datetime.now(UTC),
    )


def run_trial(
    name: str,
    runner: Runner,
    model: str,
    profile: Profile,
    environment: Environment,
    prices: Mapping[str, Price],
    path: str,
    data_home: Path,
    scratch: Path,
    context: Context,
) -> tuple[Trial, bytes]:
    """The trial, judged by a check that the agent cannot edit, and its redacted transcript."""
    started_at = datetime.now(UTC)
    repository = ScratchRepository(scratch, _FILES, data_home, path)
    request = AgentRequest(
        site=repository.site(environment),
        role="build",
        runner_name=name,
        runner=runner,
        model=model,
        profile=profile,
        prompt=_PROMPT,
        output="build",
        timeout_seconds=_SECONDS,
        idle_seconds=_IDLE_SECONDS,
        limits=_LIMITS.but(usd=None) if runner.uses_login else _LIMITS,
        prices=dict(prices),
    )
    result = run_agent(request, context)
    problem = _problem(result, repository, environment, context)
    trial = Trial(
        runner=name,
        version=probe_runner(name, runner, path, data_home, has_key=True).version,
        model=model,
        profile=profile,
        resolved_models=result.resolved_models,
        passed=problem is None,
        detail=problem or "It fixed the script, and the check passed.",
        simulated=runner.simulated,
        usage=result.usage,
        cost_usd=result.cost_usd,
        cost_estimated=result.cost_estimated,
        started_at=started_at,
        ended_at=datetime.now(UTC),
    )
    return trial, Path(result.transcript).read_bytes() if result.transcript else b""


def _problem(
    result: AgentResult, repository: ScratchRepository, environment: Environment, context: Context
) -> str | None:
    if result.failure:
        return result.failure.message
    if not result.harvest or not repository.changed(result.harvest):
        return "The runner answered, but changed nothing."
    site = repository.site(environment, repository.commit(result.harvest))
    request = CheckRequest(site=site, checks={"largest": Check(run=("sh", "-c", _CHECK), timeout_minutes=1)})
    try:
        checks = list(run_checks(request, context))
    except Refusal as refusal:
        return refusal.message
    if not checks:
        return "The trial was cancelled before its check ended."
    if checks[0].outcome == "passed":
        return None
    said = " ".join(Path(checks[0].log).read_text(errors="replace")[-300:].split())
    return f"The runner's edit fails the check: {''.join(filter(str.isprintable, said))}"
