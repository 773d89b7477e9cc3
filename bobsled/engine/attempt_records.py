"""An attempt's record before and after its run, whether it is a change's or an incident's."""

from pathlib import Path
from typing import Any

from bobsled.contracts.attempts import AgentRequest, AgentResult, Limits, Site
from bobsled.contracts.config import Pair
from bobsled.contracts.identity import Attempt
from bobsled.contracts.outputs import OutputKind
from bobsled.engine.store import Store, now
from bobsled.project.policy import Policy
from bobsled.workflow.families import endpoint_family, harness_of
from bobsled.workflow.routing import runner_of


def new_attempt(
    store: Store, policy: Policy, pair: Pair, site: Site, prompt: str, source: str, base: str | None = None, **own: Any
) -> Attempt:
    """With all that follows from who runs it, where and under what policy. The prompt and the policy are retained."""
    runner = runner_of(pair, policy.config)
    prompt_digest, policy_digest = store.retain(prompt.encode(), policy.snapshot.serialized)
    return Attempt(
        execution=site.environment.execution,
        labels=site.environment.labels,
        runner=pair.runner,
        harness=harness_of(pair.runner, runner),
        model=pair.model,
        auth=runner.auth,
        simulated=runner.simulated,
        endpoint_family=endpoint_family(runner),
        site=Path(site.directory).name,
        source=source,
        base=base or source,
        policy=policy_digest,
        policy_source=policy.snapshot.source,
        prompt=prompt_digest,
        started_at=now(),
        **own,
    )


def request_for(attempt: Attempt, policy: Policy, site: Site, prompt: str, output: OutputKind) -> AgentRequest:
    """The run that an attempt stands for, held to its allowances."""
    left = {allowance.unit: allowance.left for allowance in attempt.allowances}
    return AgentRequest(
        site=site,
        role=attempt.role,
        runner_name=attempt.runner,
        runner=runner_of(attempt.pair, policy.config),
        model=attempt.model,
        profile=attempt.profile,
        prompt=prompt,
        output=output,
        timeout_seconds=left["minutes"] * 60,
        idle_seconds=policy.config.budgets.idle_minutes * 60,
        limits=Limits(tokens=int(left["tokens"]), usd=left.get("usd")),
        prices=policy.prices,
        task_id=attempt.task_id,
    )


def with_result(store: Store, attempt: Attempt, result: AgentResult) -> Attempt:
    """With what the run reported. Its logs are retained."""
    paths = {"transcript": result.transcript, "raw_log": result.raw_log}
    logs = {name: Path(path).read_bytes() for name, path in paths.items() if path and Path(path).exists()}
    return attempt.but(
        **dict(zip(logs, store.retain(*logs.values()), strict=True)),
        **dict(result.usage),
        failure=result.failure,
        session_id=result.session_id,
        resolved_models=result.resolved_models,
        model_source=result.model_source,
        cost_usd=result.cost_usd,
        cost_estimated=result.cost_estimated,
        refused_hosts=result.refused_hosts,
    )
