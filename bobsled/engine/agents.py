"""The agent stages: journal an attempt, run it, and report what it left."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bobsled.attempts.agent import begin_run, collect_agent, run_agent
from bobsled.contracts.attempts import AgentRequest, AgentResult, Failure
from bobsled.contracts.change import Change
from bobsled.contracts.identity import Attempt
from bobsled.contracts.outputs import Build, parse_output
from bobsled.engine.branch import save_work
from bobsled.engine.briefing import output_kind, prompt_for
from bobsled.engine.drafts import drafts_in
from bobsled.engine.handle import Handle, Lease
from bobsled.engine.preflight import ready_environment, ready_route
from bobsled.engine.store import now
from bobsled.engine.work import Harvested, starting_point, take_harvest
from bobsled.engine.workspaces import sweep
from bobsled.errors import BobsledError
from bobsled.project.policy import Policy, bare_policy, load_policy
from bobsled.project.snapshot import Snapshot, snapshot_from
from bobsled.workflow.agents import FinishAttempt, StartAttempt
from bobsled.workflow.due import RunAgent
from bobsled.workflow.routing import endpoint_family, harness_of
from bobsled.workflow.tasks import task_named


def start(handle: Handle, work: RunAgent) -> Callable[[], None] | None:
    """Journal the attempt. Returns what runs it, to be called without the lock; None if the change blocked."""
    change, policy, plant, variables = handle.change, handle.policy, handle.plant, handle.variables.values
    handle.require_secrets()
    ready_environment(policy, variables)
    route, runner = ready_route(work.role, policy, variables)
    task = task_named(change.tasks, work.task_id)
    source, conflicts = starting_point(handle, task)
    prompt = plant.redactor(policy).text(prompt_for(handle, work, conflicts))
    attempt_id = uuid.uuid4().hex[:12]
    asked = _session_to_continue(change, work, route.runner)
    site = plant.site(
        asked.site if asked else attempt_id, handle.project, policy, source, handle.target.commit, variables["PATH"]
    )
    prompt_digest, policy_digest = plant.store.retain(prompt.encode(), policy.snapshot.serialized)
    attempt = Attempt(
        id=attempt_id,
        role=work.role,
        stage=change.stage,
        run=change.run,
        task_id=work.task_id,
        profile=route.profile if task else "read_only",
        execution=site.environment.execution,
        runner=route.runner,
        harness=harness_of(route.runner, runner),
        model=route.model,
        simulated=runner.simulated,
        endpoint_family=endpoint_family(runner),
        site=Path(site.directory).name,
        source=source,
        base=site.base,
        policy=policy_digest,
        policy_source=policy.snapshot.source,
        prompt=prompt_digest,
        inputs=change.inputs,
        started_at=now(),
    )
    budgets = policy.config.budgets
    limit = budgets.attempt_minutes * 60
    request = AgentRequest(
        site=site,
        role=work.role,
        runner_name=route.runner,
        runner=runner,
        model=route.model,
        profile=attempt.profile,
        prompt=prompt,
        output=output_kind(work),
        timeout_seconds=min(limit, (task and task.spec.timeout_seconds) or limit),
        idle_seconds=budgets.idle_minutes * 60,
        session_id=asked.session_id if asked else None,
        setup_must_pass=not handle.mirror.difference(site.base, source).content,
        change_id=change.id,
        task_id=work.task_id,
    )
    if asked:
        begin_run(Path(site.directory))
    if handle.submit(StartAttempt(attempt)).running is None:
        return None
    handle.lease = lease = Lease(lambda latest: latest.attempt(attempt_id).outcome == "running")

    def run() -> None:
        result = run_agent(request, plant.context(policy, lease.cancel))
        with handle.lock:
            _finish(handle, attempt, result, policy)

    return run


def _session_to_continue(change: Change, work: RunAgent, runner: str) -> Attempt | None:
    last = change.attempts[-1] if change.attempts else None
    if last is None or last.outcome != "question" or not last.session_id:
        return None
    return (
        last
        if (last.role, last.task_id, last.runner, last.run) == (work.role, work.task_id, runner, change.run)
        else None
    )


def collect(handle: Handle) -> None:
    """Take what attempts left behind when the control plane died. No agent is started."""
    for attempt in handle.change.attempts:
        if attempt.ended_at is None:
            result = collect_agent(handle.plant.work / attempt.site, handle.variables.secrets)
            try:
                policy = _pinned_policy(handle, attempt)
            except BobsledError as error:
                policy = bare_policy(Snapshot({}, "target"), handle.repository)
                result = result.but(output=None, failure=Failure(kind="interrupted", message=error.message))
            _finish(handle, attempt, result, policy)


def _pinned_policy(handle: Handle, attempt: Attempt) -> Policy:
    snapshot = snapshot_from(handle.plant.store.ledger.files.read(attempt.policy), attempt.policy_source)
    # Judging a result needs no secret's value, so a lost one is stood in for by its name.
    stand_ins = {name: f"${{{name}}}" for name in handle.variables.lost_secrets}
    return load_policy(snapshot, stand_ins | handle.variables.values)


def _failed_in_environment(result: AgentResult) -> bool:
    return result.failure is not None and result.failure.kind == "environment"


def _finish(handle: Handle, attempt: Attempt, result: AgentResult, policy: Policy) -> None:
    store = handle.plant.store
    work = RunAgent(attempt.role, quick=attempt.stage == "draft_intent")
    output = parse_output(output_kind(work), result.output) if result.failure is None else None
    harvested = take_harvest(handle, attempt, result.harvest) if result.harvest else Harvested()
    logs = {"transcript": result.transcript, "raw_log": result.raw_log}
    present = {name: Path(path).read_bytes() for name, path in logs.items() if path and Path(path).exists()}
    finished = attempt.but(
        **dict(zip(present, store.retain(*present.values()), strict=True)),
        **dict(result.usage),
        failure=result.failure,
        session_id=result.session_id,
        resolved_models=result.resolved_models,
        model_source=result.model_source,
        cost_usd=result.cost_usd,
        work=harvested.commit,
        summary=output.summary if isinstance(output, Build) else None,
        workspace_kept=attempt.profile != "read_only" and not result.harvest and _failed_in_environment(result),
    )
    drafts = drafts_in(output, attempt, handle.change, policy, store)
    change = handle.submit(FinishAttempt(finished, output, drafts, harvested.paths, harvested.problems), policy=policy)
    task = task_named(change.tasks, attempt.task_id)
    if harvested.commit and not (task and task.state == "built"):
        # The mirror has it under a ref too, which is all that can be done if the repository is gone.
        with suppress(BobsledError):
            save_work(handle, attempt.id, harvested.commit)
    sweep(handle.plant, change, attempt.site)
