"""The agent stages: journal an attempt, run it, and report what it left."""

import threading
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bobsled.attempts.agent import begin_run, collect_agent, run_agent
from bobsled.attempts.site import SiteFolder
from bobsled.contracts.attempts import AgentResult, Failure
from bobsled.contracts.change import Change
from bobsled.contracts.config import Pair
from bobsled.contracts.identity import Attempt, Routing, open_sessions
from bobsled.contracts.outputs import Build, parse_output
from bobsled.engine.attempt_records import new_attempt, request_for, with_result
from bobsled.engine.availability import Availability, pause, ready_environment
from bobsled.engine.branch import refuse_rewritten_target, save_work
from bobsled.engine.briefing import output_kind, policies_for, prompt_for
from bobsled.engine.brokering import Gatekeeper
from bobsled.engine.drafts import drafts_in
from bobsled.engine.handle import Handle
from bobsled.engine.leases import Lease
from bobsled.engine.sharing import promising, share_out, wait_for_a_share
from bobsled.engine.work import Harvested, starting_point, take_harvest
from bobsled.engine.workspaces import sweep
from bobsled.errors import BobsledError, Refusal
from bobsled.project.policy import Policy, load_policy
from bobsled.project.snapshot import snapshot_from
from bobsled.workflow.agents import Assess, FinishAttempt, StartAttempt
from bobsled.workflow.due import RunAgent
from bobsled.workflow.holds import Block, WaitForQuota
from bobsled.workflow.routing import lineup_for, profile_for, require_known, runner_of
from bobsled.workflow.tasks import task_named


def start(handle: Handle, work: RunAgent) -> Lease | None:
    """Journal the attempt. Returns the lease that runs it, or waits for budget; None if there is nothing to run."""
    handle.require_secrets()
    refuse_rewritten_target(handle)
    task = task_named(handle.change.tasks, work.task_id)
    ready_environment(handle.plant, handle.policy, handle.variables.values, task.spec.environment if task else None)
    availability = Availability(handle.plant, handle.policy, handle.variables.values)
    try:
        choice = availability.choose(handle.change, work.role, work.task_id)
        if choice.pair:
            return _start(handle, work, choice.pair, choice.routing)
        problem = " ".join(choice.routing.passed_over)
    except Refusal as refusal:
        if work.role != "verify":
            raise
        problem = refusal.message
    if work.role == "verify":
        handle.submit(Assess(None, problem=problem))
    elif availability.pauses:
        handle.submit(WaitForQuota(tuple(availability.pauses), choice.routing.passed_over))
    else:
        again = f"See `bobsled logs {handle.id}`; to try again, run `bobsled resume {handle.id}`."
        handle.submit(Block(availability.given_up[0], "\n".join((*choice.routing.passed_over, again))))
    return None


def _start(handle: Handle, work: RunAgent, pair: Pair, routing: Routing) -> Lease | None:
    change, policy, plant, variables = handle.change, handle.policy, handle.plant, handle.variables.values
    config, runner = policy.config, runner_of(pair, policy.config)
    task = task_named(change.tasks, work.task_id)
    if task:
        require_known(task.spec, change, config)
    source, conflicts = starting_point(handle, task)
    prompt = plant.redactor(policy).text(prompt_for(handle, work, conflicts))
    attempt_id = uuid.uuid4().hex[:12]
    asked = _session_to_continue(change, work, pair)
    folder, environment = asked.site if asked else attempt_id, task.spec.environment if task else None
    site = plant.site(folder, handle.project, policy, source, handle.target.commit, variables["PATH"], environment)
    attempt = new_attempt(
        plant.store,
        policy,
        pair,
        site,
        prompt,
        id=attempt_id,
        role=work.role,
        stage=change.stage,
        run=change.run,
        task_id=work.task_id,
        profile=profile_for(work.role, lineup_for(work.role, change.risk, config)[0], runner),
        routing=routing,
        patch=change.current_candidate.patch if change.current_candidate else None,
        conflicts=conflicts,
        source=source,
        base=handle.target.commit,
        policies=tuple(policies_for(handle, work)),
        inputs=change.inputs,
    )
    with promising:
        if (left := share_out(plant.store, change, config, on_login=runner.uses_login)) is None:
            return wait_for_a_share(plant.store, change, work)
        if asked:
            begin_run(Path(site.directory))
        attempt = attempt.but(allowances=left)
        if attempt not in handle.submit(StartAttempt(attempt)).running:
            return None
    request = request_for(attempt, policy, site, prompt, output_kind(work)).but(
        session_id=asked.session_id if asked else None,
        setup_must_pass=work.role != "build" or not handle.mirror.difference(attempt.base, source).content,
        change_id=change.id,
    )
    if task and task.spec.timeout_seconds:
        request = request.but(timeout_seconds=min(request.timeout_seconds, task.spec.timeout_seconds))

    def run(cancel: threading.Event) -> None:
        keeper = Gatekeeper(handle, attempt, policy)
        context = replace(plant.context(policy, cancel), authorize=keeper.authorize, record=keeper.record)
        result = run_agent(request, context)
        with handle.lock:
            _finish(handle, attempt, result, policy)

    return Lease(lambda latest: latest.attempt(attempt_id).outcome == "running", run, attempt_id)


def end_processes(handle: Handle, attempt_id: str | None) -> None:
    if attempt_id:
        SiteFolder(handle.plant.work / handle.change.attempt(attempt_id).site).end_processes()


def _session_to_continue(change: Change, work: RunAgent, pair: Pair) -> Attempt | None:
    last = next((session for session in open_sessions(change.attempts) if session.task_id == work.task_id), None)
    # A stand-in starts afresh, so that one model's reasoning never passes for another's.
    if last is None or (last.was_turned_away and last.model != pair.model):
        return None
    same = (last.role, last.task_id, last.runner, last.run) == (work.role, work.task_id, pair.runner, change.run)
    return last if same else None


def collect(handle: Handle) -> None:
    """Take what attempts left behind when the control plane died. No agent is started."""
    leased = {lease.attempt_id for lease in handle.leases}
    for attempt in handle.change.attempts:
        if attempt.ended_at is None and attempt.id not in leased:
            result = collect_agent(handle.plant.work / attempt.site, handle.variables.secrets)
            try:
                policy = _pinned_policy(handle, attempt)
            except BobsledError as error:
                policy = handle.no_policy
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
    finished = with_result(store, attempt, result).but(
        work=harvested.commit,
        summary=output.summary if isinstance(output, Build) else None,
        workspace_kept=attempt.profile != "read_only" and not result.harvest and _failed_in_environment(result),
    )
    if runner := policy.config.runner(attempt.runner):
        pause(store, finished, runner, handle.change)
    drafts = drafts_in(output, attempt, handle.change, policy, store)
    change = handle.submit(FinishAttempt(finished, output, drafts, harvested.edits), policy=policy)
    task = task_named(change.tasks, attempt.task_id)
    if harvested.commit and not (task and (task.state, task.work) == ("built", harvested.commit)):
        # The mirror has it under a ref too, which is all that can be done if the repository is gone.
        with suppress(BobsledError):
            save_work(handle, attempt.id, harvested.commit)
    sweep(handle.plant, change, attempt.site)
